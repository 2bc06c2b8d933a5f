"""Pictures of one slice, as uint8 pixels. X runs to the right and Y down."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from regcore import Array
from regcore_dtcmr.analysis.slices import RegisteredSlice
from regcore_standard.numerics.boxes import bounding_box
from regcore_standard.plotting import ColourScale, Lines, grey, outline, tile

SIDE_PX = 248  # four fit across the page
_NEEDLE_GAP_PX = 6
_MARGIN_MM = 22.0
_MESH_MM = 8.0
_WHITE_PERCENTILE = 99.9


class SliceDrawing:
    """A window round the wall if it is labelled, else the whole slice."""

    def __init__(self, part: RegisteredSlice) -> None:
        self.part = part
        self.wall = np.zeros(part.after.shape[1:], bool) if part.wall is None else part.wall
        self.box = bounding_box(self.wall, _MARGIN_MM / part.spacing_mm)
        self._corner, self._shape = np.array([(side.start, side.stop - side.start) for side in self.box]).T
        extent = self._shape * part.spacing_mm
        width, height = np.ceil(SIDE_PX * extent / extent.max()).astype(int).tolist()
        self.size = width, height

    def levels(self, images: Array) -> Array:
        """(..., X, Y) images as grey levels, each at its own brightness within the window."""
        x, y = self.box
        white = np.percentile(images[..., x, y], _WHITE_PERCENTILE, axis=(-2, -1), keepdims=True)
        return grey(images, (0 * white, white))

    def outlined(self, levels: Array) -> Array:
        """(X, Y) grey levels under the wall's outline."""
        pixels = self._tile(levels).copy()
        pixels[self._outline] = (255, 196, 0)
        return pixels

    def coloured(self, values: Array, under: Array, scale: ColourScale) -> Array:
        """A map over a grey image, which shows where the map is NaN."""
        return self._tile(scale.over(self.levels(under) // 2, values))

    def needles(self, vectors: Array, values: Array, under: Array, scale: ColourScale) -> Array:
        """(X, Y, 2) unit vectors as they project onto the slice, coloured by a map, where that is not NaN."""
        steps = np.ceil(_NEEDLE_GAP_PX * self._shape / self.size).astype(int)
        voxels = np.argwhere(np.isfinite(values[:: steps[0], :: steps[1]])) * steps
        reach = 0.65 * (steps * self.part.spacing_mm).min() * vectors[*voxels.T] / self.part.spacing_mm
        paths = self._place(np.stack([voxels - reach, voxels + reach], axis=1))
        colours = scale.colours(values[*voxels.T]).tolist()
        needles = [Lines([path], tuple(colour), 2) for path, colour in zip(paths, colours, strict=True)]
        return self._tile(self.levels(under) // 4, needles)

    def numbered(self, regions: Array, under: Array) -> Array:
        """(X, Y) regions counted from 1, each with its number."""
        cycle = np.where(regions > 0, (regions - 1) % 10, np.nan)
        words = {
            tuple(self._place(np.argwhere(regions == number).mean(axis=0))): str(number)
            for number in np.unique(regions[regions > 0])
        }
        return tile(self.coloured(cycle, under, ColourScale(-0.5, 9.5, colour_map="tab10")), words=words)

    def meshed(self, frame: int) -> Array:
        """An acquired frame under the mesh that is square on the reference."""
        part = self.part
        voxels = np.moveaxis(np.indices(self.wall.shape), 0, -1)
        moved = self._place(voxels + part.shifts_mm[frame, ..., :2] / part.spacing_mm)
        steps = np.ceil(max(_MESH_MM, (self._shape * part.spacing_mm).max() / 16) / part.spacing_mm).astype(int)
        mesh = Lines([*moved[:: steps[0]], *moved.swapaxes(0, 1)[:: steps[1]]], "#50c8ff", 1)
        return self._tile(self.levels(part.before[frame]), [mesh])

    def _tile(self, pixels: Array, lines: list[Lines] | None = None) -> Array:
        return tile(pixels[self.box].swapaxes(0, 1), self.size, lines or (), smooth=False)

    def _place(self, indices: Array) -> Array:
        return np.asarray((indices + 0.5 - self._corner) / self._shape)

    @cached_property
    def _outline(self) -> tuple[Array, ...]:
        """Drawn once, for all the frames of a film."""
        line = Lines(outline(self.wall[self.box].T), "white", 1)
        return np.nonzero(self._tile(np.zeros(self.wall.shape, np.uint8), [line])[..., 0] > 100)
