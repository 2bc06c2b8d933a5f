"""Fixed pictures: windows on images, tiles with outlines and coloured maps, films and colour bars."""

from regcore_standard.plotting.colours import ColourScale, with_colour_bars
from regcore_standard.plotting.tiles import Lines, film, grey, outline, side_by_side, tile
from regcore_standard.plotting.windows import Window

__all__ = ["ColourScale", "Lines", "Window", "film", "grey", "outline", "side_by_side", "tile", "with_colour_bars"]
