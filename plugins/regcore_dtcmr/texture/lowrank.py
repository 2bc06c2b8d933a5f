"""Groupwise PCA denoising of one slice (Gurney-Champion et al. 2019; Wang et al., section 2.2)."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# A parabola through the weakest third of the components needs three of them,
# and taking away the mean image leaves one component fewer than there are frames.
FEWEST_FRAMES = 10


def denoise(frames: NDArray[np.floating], signal_share: float, lags: int) -> Floats:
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


def noise_power(power: Floats) -> Floats:
    """The noise in each component, strongest first: a parabola through the weakest third.

    Continued to the stronger components, the parabola may turn down or run away, so it is
    kept from falling and from passing the component's own power.
    """
    rank = np.arange(len(power))
    first = len(power) - len(power) // 3
    parabola = np.polyval(np.polyfit(rank[first:], power[first:], 2), rank)
    return np.asarray(np.minimum(np.maximum.accumulate(parabola[::-1])[::-1], power))


def holds_signal(power: Floats, share: float) -> NDArray[np.bool_]:
    """Mark the strongest components that together hold `share` of the power above the noise."""
    signal = power - noise_power(power)
    return np.asarray(np.cumsum(signal) - signal < share * signal.sum())


def is_autocorrelated(components: Floats, lags: int) -> NDArray[np.bool_]:
    """Mark the columns of (F, K) whose autocorrelation across frames is positive at every lag."""
    centred = components - components.mean(axis=0)
    positive = [(centred[lag:] * centred[:-lag]).sum(axis=0) > 0 for lag in range(1, lags + 1)]
    return np.asarray(np.all(positive, axis=0) & (lags > 0))
