"""Curves into tables, and their peaks into measures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeGuard

import attrs
import numpy as np

from regcore import Array, Series
from regcore_cine.analysis.beat import Beat
from regcore_cine.analysis.deformation import Deformation

STACK_CAUTION = "short-axis stacks show longitudinal motion poorly"
STACK_WARNING = "longitudinal_reliability_in_a_stack"
"""A measure, so that the caution goes wherever the headline goes."""

_FEWEST_FRAMES_FOR_RATES = 8
_BEAT_S = (0.05, 3.0)  # from a mouse's to a very slow heart's
_STATISTICS: dict[str, Any] = {"mean": np.mean, "sd": np.std, "min": np.min}


@attrs.frozen(eq=False, kw_only=True)
class Curve:
    """(F,) means of one region in one direction."""

    region: str
    direction: str
    engineering: Array
    green_lagrange: Array
    rate: Array
    """Of engineering strain, per second. NaN if unknown."""
    caution: str


def usable_times(series: Series) -> Array | None:
    """The frames' times, if they rise and could span one heartbeat. Headers often hold a default of 1 s a frame."""
    times = series.times_s
    if times is None or (np.diff(times) <= 0).any() or not _BEAT_S[0] <= np.ptp(times) <= _BEAT_S[1]:
        return None
    return times


def has_rates(times: Array | None) -> TypeGuard[Array]:
    return times is not None and len(times) >= _FEWEST_FRAMES_FOR_RATES


def curves_of(deformation: Deformation, times: Array | None) -> list[Curve]:
    wall, curves = deformation.wall, []
    for region in deformation.regions:
        for direction in deformation.stretches:
            strain = deformation.engineering(direction, region)
            cautions = [STACK_CAUTION] * (wall.view == "stack" and direction == "longitudinal")
            cautions += ["directions mean little in the cap"] * (wall.view == "stack" and region == "segment_17")
            curves.append(
                Curve(
                    region=region,
                    direction=direction,
                    engineering=strain,
                    green_lagrange=deformation.green_lagrange(direction, region),
                    rate=np.gradient(strain / 100, times) if has_rates(times) else np.full(len(strain), np.nan),
                    caution="; ".join(cautions),
                )
            )
    return curves


def peak_frame(curve: Array) -> int:
    """Where a curve is furthest from zero, so that a segment that bulges keeps its sign."""
    return int(np.abs(curve).argmax())


def peaks_of(curve: Curve, beat: Beat, times: Array | None) -> dict[str, Any]:
    count, peak = len(curve.rate), peak_frame(curve.engineering)
    since_diastole = (np.arange(count) - beat.end_diastole) % count
    systole = since_diastole <= since_diastole[beat.end_systole]
    rates = [curve.rate[frames] if frames.any() else np.array([np.nan]) for frames in (systole, ~systole)]
    delay = np.nan
    if has_rates(times):
        delay = (times[peak] - times[beat.end_diastole]) % (np.ptp(times) * count / (count - 1))
    return {
        "peak_engineering_strain_percent": curve.engineering[peak],
        "end_systolic_engineering_strain_percent": curve.engineering[beat.end_systole],
        "peak_green_lagrange_strain_percent": curve.green_lagrange[peak_frame(curve.green_lagrange)],
        "end_systolic_green_lagrange_strain_percent": curve.green_lagrange[beat.end_systole],
        "peak_frame": peak,
        "time_to_peak_s": delay,
        "peak_systolic_strain_rate_per_s": rates[0][peak_frame(rates[0])],
        "peak_diastolic_strain_rate_per_s": rates[1][peak_frame(rates[1])],
    }


def tables_of(deformation: Deformation, curves: Sequence[Curve], times: Array | None) -> dict[str, dict[str, Any]]:
    beat, jacobian = deformation.beat, deformation.jacobian
    count = len(jacobian)
    clock = {"frame": np.arange(count), "time_s": np.full(count, np.nan) if times is None else times}
    names = {key: [getattr(curve, key) for curve in curves] for key in ("region", "direction")}
    cautions = [curve.caution for curve in curves]
    peaks = [peaks_of(curve, beat, times) for curve in curves]
    strain = {
        **{key: np.repeat(values, count).tolist() for key, values in names.items()},
        **{key: np.tile(values, len(curves)).tolist() for key, values in clock.items()},
        "engineering_strain_percent": np.concatenate([curve.engineering for curve in curves]).tolist(),
        "green_lagrange_strain_percent": np.concatenate([curve.green_lagrange for curve in curves]).tolist(),
        "strain_rate_per_s": np.concatenate([curve.rate for curve in curves]).tolist(),
        "caution": np.repeat(cautions, count).tolist(),
    }
    volume = {f"wall_jacobian_{name}": of(jacobian, axis=1) for name, of in _STATISTICS.items()}
    return {
        "strain": strain,
        "peaks": names | {key: [row[key] for row in peaks] for key in peaks[0]} | {"caution": cautions},
        "ventricle": clock | beat.curves | volume,
    } | ({"along_wall": along_wall(deformation)} if deformation.wall.view == "long-axis" else {})


def along_wall(deformation: Deformation, step_mm: float = 5.0) -> dict[str, Array]:
    """End-systolic strain in short stretches of a long-axis wall. The septum's side, if known, is negative."""
    wall = deformation.wall
    places, stretch = np.unique(np.rint(wall.bearings * -(wall.septum or -1) / step_mm), return_inverse=True)

    def means(values: Array) -> Array:
        return np.asarray(np.bincount(stretch, values) / np.bincount(stretch))

    return {
        "from_apex_mm": places * step_mm + 0,
        **{name: means(column) for name, column in zip("ras", wall.points.T, strict=True)},
        **{map_name(name): means(deformation.at_end_systole(name)) for name in deformation.stretches},
    }


def measures_of(deformation: Deformation, curves: Sequence[Curve], times: Array | None) -> dict[str, Any]:
    beat = deformation.beat
    rest, systole = beat.end_diastole, beat.end_systole
    measures: dict[str, Any] = {
        "view": deformation.wall.view,
        "end_diastolic_frame": rest,
        "end_systolic_frame": systole,
    }
    regions: dict[str, dict[str, Any]] = {}
    for curve in curves:
        regions.setdefault(curve.region, {})[curve.direction] = peaks_of(curve, beat, times)
    for direction, peaks in regions["global"].items():
        for moment in ("peak", "end_systolic"):
            for kind in ("engineering", "green_lagrange"):
                measures[f"{moment}_{direction}_{kind}_strain_percent"] = peaks[f"{moment}_{kind}_strain_percent"]
        for phase in ("systolic", "diastolic") if has_rates(times) else ():
            measures[f"peak_{phase}_{direction}_strain_rate_per_s"] = peaks[f"peak_{phase}_strain_rate_per_s"]
    if deformation.wall.view == "stack":
        measures[STACK_WARNING] = "poor"
    name, size = next(iter(beat.curves.items()))
    name = name.removeprefix("cavity_")
    measures |= {f"end_diastolic_{name}": size[rest], f"end_systolic_{name}": size[systole]}
    emptying = "ejection_fraction" if name == "volume_ml" else "fractional_area_change"
    measures[f"{emptying}_percent"] = beat.emptying_percent
    for name, angles in beat.curves.items():
        if name.endswith("_deg"):
            measures |= {f"peak_{name}": angles[peak_frame(angles)], f"end_systolic_{name}": angles[systole]}
    measures |= {f"wall_jacobian_{name}": of(deformation.jacobian[systole]) for name, of in _STATISTICS.items()}
    return measures | {"regions": regions}


def map_name(direction: str) -> str:
    return f"end_systolic_{direction}_engineering_strain_percent"


def maps_of(deformation: Deformation, shape: tuple[int, ...]) -> dict[str, Array]:
    """On the reference grid, and 0 outside the wall."""
    values = {"end_systolic_jacobian": deformation.jacobian[deformation.beat.end_systole]}
    for name, vectors in deformation.directions.items():
        values[map_name(name)] = deformation.at_end_systole(name)
        values[f"{name}_direction"] = vectors
    if deformation.segments is not None:
        values["segments"] = deformation.segments
    maps = {}
    for name, own in values.items():
        maps[name] = np.zeros(shape + own.shape[1:], np.float32 if own.dtype.kind == "f" else np.uint8, order="F")
        maps[name][tuple(deformation.wall.voxels.T)] = own
    return maps
