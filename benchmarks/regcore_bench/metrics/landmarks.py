"""Landmark error."""

from __future__ import annotations

import numpy as np

from regcore import Array, InputError, component
from regcore_bench.protocols import Outcome, Scores
from regcore_standard.formats.points import read_points
from regcore_standard.numerics.determinants import determinant

_WALL_POINTS_DRAWN = 2500


@component
class Landmarks:
    """The distance from each moved landmark to the true one.

    `landmark_es_mm`, `landmark_last_mm` and `landmark_pooled_mm` are its medians at end-systole, in the last frame and
    over all frames with truth. `landmark_mean_mm` is its mean, and `landmark_max_mm` the largest. Doing nothing scores
    well in the last frame, and therefore also when pooled.
    """

    def score(self, outcome: Outcome) -> Scores:
        case = outcome.case
        if not {"landmarks", "moved_landmarks"} <= set(case.truth):
            return {}
        start, true = read_points(case.truth["landmarks"]), read_points(case.truth["moved_landmarks"])
        count = len(case.series)
        if true.frames is None or true.frames.min() < 0 or true.frames.max() >= count:
            raise InputError(f"truth/landmarks.csv needs a column `frame`, with numbers from 0 to {count - 1}")
        if len(set(start.labels)) < len(start.labels) or not set(true.labels) <= set(start.labels):
            raise InputError("every label of truth/landmarks.csv must stand exactly once in landmarks.csv")
        rows = [start.labels.index(label) for label in true.labels]
        found = outcome.move(start.positions, range(count))[true.frames, rows]
        errors = np.linalg.norm(found - true.positions, axis=-1)
        scores: dict[str, float | Array] = {}
        if (at_systole := true.frames == case.end_systole).any():
            scores |= {"landmark_es_mm": np.median(errors[at_systole]), "landmark_es_errors": errors[at_systole]}
            scores |= _scene(outcome, found[at_systole], true.positions[at_systole])
        if (at_end := true.frames == count - 1).any():
            scores["landmark_last_mm"] = np.median(errors[at_end])
        return scores | {
            "landmark_pooled_mm": np.median(errors),
            "landmark_mean_mm": errors.mean(),
            "landmark_max_mm": errors.max(),
            "landmark_errors": errors,
        }


def _scene(outcome: Outcome, found: Array, true: Array) -> dict[str, Array]:
    """The deformed wall and the landmarks seen from the side: millimetres within the slices, and across them."""
    series, frame = outcome.case.series, [outcome.case.scored_frame]
    grid, wall = series.grid, series.mask("wall")
    if wall is None or grid.ndim < 3:
        return {}
    rng = np.random.default_rng(0)
    voxels = rng.choice(np.argwhere(wall), _WALL_POINTS_DRAWN) + rng.uniform(-0.5, 0.5, (_WALL_POINTS_DRAWN, 3))
    points = grid.to_world(voxels)
    side = np.array([grid.basis[(grid.slice_axis + 1) % 3], grid.normal]).T
    shown = {"wall": outcome.move(points, frame)[0], "found": found, "true": true}
    scene = {f"scene_{name}": (at - points.mean(axis=0)) @ side for name, at in shown.items()}
    return scene | {"scene_jacobian": determinant(outcome.gradients(points, frame)[0])}
