"""Strain segment by segment, twist and motion, against a simulation's truth in each voxel of the wall."""

from __future__ import annotations

import numpy as np

from regcore import Array, component
from regcore_bench.protocols import Outcome, Scores
from regcore_cine.analysis.deformation import Deformation, wall_strain
from regcore_heart.wall.geometry import in_plane

_FEWEST_VOXELS = 5
_LEAST_TWIST_DEG = 3.0  # a share of less would be noise
_WITH_WEAK_SECTOR = ("weak", "akinetic", "hypokinetic")


@component
class Regional:
    """In the case's end-systolic frame, over the segments that the pipeline itself reports. Errors are in points.

    `global_circumferential_error` is the measured strain less the truth's mean over the same region, and
    `segmental_circumferential_error` is the SD of that difference over a heart's segments. Radial strain has the like.
    The scores that end in `_held_percent` say how often the intervals hold the truth.

    `in_plane_error_mm` and `through_plane_error_mm` are the wall's mean distances from the truth, the first without
    each slice's mean shift. `twist_recovered_percent` is the measured twist over the true one. Where `case.json` has
    `"motion": "weak"`, `weak_sector_found_percent` says whether the segment that is measured weakest lies at least half
    way from the heart's median to its truly weakest.
    """

    def score(self, outcome: Outcome) -> Scores:
        case, frame = outcome.case, outcome.case.scored_frame
        if "circumferential_percent" not in (truth := case.true_arrays):
            return {}
        series = case.series if outcome.result is None or not outcome.result.series.labels else outcome.result.series
        measured = wall_strain(series, outcome.transform)
        known = np.full(series.grid.shape, -1)
        known[*truth["voxels"].T] = np.arange(len(truth["voxels"]))
        own = known[*measured.wall.voxels.T]
        regions = {name: own[voxels & (own >= 0)] for name, voxels in measured.regions.items() if name != "segment_17"}
        regions = {name: voxels for name, voxels in regions.items() if len(voxels) >= _FEWEST_VOXELS}
        segments, scores = [name for name in regions if name.startswith("segment_")], dict[str, float]()
        for direction in ("circumferential", "radial"):
            true = {name: truth[f"{direction}_percent"][:, voxels].mean(axis=1) for name, voxels in regions.items()}
            found = {name: measured.engineering(direction, name)[frame] for name in ("global", *segments)}
            scores[f"global_{direction}_error"] = found["global"] - true["global"][frame]
            if not segments:
                continue
            reported, real = np.array([(found[name], true[name][frame]) for name in segments]).T
            scores[f"segmental_{direction}_error"] = np.std(reported - real)
            scores |= _coverage(outcome, direction, {name: true[name] for name in found})
            if direction == "circumferential" and case.motion in _WITH_WEAK_SECTOR:
                scores["weak_sector_found_percent"] = 100 * (
                    real[reported.argmax()] >= (np.median(real) + real.max()) / 2
                )
        return scores | _motion(outcome, measured, regions)


def _coverage(outcome: Outcome, direction: str, true: dict[str, Array]) -> dict[str, float]:
    """How often the reported intervals hold each region's (F,) true strain, at the reported end-systole."""
    measures, name = outcome.measures, "end_systolic_engineering_strain_percent"
    rows = {region: measures.get("regions", {}).get(region, {}).get(direction, {}) for region in true}
    held = {
        region: row[f"interval_low_{name}"]
        <= true[region][measures["end_systolic_frame"]]
        <= row[f"interval_high_{name}"]
        for region, row in rows.items()
        if row.get(f"interval_low_{name}") is not None
    }
    if "global" not in held:
        return {}
    return {
        f"global_{direction}_held_percent": 100 * held.pop("global"),
        f"segmental_{direction}_held_percent": 100 * float(np.mean(list(held.values()))),
    }


def _motion(outcome: Outcome, measured: Deformation, regions: dict[str, Array]) -> dict[str, float]:
    """A slice's mean shift is no error, as it cannot be told from a breath-hold's."""
    case, wall, frame = outcome.case, measured.wall, outcome.case.scored_frame
    grid, voxels = case.series.grid, case.true_arrays["voxels"]
    points = grid.to_world(voxels)
    true = points + case.true_arrays["displacement_ras_mm"][frame]
    misses = outcome.move(points, [frame])[0] - true
    slices = np.unique(voxels[:, grid.slice_axis], return_inverse=True)[1]

    def centred(vectors: Array) -> Array:
        flat = in_plane(vectors, wall.axis)
        return np.asarray(flat - np.array([flat[slices == index].mean() for index in range(slices.max() + 1)])[slices])

    scores = {
        "in_plane_error_mm": np.abs(centred(misses)).mean(),
        "through_plane_error_mm": np.abs(misses @ wall.axis).mean(),
    }
    if "twist_deg" in measured.beat.curves and {"base", "apex"} <= set(regions):
        turns = np.angle(centred(true) / centred(points), deg=True) * (1 if wall.mirrored else -1)
        if abs(twist := turns[regions["apex"]].mean() - turns[regions["base"]].mean()) >= _LEAST_TWIST_DEG:
            scores["twist_recovered_percent"] = 100 * measured.beat.curves["twist_deg"][frame] / twist
    return scores
