"""Confidence intervals over cases, and when they show one method to be better than another."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from statistics import fmean, stdev
from typing import Any

from scipy import stats

from regcore_bench.suite import Better

CONFIDENCE = 0.95
NOISE = 2e-5
"""What single precision leaves of a zero."""

_BETTER: dict[Better, tuple[str, ...]] = {
    "higher": ("dice_*", "found_dice_*", "ssim"),
    "lower": (
        *("segmental_*_error", "*_plane_error_mm", "ring_narrowing_error"),
        *("landmark_*_mm", "surface_*_mm", "hausdorff95_*_mm", "motion_error*_mm", "jacobian_error*", "mse"),
        *("helix_error_deg", "negative_percent", "*folded_percent", "wall_s", "cpu_s", "registration_s", "peak_mb"),
    ),
    "zero": ("*_strain_error", "global_*_error", "*ejection_fraction_error"),
}

_RANGES = {
    (0, 1): ("dice_*", "found_dice_*", "profile_r2"),
    (-1, 1): ("ssim",),
    (0, 100): ("negative_percent", "*folded_percent", "*_held_percent", "*_kept_percent", "*_found_percent"),
    (0, 90): ("helix_error_deg",),
    (0, math.inf): (*_BETTER["lower"], "jacobian_sd", "profile_rmse_deg", "megavoxels", "*_rejected"),
}

ByCase = Mapping[Any, float]


def better(score: str, stated: Mapping[str, Better]) -> Better | None:
    """Which way a score improves: as the suite states, else as the built-in metrics have it."""
    known = (way for way, patterns in _BETTER.items() if any(fnmatchcase(score, one) for one in patterns))
    return stated.get(score) or next(known, None)


def range_of(score: str, *, difference: bool = False) -> tuple[float, float]:
    """The values that a built-in score can take, or a difference of two."""
    known = (ends for ends, patterns in _RANGES.items() if any(fnmatchcase(score, one) for one in patterns))
    low, high = next(known, (-math.inf, math.inf))
    return (low - high, high - low) if difference else (low, high)


def interval(values: Collection[float]) -> tuple[float, float]:
    """Student's interval for the mean of n ≥ 2 values: mean ± t(n − 1) · SD / √n."""
    mean, error = fmean(values), stdev(values) / math.sqrt(len(values))
    low, high = stats.t.interval(CONFIDENCE, len(values) - 1, mean, error) if error else (mean, mean)
    return float(low), float(high)


def paired(own: ByCase, other: ByCase, way: Better | None) -> list[float]:
    """The differences in the cases that both have. Signed errors are compared by their size."""
    size = abs if way == "zero" else float
    return [size(value) - size(other[case]) for case, value in own.items() if case in other]


def leads(own: ByCase, other: ByCase, way: Better | None) -> bool:
    """Whether the paired interval lies wholly on the better side. A method that lacks a rival's case never leads."""
    if way is None or len(other) < 2 or not other.keys() <= own.keys():
        return False
    low, high = interval(paired(own, other, way))
    return low > NOISE if way == "higher" else high < -NOISE
