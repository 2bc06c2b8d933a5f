"""Pictures of slices, composed as arrays: matplotlib would take longer than the analysis."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import binary_erosion

from regcore import Array
from regcore_dtcmr.analysis.slices import Slice

SEQUENTIAL = ("#2a1a5e", "#34618d", "#21918c", "#6cc85a", "#f6e625")
DIVERGING = ("#1c3f94", "#4ea6dc", "#f2f2ec", "#f29441", "#a31621")

SIDE = 256
_MARGIN_MM = 22.0
_MESH_MM = 8.0
_OUTLINE = (255, 196, 0)
_GAP = 4


@attrs.frozen(eq=False)
class View:
    """A window on a slice, in square screen pixels: X runs to the right and Y down."""

    columns: Array
    rows: Array
    """The X index that each screen column shows, and the Y index of each row."""
    outline: Array

    @classmethod
    def of(cls, part: Slice) -> View:
        """Round the wall if it is labelled, else the whole slice."""
        shape = np.array(part.after.shape[1:])
        low, high = np.zeros(2), shape
        if part.wall is not None:
            voxels, margin = np.argwhere(part.wall), np.ceil(_MARGIN_MM / part.spacing_mm)
            low, high = np.maximum(voxels.min(axis=0) - margin, 0), np.minimum(voxels.max(axis=0) + 1 + margin, shape)
        extent = (high - low) * part.spacing_mm
        counts = np.ceil(SIDE * extent / extent.max()).astype(int)
        columns, rows = (
            (a + (np.arange(n) + 0.5) * (b - a) / n).astype(int) for a, b, n in zip(low, high, counts, strict=True)
        )
        wall = (np.zeros(shape, bool) if part.wall is None else part.wall)[columns][:, rows].T
        return cls(columns, rows, np.flatnonzero(wall & ~binary_erosion(wall)))

    def enlarge(self, image: Array) -> Array:
        return np.asarray(image.swapaxes(0, 1).take(self.columns, 1).take(self.rows, 0))

    def levels(self, images: Array) -> Array:
        """(..., X, Y) images as uint8, each scaled by its own mean within the window."""
        window = images[..., self.columns[0] : self.columns[-1] + 1, self.rows[0] : self.rows[-1] + 1]
        # The power mean follows the tissue, however much of the window is empty
        white = 1.9 * (window.astype(float) ** 4).mean(axis=(-2, -1), keepdims=True) ** 0.25
        return np.asarray((images * (255 / np.where(white > 0, white, 1))).clip(0, 255).astype(np.uint8))

    def grey(self, image: Array, *, outlined: bool = True) -> Array:
        pixels = self.enlarge(self.levels(image)[..., None].repeat(3, axis=-1))
        if outlined:
            pixels.reshape(-1, 3)[self.outline] = _OUTLINE
        return pixels

    def coloured(self, values: Array, under: Array, limits: tuple[float, float], colours: Sequence[str]) -> Array:
        """A map over a grey image, which shows where the map is NaN, with a colour bar below."""
        pixels = self.levels(under)[..., None].repeat(3, axis=-1) // 2
        known = np.isfinite(values)
        pixels[known] = _colour((values[known] - limits[0]) / (limits[1] - limits[0]), colours)
        width = len(self.columns)
        bar = Image.new("RGB", (width, 28), "white")
        bar.paste(Image.fromarray(_colour(np.tile(np.linspace(0, 1, width), (10, 1)), colours)), (0, 3))
        pen = ImageDraw.Draw(bar)
        for share, value in zip((0, 0.5, 1), np.linspace(*limits, 3), strict=True):
            pen.text((share * (width - pen.textlength(f"{value:g}")), 15), f"{value:g}", "black")
        return np.vstack([self.enlarge(pixels), np.asarray(bar)])

    def meshed(self, part: Slice, frame: int) -> Array:
        """An acquired frame under the mesh that is square on the reference."""
        picture = Image.fromarray(self.grey(part.before[frame], outlined=False))
        ends = np.array([[self.columns[0], self.rows[0]], [self.columns[-1] + 1, self.rows[-1] + 1]])
        moved = np.moveaxis(np.indices(part.after.shape[1:]), 0, -1) + part.shifts_mm[frame, ..., :2] / part.spacing_mm
        screen = (moved + 0.5 - ends[0]) * picture.size / (ends[1] - ends[0])
        spacing_mm = max(_MESH_MM, ((ends[1] - ends[0]) * part.spacing_mm).max() / 16)
        steps = np.ceil(spacing_mm / part.spacing_mm).astype(int)
        pen = ImageDraw.Draw(picture)
        for line in [*screen[:: steps[0]], *screen.swapaxes(0, 1)[:: steps[1]]]:
            pen.line(line.ravel().tolist(), (80, 200, 255))
        return np.asarray(picture)


def side_by_side(pictures: Sequence[Array]) -> Array:
    gap = np.full_like(pictures[0][:, :1], 255).repeat(_GAP, axis=1)
    return np.hstack([part for picture in pictures for part in (gap, picture)][1:])


def _colour(shares: Array, colours: Sequence[str]) -> Array:
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]).T
    stops = np.linspace(0, 1, len(colours))
    return np.stack([np.interp(shares, stops, channel) for channel in channels], axis=-1).astype(np.uint8)
