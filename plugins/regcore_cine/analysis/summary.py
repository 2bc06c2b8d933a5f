"""What is written: measures, tables and maps, and the regional values and curves that a cohort pools."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regcore import Array, Grid, Series, Transform, move_points
from regcore_cine.analysis.curves import (
    NOT_IN_A_STACK,
    Curve,
    curve_of,
    measured_directions,
    over_cycle,
    peak,
    peaks_of,
)
from regcore_cine.analysis.cycles import FEWEST_FRAMES_FOR_RATES
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.analysis.regions import pooled_name, segment_key
from regcore_heart.structures import WALL
from regcore_heart.wall import Wall

STACK_WARNING = "longitudinal_reliability_in_a_stack"
"""A measure, so that the reason for the null goes wherever the headline goes."""
MUSCLE_G_PER_ML = 1.05
BODY_SURFACE_AREA = "body_surface_area_m2"

_STATISTICS: dict[str, Any] = {"mean": np.mean, "sd": np.std, "min": np.min}
_FEWEST_TIMED_SEGMENTS = 4
_RATE_PHASES = ("systolic", "diastolic", "early_diastolic", "late_diastolic")


def measures_of(deformation: Deformation, curves: Sequence[Curve]) -> dict[str, Any]:
    beat, cycle = deformation.beat, deformation.beat.cycles[0]
    measures: dict[str, Any] = {
        "view": deformation.wall.view,
        "end_diastolic_frame": cycle.end_diastole,
        "end_systolic_frame": cycle.end_systole,
    }
    regions: dict[str, dict[str, Any]] = {}
    for curve in curves:
        regions.setdefault(curve.region, {})[curve.direction] = peaks_of(curve, cycle)
    for direction, peaks in regions["global"].items():
        for moment in ("peak", "end_systolic"):
            for kind in ("engineering", "green_lagrange"):
                measures[f"{moment}_{direction}_{kind}_strain_percent"] = peaks[f"{moment}_{kind}_strain_percent"]
        for phase in _RATE_PHASES if cycle.has_rates else ():
            measures[f"peak_{phase}_{direction}_strain_rate_per_s"] = peaks[f"peak_{phase}_strain_rate_per_s"]
        if direction != "radial":
            measures |= _timing(regions, direction)
    measures |= _ventricles(deformation)
    if deformation.wall.view == "long-axis":
        measures["mapse_mm"] = beat.mapse_mm
    elif deformation.wall.view == "stack" and "longitudinal" not in measured_directions(curves):
        measures[STACK_WARNING] = NOT_IN_A_STACK
    for name, angles in beat.curves.items():
        if "_deg" in name:
            measures |= {f"peak_{name}": peak(angles[cycle.systole]), f"end_systolic_{name}": angles[cycle.end_systole]}
    jacobian = deformation.jacobian[cycle.end_systole]
    measures |= {f"wall_jacobian_{name}": of(jacobian) for name, of in _STATISTICS.items()}
    return measures | {"regions": regions}


def _timing(regions: Mapping[str, Any], direction: str) -> dict[str, float]:
    """Of segments 1 to 16. Mechanical dispersion is the SD of their times to peak (Haugaa et al. 2010)."""
    segments = [own[direction] for number in range(1, 17) if direction in (own := regions.get(segment_key(number), {}))]
    times, late = (
        [peaks[key] for peaks in segments if np.isfinite(peaks[key])]
        for key in ("time_to_peak_s", "post_systolic_shortening_percent")
    )
    if min(len(times), len(late)) < _FEWEST_TIMED_SEGMENTS:
        return {}
    return {
        f"{direction}_mechanical_dispersion_ms": 1000 * float(np.std(times, ddof=1)),
        f"{direction}_post_systolic_shortening_percent": float(np.mean(late)),
    }


def with_intervals(
    measures: Mapping[str, Any], intervals: Mapping[tuple[str, str], Mapping[str, float]]
) -> dict[str, Any]:
    """The measures with the limits of each region and direction, and the global ones under their own names."""
    regions = {
        region: {direction: peaks | dict(intervals.get((region, direction), {})) for direction, peaks in own.items()}
        for region, own in measures["regions"].items()
    }
    limits = {
        name.replace("_engineering", f"_{direction}_engineering"): value
        for direction in regions["global"]
        for name, value in intervals.get(("global", direction), {}).items()
    }
    return {**measures, **limits, "regions": regions}


def _ventricles(deformation: Deformation) -> dict[str, Any]:
    beat, measures = deformation.beat, dict[str, Any]()
    for prefix, key in (("", next(iter(beat.curves))), ("right_ventricle_", "right_ventricle_volume_ml")):
        if key in beat.curves:
            name, size = key.removeprefix(prefix or "cavity_"), beat.curves[key]
            full, empty = size[beat.end_diastole], size[beat.end_systole]
            measures |= {f"{prefix}end_diastolic_{name}": full, f"{prefix}end_systolic_{name}": empty}
            if name == "volume_ml":
                measures[f"{prefix}stroke_volume_ml"] = full - empty
            emptying = "ejection_fraction" if name == "volume_ml" else "fractional_area_change"
            measures[f"{prefix}{emptying}_percent"] = beat.emptying_of(size)
    if deformation.wall.view == "stack":
        muscle = beat.labels.volumes_ml(WALL)
        volume = muscle[beat.end_diastole] if np.isfinite(muscle[beat.end_diastole]) else np.nanmean(muscle)
        measures["mass_g"] = MUSCLE_G_PER_ML * volume
    return measures


def indexed(measures: Mapping[str, Any], series: Series) -> dict[str, float]:
    """Volumes and mass over the body's surface area, where the scan gives height and weight."""
    area = float(np.median(series.facts.get(BODY_SURFACE_AREA, np.nan)))
    sizes = {f"{name}_m2": value / area for name, value in measures.items() if name.endswith(("_ml", "mass_g"))}
    return {BODY_SURFACE_AREA: area} | sizes if sizes and area > 0 else {}


def wall_thickness(deformation: Deformation, grid: Grid) -> dict[str, float]:
    """By region, the mean over its rays of the shortest way from endocardium to epicardium at end-diastole, mm."""
    wall, (inner, outer) = deformation.wall, deformation.beat.outlines[deformation.beat.end_diastole]
    across = np.linalg.norm(inner[:, :, None] - outer[:, None], axis=-1).min(axis=2)[wall.drawn]
    voxels = np.array([line[len(line) // 2] if len(line) else -1 for line in wall.lines(grid)])
    rays = {name: region[voxels] & (voxels >= 0) for name, region in deformation.regions.items()}
    return {name: float(across[own].mean()) for name, own in rays.items() if own.any()}


def tables_of(
    deformation: Deformation, curves: Sequence[Curve], regions: Mapping[str, Any], times: Array | None
) -> dict[str, dict[str, Any]]:
    beat, count = deformation.beat, len(deformation.jacobian)
    timed = times is not None and np.isfinite(beat.cycles[0].duration_s)
    clock = {"frame": np.arange(count), "time_s": np.asarray(times) if timed else np.full(count, np.nan)}
    names = {key: [getattr(curve, key) for curve in curves] for key in ("region", "direction")}
    cautions = [curve.caution for curve in curves]
    strain = {
        **{key: np.repeat(values, count).tolist() for key, values in names.items()},
        **{key: np.tile(values, len(curves)).tolist() for key, values in clock.items()},
        "engineering_strain_percent": np.concatenate([curve.engineering for curve in curves]).tolist(),
        "green_lagrange_strain_percent": np.concatenate([curve.green_lagrange for curve in curves]).tolist(),
        "strain_rate_per_s": np.concatenate([curve.rate for curve in curves]).tolist(),
        "caution": np.repeat(cautions, count).tolist(),
    }
    jacobian = np.where(beat.shown[:, None], deformation.jacobian, np.nan)
    volume = {f"wall_jacobian_{name}": of(jacobian, axis=1) for name, of in _STATISTICS.items()}
    tables = {
        "strain": strain,
        "peaks": names | _columns([regions[curve.region][curve.direction] for curve in curves]) | {"caution": cautions},
        "ventricle": clock | beat.curves | volume,
    }
    if deformation.wall.view == "long-axis":
        tables["along_wall"] = along_wall(deformation)
    if len(beat.cycles) > 1:
        beats = map(deformation.in_cycle, sorted(beat.cycles, key=lambda cycle: cycle.end_diastole))
        rows = [measures_of(own, [curve_of(own, times, name) for name in own.reported]) for own in beats]
        tables["beats"] = {
            key: column for key, column in _columns(rows).items() if not isinstance(column[0], str | dict)
        }
    return tables


def _columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {key: [row.get(key) for row in rows] for key in dict.fromkeys(key for row in rows for key in row)}


def along_wall(deformation: Deformation) -> dict[str, Array]:
    """End-systolic strain in short stretches of a long-axis wall. The septum's side, if known, is negative."""
    wall = deformation.wall
    step_mm = 5.0 if wall.scale > 0.5 else 5 * wall.scale
    places, stretch = np.unique(np.rint(wall.bearings * -(wall.septum or -1) / step_mm), return_inverse=True)

    def means(values: Array) -> Array:
        return np.asarray(
            np.bincount(stretch, values * deformation.weights) / np.bincount(stretch, deformation.weights)
        )

    return {
        "from_apex_mm": places * step_mm + 0,
        **{name: means(column) for name, column in zip("ras", wall.points.T, strict=True)},
        **{map_name(name): means(deformation.at_end_systole(name)) for name in deformation.reported},
    }


def regional_of(
    directions: Sequence[str], regions: Mapping[str, Any], thickness: Mapping[str, float]
) -> dict[str, dict[str, float]]:
    """From the measures' `regions`."""
    found = {
        f"{moment}_{name}_engineering_strain_percent": {
            region: peaks[name][f"{moment}_engineering_strain_percent"]
            for region, peaks in regions.items()
            if name in peaks
        }
        for name in directions
        for moment in ("peak", "end_systolic")
    }
    by_measure = found | {"wall_thickness_mm": dict(thickness)}
    return {key: {pooled_name(region): value for region, value in own.items()} for key, own in by_measure.items()}


def cycle_curves_of(deformation: Deformation, curves: Sequence[Curve]) -> dict[str, dict[str, Array]]:
    cycle, found = deformation.beat.cycles[0], dict[str, dict[str, Array]]()
    if len(cycle.frames) < FEWEST_FRAMES_FOR_RATES:
        return {}
    for curve in curves:
        if curve.caution != NOT_IN_A_STACK:
            own = found.setdefault(f"{curve.direction}_engineering_strain_percent", {})
            own[pooled_name(curve.region)] = over_cycle(curve.engineering, cycle)
            if curve.region == "global" and cycle.has_rates:
                found[f"{curve.direction}_strain_rate_per_s"] = {"global": over_cycle(curve.rate, cycle)}
    for name in ("cavity_volume_ml", "cavity_area_cm2", "right_ventricle_volume_ml", "twist_deg"):
        if name in deformation.beat.curves and np.isfinite(deformation.beat.curves[name][cycle.frames]).all():
            found[name] = {"global": over_cycle(deformation.beat.curves[name], cycle)}
    return found


def map_name(direction: str) -> str:
    return f"end_systolic_{direction}_engineering_strain_percent"


def maps_of(deformation: Deformation, wall: Wall, transform: Transform) -> dict[str, Array]:
    """In the wall of the frame that `transform` starts from. All but `labels` are 0 outside it."""
    values = {"end_systolic_jacobian": deformation.jacobian[deformation.beat.end_systole]}
    for name in deformation.stretches:
        values[map_name(name)] = deformation.at_end_systole(name) * (1 if name in deformation.reported else np.nan)
    if deformation.segments is not None:
        values["segments"] = deformation.segments
    lines = deformation.directions
    if transform is not deformation.transform:
        from scipy.spatial import KDTree  # slow to import, and most references are end-diastole

        at_rest = move_points(transform, wall.points, [deformation.beat.end_diastole])[0]
        nearest = KDTree(deformation.wall.points).query(at_rest)[1]
        values = {name: own[nearest] for name, own in values.items()}
        lines = dict(zip(lines, (wall.along, wall.radial, wall.axis + 0 * wall.along), strict=False))
    values |= {f"{name}_direction": vectors for name, vectors in lines.items()}
    maps, shape = {"labels": deformation.beat.labels.image()}, deformation.series.grid.shape
    for name, own in values.items():
        maps[name] = np.zeros(shape + own.shape[1:], np.float32 if own.dtype.kind == "f" else np.uint8, order="F")
        maps[name][tuple(wall.voxels.T)] = own
    return maps
