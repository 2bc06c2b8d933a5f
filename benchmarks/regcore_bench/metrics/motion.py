"""How far the transform is from the true one."""

from __future__ import annotations

import numpy as np

from regcore import Array, component
from regcore_bench.protocols import Outcome, Scores
from regcore_standard.numerics.determinants import determinant


@component
class MotionMetric:
    """The mean distance of the wall's voxels from their true positions.

    `motion_error_mm` is over all frames, the reference included, and `motion_error_es_mm` is at end-systole. For the
    ring, `jacobian_error` and `jacobian_error_wall` are the mean absolute errors of J in the image and the ring.
    """

    def score(self, outcome: Outcome) -> Scores:
        case, truth = outcome.case, outcome.case.true_arrays
        if "displacement_ras_mm" not in truth:
            return {}
        points = case.series.grid.to_world(truth["voxels"])
        found = outcome.move(points, range(len(case.series))) - points
        errors = np.linalg.norm(found - truth["displacement_ras_mm"], axis=-1)
        scores: dict[str, float | Array] = {"motion_error_mm": errors.mean()}
        if case.end_systole is not None or len(case.series) == 2:
            scores["motion_error_es_mm"] = errors[case.scored_frame].mean()
        return scores | _whole_field(outcome) if "gradient_map" in truth else scores


def _whole_field(outcome: Outcome) -> dict[str, float | Array]:
    """Where the truth covers a whole slice, as the ring's does: the error of J, with maps and mid-line profiles."""
    case, truth = outcome.case, outcome.case.true_arrays
    grid = case.series.grid
    displacement = outcome.move_grid(case.scored_frame) - grid.points()
    gradient = outcome.gradients(grid.points(), [case.scored_frame]).reshape(*grid.shape, 3, 3)
    fields = {"": (displacement, gradient), "true_": (truth["displacement_map"], truth["gradient_map"])}
    scores: dict[str, float | Array] = {}
    for prefix, (moves, slopes) in fields.items():
        maps = np.stack([moves[..., 0], slopes[..., 0, 0] - 1, determinant(slopes)])[..., 0]
        scores |= {f"{prefix}jacobian_map": maps[2], f"{prefix}profiles": maps[:, :, grid.shape[1] // 2]}
    errors = np.abs(determinant(gradient) - determinant(truth["gradient_map"]))
    return scores | {"jacobian_error": errors.mean(), "jacobian_error_wall": errors[*truth["voxels"].T].mean()}
