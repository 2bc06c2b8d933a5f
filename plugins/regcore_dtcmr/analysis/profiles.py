"""Straight-line fits of the helix angle across the wall."""

from __future__ import annotations

import numpy as np

from regcore import Array
from regcore_dtcmr.analysis.wall import SliceWall

FEWEST_VOXELS = 3
"""A line through two voxels always fits perfectly."""
LEAST_R2 = 0.3

_FITS = ("slope_deg_per_percent", "slope_deg_per_mm", "range_deg", "r2", "rmse_deg")


def helix_profiles(helix_deg: Array, wall: SliceWall) -> dict[str, Array]:
    """A table of the L radial lines that are long enough to fit. (..., N) helix angles give (..., L) fits.

    As in Wang et al., a profile is `kept` if it falls from the endocardium with R² above 0.3.
    Its range is the angle of its innermost voxel less that of its outermost, and it lies where its middle voxel does.
    """
    numbers = [n for n, line in enumerate(wall.lines) if len(line) >= FEWEST_VOXELS and np.ptp(wall.depth[line]) > 0]
    lines = [wall.lines[n][wall.radius_mm[wall.lines[n]].argsort()] for n in numbers]
    fits = np.empty((len(_FITS), *helix_deg.shape[:-1], len(lines)))
    for index, line in enumerate(lines):
        angle, depth, radius = (
            v[..., line] - v[..., line].mean(axis=-1, keepdims=True)
            for v in (helix_deg, 100 * wall.depth, wall.radius_mm)
        )
        slope, variance = angle @ depth / (depth @ depth), angle.var(axis=-1)
        explained, fall = slope**2 * depth.var(), angle[..., 0] - angle[..., -1]
        r2, rmse = explained / np.maximum(variance, 1e-30), np.sqrt(np.maximum(variance - explained, 0))
        fits[..., index] = slope, angle @ radius / (radius @ radius), fall, r2, rmse
    middles = np.array([line[len(line) // 2] for line in lines], int)
    table = {name: wall.places[name][middles] for name in ("slice", "sector", "segment", "region")}
    table |= {"line": np.array(numbers, int), "voxels": np.array([len(line) for line in lines], int)}
    table |= dict(zip(_FITS, fits, strict=True))
    return table | {"kept": (table["slope_deg_per_percent"] < 0) & (table["r2"] > LEAST_R2)}


def summarise_profiles(table: dict[str, Array]) -> dict[str, float]:
    """Means over the kept profiles, and their share of those fitted. NaN where there are none."""

    def mean(values: Array) -> float:
        return float(values.mean()) if len(values) else np.nan

    means = {f"helix_{name}": mean(table[name][table["kept"]]) for name in _FITS}
    return means | {"helix_profiles": len(table["kept"]), "helix_profiles_kept_percent": 100 * mean(table["kept"])}
