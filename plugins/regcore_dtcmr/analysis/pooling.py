"""From measured slices to the measures, tables and checks that they share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from regcore import Check, Findings, Grid
from regcore_dtcmr.analysis import checks, regions
from regcore_dtcmr.analysis.meanings import MEANINGS, TITLES, wall_methods
from regcore_dtcmr.analysis.measuring import Columns, MeasuredSlice, WallMeasures
from regcore_dtcmr.analysis.profiles import summarise_profiles

_HEADLINE = (
    *("mean_diffusivity_mm2_s", "fractional_anisotropy"),
    *("helix_slope_deg_per_percent", "helix_r2", "helix_rmse_deg", "helix_profiles_kept_percent"),
    *("e2a_deg", "negative_eigenvalue_percent", "snr", "rejected_frame_count", "mean_motion_mm"),
)


def pooled_findings(slices: Sequence[MeasuredSlice], several: bool = False) -> Findings:
    """All that needs no grid. The slices may differ in their frames, b-values and pixels.

    `several` says that the study has more than one slice with a wall, if only at another phase.
    """
    walls = [one.wall for one in slices if one.wall]
    found = _wall_findings(regions.pooled(walls), several) if walls else Findings()
    frames = regions.joined([one.frames for one in slices])
    with_wall = regions.joined([one.frames for one in slices if one.wall or not walls])
    rejected, least_area = ~frames["kept"], frames["least_area_ratio"].min()
    measures = {"mean_motion_mm": with_wall["motion_mm"].mean(), "least_area_ratio": least_area, **found.measures}
    folds = Check("folds", least_area > 0, f"the least ratio of areas is {least_area:.2f}; a fold has 0 or less")
    checked = [folds, *found.checks]
    if np.isfinite(frames["bvalue_s_mm2"]).any() or rejected.any():
        measures |= {"rejected_frame_count": rejected.sum(), "rejected_frames": np.unique(frames["frame"][rejected])}
        checked.append(checks.rejection_check(frames))
    headline = [name for name in _HEADLINE if name in measures]
    return attrs.evolve(
        found,
        measures=measures,
        headline=headline,
        titles=TITLES,
        checks=checked,
        tables={"frames": frames, **found.tables},
        meanings={name: MEANINGS[name] for name in (*headline, *found.regional)},
    )


def stacked_maps(slices: Sequence[MeasuredSlice], grid: Grid) -> Columns:
    """The maps of all of a grid's slices as volumes, blank in the slices that lack one."""
    volumes = {}
    for name, example in {name: plane for one in slices for name, plane in one.maps.items()}.items():
        real = example.dtype.kind == "f"
        blank = np.full_like(example, np.nan if real else 0)
        volume = np.stack([one.maps.get(name, blank) for one in slices], axis=grid.slice_axis)
        volumes[name] = volume.astype(np.float32 if real else np.int32)
    return volumes


def _wall_findings(wall: WallMeasures, several: bool) -> Findings:
    sectors, segments = regions.sector_rows(wall, several), regions.segment_rows(wall)
    depths, profiles = regions.depth_table(wall.voxels), summarise_profiles(wall.profiles)
    through = {row["region"]: row for row in segments if row["layer"] == "all"}
    whole = through["global"]
    names = [name for name in whole if name in MEANINGS]  # not the helix angle, which changes sign across the wall
    spread = [name for name in names if f"{regions.BOUNDS[0]}_{name}" in whole]
    measures: dict[str, Any] = {name: whole[name] for name in (*names, "snr_highest_b")} | profiles
    measures |= {
        "wall_voxels": whole["voxels"],
        "eigenvalues_mm2_s": [np.median(wall.voxels[f"eigenvalue_{rank}_mm2_s"]) for rank in (1, 2, 3)],
        **{f"helix_at_{d}_percent_deg": depths["median_deg"][depths["depth_percent"] == d][0] for d in (25, 50, 75)},
        "quartiles": {name: [whole[f"{bound}_{name}"] for bound in regions.BOUNDS[:2]] for name in spread},
        "intervals": {name: [whole[f"{bound}_{name}"] for bound in regions.BOUNDS[2:]] for name in spread},
    }
    return Findings(
        measures=measures,
        checks=checks.wall_checks(measures),
        tables={
            "wall_voxels": wall.voxels,
            "helix_profiles": wall.profiles,
            "regions": regions.as_columns(sectors),
            "segments": regions.as_columns(segments),
            "segments_compact": regions.as_columns(regions.compact_rows(segments)),
            "helix_by_depth": depths,
        },
        regional={name: {region: row[name] for region, row in through.items()} for name in names},
        methods=wall_methods(bool(wall.voxels["segment"].any()), len(wall.resampled_voxels["mode"])),
    )
