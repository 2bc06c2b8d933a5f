"""Fixed colour scales, and maps with their colour bars. matplotlib is imported late, as it loads slowly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regcore import Array, Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DPI = 100
_BAR_PX, _BELOW_PX, _MARGIN_PX, _WIDEST_BAR_PX = 9, 54, 8, 280


@attrs.frozen
class ColourScale:
    low: float
    high: float
    label: str = ""
    colour_map: str = "RdBu_r"
    """By its name in matplotlib."""

    def colours(self, values: ArrayLike) -> Array:
        """(..., 3) uint8. Values beyond an end take its colour."""
        from matplotlib import colormaps

        shares = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return np.asarray(colormaps[self.colour_map](shares, bytes=True))[..., :3]

    def over(self, under: Array, values: Array) -> Array:
        """(rows, columns, 3) uint8: a map over uint8 grey levels, which show where it is NaN."""
        return np.where(np.isfinite(values)[..., None], self.colours(values), under[..., None])

    def draw_bar(self, axes: Axes) -> None:
        """Fill the axes with a horizontal colour bar."""
        from matplotlib.cm import ScalarMappable
        from matplotlib.colorbar import Colorbar
        from matplotlib.colors import Normalize

        colours = ScalarMappable(Normalize(self.low, self.high), self.colour_map)
        ticks = [self.low, (self.low + self.high) / 2, self.high]
        bar = Colorbar(axes, colours, orientation="horizontal", ticks=ticks, format="%g")
        axes.tick_params(labelsize=8, length=2)
        bar.set_label(self.label, fontsize=9, labelpad=1, parse_math=False)


def with_colour_bars(maps: Sequence[tuple[Array, ColourScale]], caption: str = "", columns: int = 4) -> Picture:
    """One figure of (rows, columns, 3) uint8 pictures, pixel for pixel, each above the bar of its scale."""
    from matplotlib.figure import Figure

    columns = min(columns, len(maps))
    cell = np.max([pixels.shape[1::-1] for pixels, _ in maps], axis=0) + np.array([_MARGIN_PX, _BELOW_PX])
    size = cell * (columns, -(-len(maps) // columns))
    figure = Figure(tuple(size / DPI), DPI)
    for index, (pixels, scale) in enumerate(maps):
        middle, bottom = cell[0] * (index % columns + 0.5), size[1] - cell[1] * (index // columns + 1) + _BELOW_PX
        place = np.array([int(middle - pixels.shape[1] / 2), bottom, *pixels.shape[1::-1]]) / np.tile(size, 2)
        figure.add_axes(tuple(place), frameon=False, xticks=[], yticks=[]).imshow(pixels, interpolation="none")
        width = min(_WIDEST_BAR_PX, 0.8 * cell[0])
        place = np.array([middle - width / 2, bottom - _BAR_PX - 4, width, _BAR_PX]) / np.tile(size, 2)
        scale.draw_bar(figure.add_axes(tuple(place)))
    return Picture.from_figure(figure, caption)
