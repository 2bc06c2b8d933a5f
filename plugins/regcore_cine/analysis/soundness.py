"""The checks of the scan, which ask whether what was found is one whole heart, beating once."""

from __future__ import annotations

from typing import Any

import numpy as np

from regcore import Array, Series
from regcore_cine.analysis import one_beat, whole_heart
from regcore_cine.analysis.criteria import Verdict
from regcore_cine.analysis.deformation import Deformation
from regcore_heart.ordering import PRESENCE
from regcore_heart.wall.septum import INSERTION, anterior_insertion

CRITERIA = {criterion.name: str(criterion) for criterion in (*whole_heart.CRITERIA, *one_beat.CRITERIA)}
OTHER_FRACTION = "ejection_fraction_with_other_basal_slice_percent"


def scan_verdicts(
    deformation: Deformation, series: Series, valve: Array | None, shifted: bool
) -> tuple[list[Verdict], dict[str, Any]]:
    """With the measures that tell of a guess. `valve` is the (F, 3) middle of the mitral ring, if views show it."""
    wall, verdicts, measures = deformation.wall, one_beat.frame_verdicts(deformation, series), dict[str, Any]()
    if wall.view != "long-axis":
        measures |= {"mirror_image": wall.mirrored, "mirror_image_sure": wall.mirrored_sure}
        measures |= {} if wall.septum is None else {INSERTION: anterior_insertion(wall)}
    if wall.view == "stack" and series.shares_grid:
        stack = whole_heart.Stack(deformation, series)
        verdicts = [*stack.verdicts(valve), *verdicts]
        if stack.sliced:
            verdicts += one_beat.slice_verdicts(deformation, series, shifted)
        if PRESENCE in series.facts and not deformation.beat.to_valve:
            verdict, other = stack.basal_slice()
            verdicts.append(verdict)
            measures |= {OTHER_FRACTION: other} if np.isfinite(other) else {}
    return verdicts, measures
