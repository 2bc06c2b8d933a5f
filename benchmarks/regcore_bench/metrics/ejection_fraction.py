"""Both ventricles' ejection fractions, against the drawn ones."""

from __future__ import annotations

import numpy as np

from regcore import component
from regcore_bench.protocols import Outcome, Scores
from regcore_standard.numerics.determinants import determinant


@component
class EjectionFraction:
    """Less the drawn one, in points: as the pipeline reports it, and as its transform implies it.

    drawn = 1 − voxels at end-systole / voxels in the reference frame, and tracked = 1 − mean J over the latter.

    The scores are `ejection_fraction_error` and `right_ventricle_ejection_fraction_error`, and the same with `tracked_`
    in front.
    """

    def score(self, outcome: Outcome) -> Scores:
        case, labels = outcome.case, outcome.case.series.labels
        if labels is None or "labels" not in case.truth:
            return {}
        grid, drawn, scores = case.series.grid, case.true_labels, {}
        voxel_ratio = abs(determinant(drawn.grid.affine[:3, :3]) / determinant(grid.affine[:3, :3]))
        for name, prefix in {"cavity": "", "right_ventricle": "right_ventricle_"}.items():
            full = case.series.mask(name)
            if full is None or not (left := np.count_nonzero(np.rint(drawn.frames[0]) == labels.names[name])):
                continue
            true = 100 * (1 - voxel_ratio * left / full.sum())
            gradients = outcome.gradients(grid.to_world(np.argwhere(full)), [case.scored_frame])
            scores[f"tracked_{prefix}ejection_fraction_error"] = 100 * (1 - determinant(gradients).mean()) - true
            if (reported := outcome.measures.get(f"{prefix}ejection_fraction_percent")) is not None:
                scores[f"{prefix}ejection_fraction_error"] = reported - true
        return scores
