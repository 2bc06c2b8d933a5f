"""The checks of the scan, which ask whether what was found is one whole heart, beating once."""

from __future__ import annotations

from regcore import Array, Series
from regcore_cine.analysis import one_beat, whole_heart
from regcore_cine.analysis.criteria import Verdict
from regcore_cine.analysis.deformation import Deformation

CRITERIA = {criterion.name: str(criterion) for criterion in (*whole_heart.CRITERIA, *one_beat.CRITERIA)}


def scan_verdicts(deformation: Deformation, series: Series, valve: Array | None, shifted: bool) -> list[Verdict]:
    """`valve` is the (F, 3) middle of the mitral ring, if views show it. `shifted` is as in `slice_verdicts`."""
    verdicts = []
    if deformation.wall.view != "long-axis" and series.shares_grid:
        verdicts = (stack := whole_heart.Stack(deformation, series)).verdicts(valve)
        if stack.sliced and deformation.wall.view == "stack":
            verdicts += one_beat.slice_verdicts(deformation, series, shifted)
    return verdicts + one_beat.frame_verdicts(deformation, series)
