"""How the transform changes volume, and where it folds."""

from __future__ import annotations

import numpy as np

from regcore import component
from regcore_bench.protocols import Outcome, Scores
from regcore_standard.numerics.determinants import determinant

_MOST_POINTS = 50_000
_MOST_FIELD_POINTS = 300_000


@component
class Jacobian:
    """J at the wall's voxel centres, or the whole image's if no wall is labelled; and folds anywhere.

    `jacobian_mean` and `jacobian_sd` are taken at end-systole, or else in all moving frames. `jacobian_min` is the
    least J and `folded_percent` the share with J ≤ 0, in all moving frames. `field_folded_percent` is that share of the
    whole image at end-systole.
    """

    def score(self, outcome: Outcome) -> Scores:
        case, series = outcome.case, outcome.case.series
        wall = series.mask("wall")
        voxels = np.argwhere(np.ones(series.grid.shape, bool) if wall is None else wall)
        if len(voxels) > _MOST_POINTS:
            voxels = np.random.default_rng(0).choice(voxels, _MOST_POINTS, replace=False)
        points = series.grid.to_world(voxels)
        by_frame = {frame: determinant(outcome.gradients(points, [frame])[0]) for frame in case.moving_frames}
        everywhere = np.array(list(by_frame.values()))
        scored = everywhere if case.end_systole is None else by_frame[case.end_systole]
        return {
            "jacobian_mean": scored.mean(),
            "jacobian_sd": scored.std(),
            "jacobian_min": everywhere.min(),
            "folded_percent": 100 * np.mean(~(everywhere > 0)),
            "field_folded_percent": _field_folds(outcome),
        }


def _field_folds(outcome: Outcome) -> float:
    """The percentage of the whole image with J ≤ 0, from random points wherever the transform moves anything."""
    case, grid = outcome.case, outcome.case.series.grid
    frames = case.moving_frames if case.end_systole is None else [case.end_systole]
    region = grid.crop(outcome.transform.support(grid))
    reach = np.array(region.shape) - 1
    points = region.to_world(np.random.default_rng(0).random((_MOST_FIELD_POINTS // len(frames), 3)) * reach)
    folded = np.mean(~(determinant(outcome.gradients(points, frames)) > 0))
    return float(100 * folded * np.prod(region.shape) / np.prod(grid.shape))
