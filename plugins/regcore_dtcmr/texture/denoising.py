"""Groupwise PCA denoising of each slice (Gurney-Champion et al. 2019; Wang et al., section 2.2)."""

from __future__ import annotations

from itertools import product
from typing import Literal

import numpy as np

from regcore import Array, Context, Grid, Series, component, option

FEWEST_PATCH_PIXELS = 8
# A parabola through the weakest third of the components needs three of them,
# and taking away the mean image leaves one component fewer than there are frames.
FEWEST_FRAMES = 10


@component
class PCADenoising:
    """Keep the principal components, across frames, that hold signal (Wang et al., equations 2 and 3).

    A parabola through the power of the weakest third of the components estimates the noise. A series of fewer than ten
    frames passes unchanged.
    """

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

    @property
    def in_words(self) -> str:
        return "denoising with principal components (Gurney-Champion et al. 2019)"

    def problems(self) -> list[str]:
        return [] if self.patch_mm == "slice" or self.patch_mm > 0 else ["patch_mm must be above 0"]

    def process(self, series: Series, context: Context) -> Series:
        if len(series) < FEWEST_FRAMES:
            context.note(f"PCA cannot tell noise from signal in fewer than {FEWEST_FRAMES} frames, and was skipped.")
            context.method("")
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


def denoise(frames: Array, signal_share: float, lags: int) -> Array:
    """Rebuild frames (F, ...) from their mean image and their informative components."""
    signals = frames.reshape(len(frames), -1).astype(np.float64)
    mean = signals.mean(axis=0)
    centred = signals - mean
    components, singular_values, _ = np.linalg.svd(centred, full_matrices=False)
    # The component that went with the mean image is empty, and would pass for a noise of zero.
    power, components = singular_values[: len(frames) - 1] ** 2, components[:, : len(frames) - 1]
    if len(power) < FEWEST_FRAMES - 1:
        return signals.reshape(frames.shape)
    keep = holds_signal(power, signal_share) | is_autocorrelated(components, lags)
    basis = components[:, keep]
    return np.asarray(mean + basis @ (basis.T @ centred)).reshape(frames.shape)


def noise_power(power: Array) -> Array:
    """The noise in each component, strongest first: a parabola through the weakest third.

    Continued to the stronger components, the parabola may turn down or run away, so it is
    kept from falling and from passing the component's own power.
    """
    rank = np.arange(len(power))
    first = len(power) - len(power) // 3
    parabola = np.polyval(np.polyfit(rank[first:], power[first:], 2), rank)
    return np.asarray(np.minimum(np.maximum.accumulate(parabola[::-1])[::-1], power))


def holds_signal(power: Array, share: float) -> Array:
    """Mark the strongest components that together hold `share` of the power above the noise."""
    signal = power - noise_power(power)
    return np.asarray(np.cumsum(signal) - signal < share * signal.sum())


def is_autocorrelated(components: Array, lags: int) -> Array:
    """Mark the columns of (F, K) whose autocorrelation across frames is positive at every lag."""
    centred = components - components.mean(axis=0)
    positive = [(centred[lag:] * centred[:-lag]).sum(axis=0) > 0 for lag in range(1, lags + 1)]
    return np.asarray(np.all(positive, axis=0) & (lags > 0))
