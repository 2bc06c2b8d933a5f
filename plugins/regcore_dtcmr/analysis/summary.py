"""Tables, measures and quality checks, from a table with one row for each wall voxel."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from regcore import Array, Check

Voxels = Mapping[str, Array]

LAYERS = ("endocardial", "middle", "epicardial")

_DEPTH_WINDOW_PERCENT = 10
_MOST_NEGATIVE_PERCENT = 5
_FEWEST_PROFILES_PERCENT = 60
_TISSUE_MD_MM2_S = (0.5e-3, 2.5e-3)
_MEDIANS = ("mean_diffusivity_mm2_s", "fractional_anisotropy", "helix_deg", "transverse_deg", "e2a_deg")


def joined(tables: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def wall_measures(voxels: Voxels) -> dict[str, Any]:
    """Medians over the whole wall."""
    measures = _statistics(voxels, np.ones(len(voxels["fractional_anisotropy"]), bool))
    del measures["helix_deg"]  # it changes sign across the wall
    measures["wall_voxels"] = measures.pop("voxels")
    measures["eigenvalues_mm2_s"] = [np.median(voxels[f"eigenvalue_{rank}_mm2_s"]) for rank in (1, 2, 3)]
    return measures | {f"helix_at_{depth}_percent_deg": _helix_quartiles(voxels, depth)[1] for depth in (25, 50, 75)}


def region_table(voxels: Voxels) -> dict[str, list[Any]]:
    """Medians by slice, sector and third of the wall's depth, each also taken as a whole."""
    thirds = np.array(LAYERS)[np.minimum(voxels["depth_percent"] * 3 // 100, 2).astype(int)]
    several = len(np.unique(voxels["slice"])) > 1
    rows = [
        {"slice": index, "sector": sector, "layer": layer} | _statistics(voxels, chosen)
        for index, in_slice in _groups(voxels["slice"], np.unique(voxels["slice"]).tolist() if several else [])
        for sector, in_sector in _groups(voxels["sector"], _sectors_in_order(voxels))
        for layer, in_layer in _groups(thirds, LAYERS)
        if (chosen := in_slice & in_sector & in_layer).any()
    ]
    return {name: [row[name] for row in rows] for name in rows[0]}


def depth_table(voxels: Voxels) -> dict[str, Array]:
    """The helix angle's quartiles in overlapping windows of depth."""
    depths = np.arange(10, 95, 5)
    lower, median, upper = np.transpose([_helix_quartiles(voxels, depth) for depth in depths])
    return {"depth_percent": depths, "lower_quartile_deg": lower, "median_deg": median, "upper_quartile_deg": upper}


def wall_checks(measures: Mapping[str, Any]) -> list[Check]:
    negative, kept, md = (
        measures[name]
        for name in ("negative_eigenvalue_percent", "helix_profiles_kept_percent", "mean_diffusivity_mm2_s")
    )
    profiles = (
        f"{kept:.0f}% of {measures['helix_profiles']} profiles fall steadily across the wall; below "
        f"{_FEWEST_PROFILES_PERCENT}%, check the labels, the signs of the gradient directions and the motion"
        if measures["helix_profiles"]
        else "the labelled wall is too thin for a profile anywhere"
    )
    low, high = _TISSUE_MD_MM2_S
    return [
        Check(
            "negative_eigenvalues",
            negative <= _MOST_NEGATIVE_PERCENT,
            f"{negative:.1f}% of the wall has one; above {_MOST_NEGATIVE_PERCENT}%, suspect noise, remaining motion, "
            "or labels drawn on another frame than the reference",
        ),
        Check("helix_profiles", kept >= _FEWEST_PROFILES_PERCENT, profiles),
        Check(
            "mean_diffusivity",
            low <= md <= high,
            f"the median is {md:.2e} mm²/s; outside {low:.1e} to {high:.1e}, check the b-values and the labels",
        ),
    ]


def _groups(column: Array, values: Sequence[Any]) -> Iterator[tuple[Any, Array]]:
    yield "all", np.ones(len(column), bool)
    for value in values:
        yield value, column == value


def _sectors_in_order(voxels: Voxels) -> list[str]:
    numbers, first = np.unique(voxels["sector_number"], return_index=True)
    return list(voxels["sector"][first[numbers > 0]].tolist())


def _statistics(voxels: Voxels, chosen: Array) -> dict[str, Any]:
    return {
        "voxels": int(chosen.sum()),
        **{name: np.median(voxels[name][chosen]) for name in _MEDIANS},
        "negative_eigenvalue_percent": 100 * np.mean(voxels["eigenvalue_3_mm2_s"][chosen] < 0),
    }


def _helix_quartiles(voxels: Voxels, depth_percent: float) -> Array:
    angles = voxels["helix_deg"][np.abs(voxels["depth_percent"] - depth_percent) <= _DEPTH_WINDOW_PERCENT]
    return np.asarray(np.percentile(angles, (25, 50, 75))) if len(angles) else np.full(3, np.nan)
