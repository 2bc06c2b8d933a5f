"""What each measure means, and the notes on a result."""

from __future__ import annotations

from regcore import Series
from regcore_cine.analysis import doubts
from regcore_cine.analysis.cycles import FEWEST_FRAMES_FOR_RATES
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.analysis.summary import MUSCLE_G_PER_ML, STACK_WARNING

_STRAINS = {
    "{}_engineering_strain_percent": "Mean {} engineering strain through the wall, from end-diastole.",
    "peak_{}_engineering_strain_percent": "Peak systolic {} engineering strain of the wall, from end-diastole.",
    "end_systolic_{}_engineering_strain_percent": "The wall's mean {} engineering strain at end-systole.",
    "{}_mechanical_dispersion_ms": "The SD of the segments' times to their greatest {} shortening.",
    "{}_post_systolic_shortening_percent": "The segments' mean further {} shortening after end-systole, in points.",
    "peak_{}_green_lagrange_strain_percent": "The systolic peak of the wall's mean {} Green–Lagrange strain.",
    "end_systolic_{}_green_lagrange_strain_percent": "The wall's mean {} Green–Lagrange strain at end-systole.",
    "peak_systolic_{}_strain_rate_per_s": "The peak rate of the wall's mean {} engineering strain in systole.",
    "peak_diastolic_{}_strain_rate_per_s": "The peak rate of the wall's mean {} engineering strain in diastole.",
    "peak_early_diastolic_{}_strain_rate_per_s": "The peak {} strain rate in early diastole, as the ventricle relaxes.",
    "peak_late_diastolic_{}_strain_rate_per_s": "The peak {} strain rate in late diastole, as the atrium contracts.",
    "{}_strain_rate_per_s": "The time derivative of the wall's mean {} engineering strain.",
}
_TURNS = {
    "twist_deg": "apical less basal rotation",
    "torsion_deg_per_cm": "twist over the distance between the basal and the apical third",
    "basal_rotation_deg": "the basal third's rotation",
    "apical_rotation_deg": "the apical third's rotation",
    "rotation_deg": "the slice's rotation",
}
_VOLUMES = {
    f"{prefix}{name}_volume_ml{per}": f"The {side} ventricle's {words}{over}."
    for prefix, side in (("", "left"), ("right_ventricle_", "right"))
    for name, words in (
        ("end_diastolic", "volume at the left ventricle's end-diastole" if prefix else "volume at end-diastole"),
        ("end_systolic", "volume at the left ventricle's end-systole" if prefix else "volume at end-systole"),
        ("stroke", "end-diastolic less its end-systolic volume"),
    )
    for per, over in (("", ""), ("_m2", ", over the body's surface area"))
}
MEANINGS = {
    **_VOLUMES,
    **{
        f"{moment}_{name}": f"{words} {turn}, anticlockwise as seen from the apex."
        for moment, words in (("peak", "The systolic peak of"), ("end_systolic", "At end-systole,"))
        for name, turn in _TURNS.items()
    },
    "end_diastolic_area_cm2": "The left ventricular cavity's area in the slice at end-diastole.",
    "end_systolic_area_cm2": "The left ventricular cavity's area in the slice at end-systole.",
    "body_surface_area_m2": "The body's surface area, from the height and weight in the scan's header.",
    "wall_jacobian_mean": "The wall's mean local volume at end-systole over that at end-diastole; in a slice, area.",
    "wall_jacobian_sd": "The SD over the wall of that local ratio of volumes, or in a slice of areas.",
    "wall_jacobian_min": "The wall's least local ratio of volumes, or in a slice of areas; 0 or less is a fold.",
    "largest_breath_hold_shift_mm": "The furthest that a slice's or a view's heart lies from most of the stack's.",
    **{
        name.format(direction): meaning.format(direction)
        for name, meaning in _STRAINS.items()
        for direction in ("circumferential", "radial", "longitudinal")
    },
    **doubts.MEANINGS,
    STACK_WARNING: "Why longitudinal strain is empty: it needs a long-axis view.",
    "ejection_fraction_percent": "The share of its end-diastolic volume that the left ventricle ejects.",
    "fractional_area_change_percent": "The share of its end-diastolic area that the cavity loses in this slice.",
    "mapse_mm": "How far the mitral ring travels towards the apex: the mean of its two sides in each long-axis view.",
    "right_ventricle_free_wall_strain_percent": "That wall's peak change in length in the four-chamber view.",
    "mass_g_m2": "The left ventricular wall's mass over the body's surface area.",
    "mass_g": f"The left ventricular wall's volume at end-diastole, times {MUSCLE_G_PER_ML} g/mL.",
    "right_ventricle_ejection_fraction_percent": "The right ventricle's ejection fraction, in the left one's phases.",
    "end_systolic_frame": "The frame with the smallest cavity, counted from 0.",
    "wall_thickness_mm": "The mean distance from endocardium to epicardium within the slices, at end-diastole.",
    "cavity_volume_ml": "The left ventricular cavity's volume.",
    "cavity_area_cm2": "The left ventricular cavity's area in the slice.",
    "right_ventricle_volume_ml": "The right ventricular cavity's volume.",
    "twist_deg": "Apical less basal rotation, anticlockwise as seen from the apex.",
}


def notes_on(deformation: Deformation, series: Series, level: str, with_views: bool = False) -> list[str]:
    wall, notes = deformation.wall, [*deformation.wall.notes, *deformation.beat.labels.notes]
    mapped = series.labels is not None and series.labels.segments is not None
    notes.append(
        {
            "stack": "There is no longitudinal strain: a short-axis stack's slices are too thick to show it, and can "
            "give it the wrong sign. Give the long-axis views with it.",
            "short-axis": "One short-axis slice shows no longitudinal strain, twist or volume.",
            "long-axis": "This is a long-axis slice: strain follows its wall, and volumes assume an ellipsoid.",
        }[wall.view]
    )
    if with_views:
        notes.pop()
    if deformation.segments is None:
        notes.append("There are no segments: they need a right ventricle against the wall, or --segments.")
    elif not mapped and wall.view == "long-axis":
        notes.append("Segments are numbered as in a four-chamber view, since the labels show a right ventricle.")
    elif not mapped and wall.view == "short-axis":
        notes.append(f"Segments are numbered for the {level} third; analyses.strain.level names another.")
    right = deformation.beat.curves.get("right_ventricle_volume_ml")
    if right is not None and not deformation.beat.emptying_of(right) <= 100:
        notes.append("The right ventricle's ejection fraction needs its labels at end-diastole and at end-systole.")
    return [*notes, *_time_notes(deformation, series)]


def _time_notes(deformation: Deformation, series: Series) -> list[str]:
    beat, cycle = deformation.beat, deformation.beat.cycles[0]
    if beat.end_diastole == series.reference:
        notes = [f"Strain is relative to the reference, frame {series.reference}, which is taken as end-diastole."]
    else:
        notes = [
            f"Strain is relative to end-diastole, frame {beat.end_diastole}, and not to the reference, frame "
            f"{series.reference}."
        ]
    notes += [f"Frame {frame} is blank, so it is left out." for frame, shown in enumerate(beat.shown) if not shown]
    if len(beat.cycles) > 1:
        notes.append(
            f"The frames hold {len(beat.cycles)} whole heartbeats. The measures are those of frames "
            f"{cycle.frames[0]} to {cycle.frames[-1]}, and tables/beats.csv has every beat's."
        )
    if len(cycle.frames) < FEWEST_FRAMES_FOR_RATES:
        notes.append(f"There is no strain rate: it needs {FEWEST_FRAMES_FOR_RATES} or more frames in a heartbeat.")
    elif not cycle.has_rates:
        times = series.times_s
        cause = "the frames have no times"
        if times is not None:
            cause = f"frames {1000 * (times[-1] - times[0]) / (len(times) - 1):.4g} ms apart make no beat of this heart"
        notes.append(f"There is no strain rate: {cause}. --set duration_ms=N says how long the frames last in all.")
    return notes
