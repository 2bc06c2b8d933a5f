"""Each region's strain over time, and its peaks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from regcore import CYCLE_PERCENT, Array
from regcore_cine.analysis.beat import Heartbeat
from regcore_cine.analysis.cycles import Cycle
from regcore_cine.analysis.deformation import Deformation

NOT_IN_A_STACK = "not measured: a stack does not show it"

_EARLY_DIASTOLE = 0.6  # of the time from end-systole to end-diastole
_LEAST_CONTRACTION_PERCENT = 1.0  # a region that contracts less has no time to peak
_LEAST_LATE_RISE = 0.05  # of the early peak


@attrs.frozen(eq=False, kw_only=True)
class Curve:
    """(F,) means of one region in one direction. NaN where they are not known."""

    region: str
    direction: str
    engineering: Array
    green_lagrange: Array
    rate: Array
    """Of engineering strain, per second."""
    caution: str


def curve_of(deformation: Deformation, times: Array | None, direction: str, region: str = "global") -> Curve:
    (strain, green_lagrange), caution = np.full((2, len(deformation.jacobian)), np.nan), NOT_IN_A_STACK
    if direction in deformation.reported:
        strain, green_lagrange = (
            deformation.engineering(direction, region),
            deformation.green_lagrange(direction, region),
        )
        caution = "directions mean little in the cap" * (deformation.wall.view == "stack" and region == "segment_17")
    return Curve(
        region=region,
        direction=direction,
        engineering=strain,
        green_lagrange=green_lagrange,
        rate=rate_of(strain, deformation.beat, times),
        caution=caution,
    )


def rate_of(strain: Array, beat: Heartbeat, times: Array | None) -> Array:
    """(F,) per second, from percent."""
    rate = np.full(len(strain), np.nan)
    if times is not None and beat.cycles[0].has_rates:
        rate[beat.shown] = np.gradient(strain[beat.shown] / 100, times[beat.shown])
    return -rate if beat.cycles[0].backwards else rate


def measured_directions(curves: Sequence[Curve]) -> list[str]:
    return [curve.direction for curve in curves if curve.region == "global" and curve.caution != NOT_IN_A_STACK]


def curves_of(deformation: Deformation, times: Array | None) -> list[Curve]:
    return [
        curve_of(deformation, times, name, region) for region in deformation.regions for name in deformation.stretches
    ]


def peak(values: Array) -> float:
    """The value furthest from zero, so that a segment that bulges keeps its sign."""
    return float(values[np.abs(values).argmax()]) if len(values) else np.nan


def peaks_of(curve: Curve, cycle: Cycle) -> dict[str, Any]:
    """Peaks are sought in systole. What follows it is post-systolic, and counts only for the time to peak."""
    strain, rate = curve.engineering[cycle.frames], curve.rate[cycle.frames]
    systole = len(cycle.systole) - 1
    at = np.abs(strain[: systole + 1]).argmax()
    known = np.isfinite(strain[at])
    diastole = (cycle.phases[systole + 1 :] - cycle.phases[systole]) / (1 - cycle.phases[systole])
    early, late = _relaxation(rate[systole + 1 :], diastole, -np.copysign(1, strain[at]))
    # Late diastole is left out, as tracking drifts there and the atrium stretches the wall.
    contraction = strain[: systole + 1 + (diastole <= _EARLY_DIASTOLE).sum()] * (
        1 if curve.direction == "radial" else -1
    )
    timed = known and cycle.has_rates and contraction.max() > _LEAST_CONTRACTION_PERCENT
    return {
        "peak_engineering_strain_percent": strain[at],
        "end_systolic_engineering_strain_percent": strain[systole],
        "peak_green_lagrange_strain_percent": peak(curve.green_lagrange[cycle.systole]),
        "end_systolic_green_lagrange_strain_percent": curve.green_lagrange[cycle.end_systole],
        "peak_frame": cycle.frames[at] if known else None,
        "time_to_peak_s": cycle.phases[contraction.argmax()] * cycle.duration_s if timed else np.nan,
        "post_systolic_shortening_percent": contraction.max() - contraction[: systole + 1].max()
        if len(diastole)
        else np.nan,
        "peak_systolic_strain_rate_per_s": peak(rate[: systole + 1]),
        "peak_diastolic_strain_rate_per_s": peak(rate[systole + 1 :]),
        "peak_early_diastolic_strain_rate_per_s": early,
        "peak_late_diastolic_strain_rate_per_s": late,
    }


def _relaxation(rate: Array, diastole: Array, sign: float) -> tuple[float, float]:
    """The peak rates of early filling and of the atrium's kick. There is no late one unless the rate rises again."""
    rate, split = sign * rate, int((diastole <= _EARLY_DIASTOLE).sum())
    if split == 0:
        return np.nan, np.nan
    early = rate[:split].argmax()
    if split == len(rate):
        return sign * rate[early], np.nan
    rises = (rate[early:] - np.minimum.accumulate(rate[early:]))[split - early :]
    late = rate[split + rises.argmax()]
    return sign * rate[early], sign * late if min(rises.max(), late) > _LEAST_LATE_RISE * rate[early] else np.nan


def over_cycle(values: Array, cycle: Cycle) -> Array:
    """(F,) values at `CYCLE_PERCENT` of a heartbeat."""
    return np.asarray(np.interp(CYCLE_PERCENT, 100 * cycle.phases, values[cycle.frames], period=100))
