"""The preprocessor that suppresses noise with PCA across the frames."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, Literal

import numpy as np

from regcore import component, option
from regcore_dtcmr.texture.lowrank import FEWEST_FRAMES, denoise

if TYPE_CHECKING:
    from regcore import Context, Grid, Series

FEWEST_PATCH_PIXELS = 8


@component
class PCADenoising:
    """Keep the principal components, across frames, that hold signal (Wang et al., equations 2 and 3)."""

    signal_share: float = option(
        default=0.97, above=0, at_most=1, help="Share of the power above the noise that is kept."
    )
    lags: int = option(
        default=3,
        at_least=0,
        at_most=100,
        help="A component is also kept if its autocorrelation is positive up to this lag.",
    )
    patch_mm: float | Literal["slice"] = option(
        default=32.0, help="Side of the overlapping patches that each get their own PCA, or the whole slice."
    )

    def problems(self) -> list[str]:
        return [] if self.patch_mm == "slice" or self.patch_mm > 0 else ["patch_mm must be above 0"]

    def process(self, series: Series, context: Context) -> Series:
        if len(series) < FEWEST_FRAMES:
            context.note(f"PCA cannot tell noise from signal in fewer than {FEWEST_FRAMES} frames, and was skipped.")
            return series
        frames = series.stack()
        total, weight = np.zeros_like(frames), np.zeros_like(frames[0])
        for box in product(*(self._windows(series.grid, axis) for axis in range(3))):
            patch = frames[(slice(None), *box)]
            taper = np.einsum("i,j,k->ijk", *(np.hanning(size + 2)[1:-1] for size in patch.shape[1:]))
            total[(slice(None), *box)] += taper * denoise(patch, self.signal_share, self.lags)
            weight[box] += taper
        # A blank frame would be given the mean image, and then be registered as if it showed the heart.
        blank = np.ptp(frames, axis=tuple({1, 2, 3} - {1 + series.grid.slice_axis}), keepdims=True) == 0
        return series.with_frames(np.where(blank, frames, total / weight))

    def _windows(self, grid: Grid, axis: int) -> list[slice]:
        """Windows that overlap by half or more, and are the same from either end of the axis."""
        size = grid.shape[axis]
        if axis == grid.slice_axis:
            return [slice(index, index + 1) for index in range(size)]
        if self.patch_mm == "slice":
            return [slice(0, size)]
        side = min(max(round(self.patch_mm / grid.spacing[axis]), FEWEST_PATCH_PIXELS), size)
        starts = {*range(0, (size - side) // 2, side // 2), (size - side) // 2}
        starts |= {size - side - start for start in starts}
        return [slice(start, start + side) for start in sorted(starts)]
