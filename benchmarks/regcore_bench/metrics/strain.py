"""Strain, measured by the cine analysis' own code whatever the pipeline."""

from __future__ import annotations

import numpy as np

from regcore import Array, component
from regcore_bench.protocols import Outcome, Scores
from regcore_cine.analysis.deformation import wall_strain

_SAMPLES_DRAWN = 2000


@component
class StrainMetric:
    """Global engineering strain in the case's end-systolic frame; an error is measured minus true, in points.

    The scores are `radial_strain_percent` and `radial_strain_error`, and the like for the other directions.
    """

    def score(self, outcome: Outcome) -> Scores:
        case, frame = outcome.case, outcome.case.end_systole
        if frame is None or case.series.mask("wall") is None:
            return {}
        measured = wall_strain(case.series, outcome.transform)
        scores: dict[str, float | Array] = {}
        for name in measured.stretches:
            curve = measured.engineering(name)
            scores |= {f"{name}_strain_percent": curve[frame], f"{name}_curve": curve}
            if (true := case.true_arrays.get(f"{name}_strain_percent")) is not None:
                scores |= {f"{name}_strain_error": curve[frame] - true[frame], f"true_{name}_curve": true}
        radial = 100 * (measured.stretches["radial"][frame, measured.regions["global"]] - 1)
        return scores | {"radial_samples": np.random.default_rng(0).permutation(radial)[:_SAMPLES_DRAWN]}
