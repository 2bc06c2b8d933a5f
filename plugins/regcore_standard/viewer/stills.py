"""Single images of a view, turned as the viewer shows them: for thumbnails, films and a paper's figures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from regcore import Array, Picture
from regcore_standard.plotting.tiles import Lines, side_by_side, tile
from regcore_standard.viewer.items import Map, Outlines, View
from regcore_standard.viewer.paths import PEN_UP

_THUMBNAIL_PX = 128
_DIMMED = 0.6  # the image under a map


@attrs.frozen(eq=False)
class Tile:
    """One slice of a view in one frame."""

    view: View
    slice: int
    frame: int
    label: str = ""
    image: str = attrs.field(default="", kw_only=True)
    """The name of the view's images, or of its still; by default the last images."""
    against_still: bool = attrs.field(default=False, kw_only=True)
    """Whether to show the image in green and the still in magenta, so that equal intensities are grey."""
    map: Map | None = attrs.field(default=None, kw_only=True)

    @property
    def size_mm(self) -> Array:
        """Width and height."""
        return np.asarray(np.abs(self.view.to_screen) @ [len(side) for side in self.view.kept])

    def pixels(self) -> Array:
        """(rows, columns, 3) uint8, one for each voxel."""
        view = self.view
        name = self.image or [*view.images][-1]
        grey = view.levels(name, self.slice, slice(self.frame, self.frame + 1) if name in view.images else slice(1))[0]
        outer = view.levels(view.still[0], self.slice)[0] if view.still and self.against_still else grey
        pixels = np.dstack([outer, grey, outer])
        if self.map:
            pixels = self.map.scale.over((_DIMMED * grey).astype(np.uint8), view.plane(self.map.values, self.slice))
        pixels = pixels if view.to_screen[0, 0] else pixels.swapaxes(0, 1)
        right, down = np.sign(view.to_screen.sum(axis=1)).astype(int)
        return np.ascontiguousarray(pixels[::down, ::right])

    def lines(self) -> Iterator[tuple[Outlines, Array]]:
        """The outlines that are on at first, with their (N, 2) points from 0 to 1 across and down. A map has none."""
        middle = [(side.start + side.stop - 1) / 2 for side in self.view.kept]
        for own in () if self.map else self.view.outlines:
            paths = [own.paths[key] for key in ((None, self.slice), (self.frame, self.slice)) if key in own.paths]
            if own.shown and paths:
                points = np.concatenate([part for path in paths for part in (path, PEN_UP)])
                yield own, (points - middle) @ self.view.to_screen.T / self.size_mm + 0.5


def strip(tiles: Sequence[Tile], height_px: int) -> Array:
    """(rows, columns, 3) uint8: the tiles in a row, with their outlines and labels."""
    drawn = []
    for own in tiles:
        size = max(1, round(height_px * own.size_mm[0] / own.size_mm[1])), height_px
        lines = [Lines([path], group.colour, group.width_px * (height_px / 300) ** 0.7) for group, path in own.lines()]
        drawn.append(tile(own.pixels(), size, lines, {(0.5, 1 - 11 / height_px): own.label}, smooth=not own.map))
    return side_by_side(drawn)


def thumbnail(tiles: Sequence[Tile], caption: str = "") -> Picture:
    """A few tiles in a row, for `Findings.thumbnail`."""
    return Picture.from_array(strip(tiles, _THUMBNAIL_PX), caption, lossy=True)
