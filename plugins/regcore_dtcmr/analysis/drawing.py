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
_REGIONS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")

SIDE = 248  # four fit across the page
_NEEDLE_GAP = 6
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
        pixels = np.dstack([self.enlarge(self.levels(image))] * 3)
        if outlined:
            pixels.reshape(-1, 3)[self.outline] = _OUTLINE
        return pixels

    def coloured(self, values: Array, under: Array, limits: tuple[float, float], colours: Sequence[str]) -> Array:
        """A map over a grey image, which shows where the map is NaN, with a colour bar below."""
        return _with_bar(self._painted((values - limits[0]) / (limits[1] - limits[0]), under, colours), limits, colours)

    def needles(self, vectors: Array, helix_deg: Array, under: Array) -> Array:
        """(X, Y, 2) unit vectors as they project onto the slice, coloured by helix angle where there is one."""
        fine = 3  # drawn larger and then reduced, for smooth lines
        ground = Image.fromarray(self.grey(under, outlined=False) // 4)
        picture = ground.resize((fine * ground.width, fine * ground.height), Image.Resampling.NEAREST)
        pixel = self._screen(np.ones(2)) - self._screen(np.zeros(2))
        steps = np.ceil(_NEEDLE_GAP / pixel).astype(int)
        voxels = np.argwhere(np.isfinite(helix_deg[:: steps[0], :: steps[1]])) * steps
        centres, reach = self._screen(voxels), 0.65 * (pixel * steps).min() * vectors[*voxels.T]
        ends = fine * np.hstack([centres - reach, centres + reach])
        pen = ImageDraw.Draw(picture)
        for line, colour in zip(ends.tolist(), _colour(helix_deg[*voxels.T] / 180 + 0.5, DIVERGING), strict=True):
            pen.line(line, tuple(colour.tolist()), 2 * fine)
        return _with_bar(np.asarray(picture.reduce(fine)), (-90, 90), DIVERGING)

    def numbered(self, regions: Array, under: Array) -> Array:
        """(X, Y) regions counted from 1, each with its number."""
        shares = np.where(regions > 0, (regions - 1) % len(_REGIONS) / (len(_REGIONS) - 1), np.nan)
        picture = Image.fromarray(self._painted(shares, under, _REGIONS))
        pen = ImageDraw.Draw(picture)
        for number in np.unique(regions[regions > 0]):
            x, y = self._screen(np.argwhere(regions == number).mean(axis=0))
            pen.text((x, y), str(number), "white", anchor="mm", font_size=15, stroke_width=2, stroke_fill="black")
        return np.asarray(picture)

    def meshed(self, part: Slice, frame: int) -> Array:
        """An acquired frame under the mesh that is square on the reference."""
        picture = Image.fromarray(self.grey(part.before[frame], outlined=False))
        moved = np.moveaxis(np.indices(part.after.shape[1:]), 0, -1) + part.shifts_mm[frame, ..., :2] / part.spacing_mm
        screen = self._screen(moved)
        spacing_mm = max(_MESH_MM, (np.ptp(self._ends, axis=0) * part.spacing_mm).max() / 16)
        steps = np.ceil(spacing_mm / part.spacing_mm).astype(int)
        pen = ImageDraw.Draw(picture)
        for line in [*screen[:: steps[0]], *screen.swapaxes(0, 1)[:: steps[1]]]:
            pen.line(line.ravel().tolist(), (80, 200, 255))
        return np.asarray(picture)

    @property
    def _ends(self) -> Array:
        return np.array([[self.columns[0], self.rows[0]], [self.columns[-1] + 1, self.rows[-1] + 1]])

    def _screen(self, indices: Array) -> Array:
        """Where (..., 2) voxel indices are drawn."""
        low, high = self._ends
        return np.asarray((indices + 0.5 - low) * (len(self.columns), len(self.rows)) / (high - low))

    def _painted(self, shares: Array, under: Array, colours: Sequence[str]) -> Array:
        pixels = np.dstack([self.levels(under) // 2] * 3)
        known = np.isfinite(shares)
        pixels[known] = _colour(shares[known], colours)
        return self.enlarge(pixels)


def side_by_side(pictures: Sequence[Array]) -> Array:
    gap = np.full_like(pictures[0][:, :1], 255).repeat(_GAP, axis=1)
    return np.hstack([part for picture in pictures for part in (gap, picture)][1:])


def _with_bar(pixels: Array, limits: tuple[float, float], colours: Sequence[str]) -> Array:
    width = pixels.shape[1]
    bar = Image.new("RGB", (width, 30), "white")
    bar.paste(Image.fromarray(_colour(np.tile(np.linspace(0, 1, width), (10, 1)), colours)), (0, 3))
    pen = ImageDraw.Draw(bar)
    for share, anchor, value in zip((0, 0.5, 1), ("la", "ma", "ra"), np.linspace(*limits, 3), strict=True):
        pen.text((share * width, 14), f"{value:g}", "black", anchor=anchor, font_size=12)
    return np.vstack([pixels, np.asarray(bar)])


def _colour(shares: Array, colours: Sequence[str]) -> Array:
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]).T
    stops = np.linspace(0, 1, len(colours))
    return np.stack([np.interp(shares, stops, channel) for channel in channels], axis=-1).astype(np.uint8)
