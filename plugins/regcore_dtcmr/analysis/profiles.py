"""Straight-line fits of the helix angle across the wall."""

from __future__ import annotations

import numpy as np

from regcore import Array
from regcore_dtcmr.analysis.wall import SliceWall

FEWEST_VOXELS = 3
"""A line through two voxels always fits perfectly."""
LEAST_R2 = 0.3

_COLUMNS = ("line", "voxels", "slope_deg_per_percent", "slope_deg_per_mm", "r2", "rmse_deg")


def helix_profiles(helix_deg: Array, wall: SliceWall) -> dict[str, Array]:
    """A table of the radial lines that are long enough to fit, from the wall voxels' (N,) helix angles.

    As in Wang et al., a profile is `kept` if it falls from the endocardium with R² above 0.3.
    """
    rows = []
    for number, voxels in enumerate(wall.lines):
        if len(voxels) < FEWEST_VOXELS:
            continue
        angle, depth, radius = (v[voxels] - v[voxels].mean() for v in (helix_deg, 100 * wall.depth, wall.radius_mm))
        if depth.any():
            slope = angle @ depth / (depth @ depth)
            squared_error = np.mean((angle - slope * depth) ** 2)
            r2 = 1 - squared_error / angle.var() if angle.any() else 0.0
            rows.append((number, len(voxels), slope, angle @ radius / (radius @ radius), r2, np.sqrt(squared_error)))
    table = dict(zip(_COLUMNS, np.reshape(rows, (-1, len(_COLUMNS))).T, strict=True))
    table |= {name: table[name].astype(int) for name in ("line", "voxels")}
    return table | {"kept": (table["slope_deg_per_percent"] < 0) & (table["r2"] > LEAST_R2)}


def summarise_profiles(table: dict[str, Array]) -> dict[str, float]:
    """Means over the kept profiles, and their share of those fitted. NaN where there are none."""

    def mean(values: Array) -> float:
        return float(values.mean()) if len(values) else np.nan

    means = {f"helix_{name}": mean(table[name][table["kept"]]) for name in _COLUMNS[2:]}
    return means | {"helix_profiles": len(table["kept"]), "helix_profiles_kept_percent": 100 * mean(table["kept"])}
