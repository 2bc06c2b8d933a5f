"""Telling a copy of an image from a repeat, whose noise is its own."""

from __future__ import annotations

import numpy as np

from regcore import Array

_LEAST_EXTREMA = 0.1  # of the pixels: white noise has 2/3, and interpolated scans have 0.17 to 0.35
_FEWEST_LEVELS = 64  # with fewer, rounding could hide the noise
_FLOAT_ROUNDING = 1e-6


def has_noise(image: Array) -> bool:
    """Whether it could equal another image only as its copy. Simulated repeats without noise are all equal."""
    steps = np.diff(image.swapaxes(0, int(np.argmax(image.shape))), axis=0)
    return len(steps) > 1 and bool(np.mean(steps[1:] * steps[:-1] < 0) > _LEAST_EXTREMA)


def is_scaled_copy(image: Array, other: Array) -> bool:
    """Whether one is a multiple of the other, but for the rounding of their stored values."""
    first, second = (np.asarray(values, float).ravel() for values in (image, other))
    factor = first @ second / (first @ first)
    return bool(np.abs(second - factor * first).max() <= _rounding(second) + abs(factor) * _rounding(first))


def _rounding(values: Array) -> float:
    levels = np.unique(values)
    step = np.diff(levels).min() if len(levels) >= _FEWEST_LEVELS else 0.0
    return float(max(step, _FLOAT_ROUNDING * np.abs(levels).max()))
