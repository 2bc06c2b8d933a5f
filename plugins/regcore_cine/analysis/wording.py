"""What each measure means, the methods for a paper, and the notes on a result."""

from __future__ import annotations

from collections.abc import Sequence

from regcore import Series
from regcore_cine.analysis import doubts
from regcore_cine.analysis.cycles import FEWEST_FRAMES_FOR_RATES
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.analysis.summary import MUSCLE_G_PER_ML, STACK_WARNING

_STRAINS = {
    "{}_engineering_strain_percent": "Mean {} engineering strain through the wall, from end-diastole.",
    "peak_{}_engineering_strain_percent": "The systolic peak of the wall's mean {} engineering strain, from end-diastole.",
    "end_systolic_{}_engineering_strain_percent": "The wall's mean {} engineering strain at end-systole.",
    "{}_mechanical_dispersion_ms": "The SD of the segments' times to their greatest {} shortening.",
    "{}_post_systolic_shortening_percent": "The segments' mean further {} shortening after end-systole, in points.",
    "{}_strain_rate_per_s": "The time derivative of the wall's mean {} engineering strain.",
}
MEANINGS = {
    **{
        name.format(direction): meaning.format(direction)
        for name, meaning in _STRAINS.items()
        for direction in ("circumferential", "radial", "longitudinal")
    },
    **doubts.MEANINGS,
    STACK_WARNING: "Why longitudinal strain is empty: it needs a long-axis view.",
    "ejection_fraction_percent": "The share of its end-diastolic volume that the left ventricle ejects.",
    "fractional_area_change_percent": "The share of its end-diastolic area that the cavity loses in this slice.",
    "end_diastolic_volume_ml": "The left ventricular cavity's volume at end-diastole.",
    "end_systolic_volume_ml": "The left ventricular cavity's smallest volume.",
    "stroke_volume_ml": "End-diastolic less end-systolic volume of the left ventricle.",
    "mapse_mm": "How far the mitral ring travels towards the apex: the mean of its two sides in each long-axis view.",
    "right_ventricle_free_wall_strain_percent": "The systolic peak change in length of that wall in the four-chamber view.",
    "end_diastolic_volume_ml_m2": "The left ventricle's end-diastolic volume over the body's surface area.",
    "mass_g_m2": "The left ventricular wall's mass over the body's surface area.",
    "mass_g": f"The left ventricular wall's volume at end-diastole, times {MUSCLE_G_PER_ML} g/mL.",
    "right_ventricle_ejection_fraction_percent": "The right ventricle's ejection fraction, in the left one's phases.",
    "peak_twist_deg": "The systolic peak of apical less basal rotation, anticlockwise as seen from the apex.",
    "end_systolic_frame": "The frame with the smallest cavity, counted from 0.",
    "wall_thickness_mm": "The mean distance from endocardium to epicardium within the slices, at end-diastole.",
    "cavity_volume_ml": "The left ventricular cavity's volume.",
    "cavity_area_cm2": "The left ventricular cavity's area in the slice.",
    "right_ventricle_volume_ml": "The right ventricular cavity's volume.",
    "twist_deg": "Apical less basal rotation, anticlockwise as seen from the apex.",
}


_WITH_VIEWS = (
    " Longitudinal strain and the mitral annular plane's systolic excursion were measured along the wall in the "
    "long-axis views ({}), whose outlines were carried from the stack, and averaged over those views. Breath-hold "
    "shifts were estimated from the intensity profiles where the planes cross."
)


def methods_of(deformation: Deformation, views: Sequence[str] = ()) -> str:
    view = deformation.wall.view
    source = "each frame's labels" if deformation.beat.counted else "the tracked endocardium"
    volumes = {
        "stack": f"Volumes were summed slice by slice from {source}; mass was {MUSCLE_G_PER_ML} g/mL of wall.",
        "short-axis": f"The cavity's area was measured from {source}.",
        "long-axis": f"Volumes were estimated from {source} by the single-plane area–length method.",
    }
    strain = (
        f"{' and '.join(deformation.reported).capitalize()} engineering strain from end-diastole were computed from "
        "the deformation gradient in every voxel of the left ventricular wall, and averaged through its thickness."
    )
    in_views = _WITH_VIEWS.format(", ".join(views)) if views else ""
    segments = " Segments follow the American Heart Association's model (Cerqueira et al., Circulation 2002)."
    return f"{strain}{segments * (deformation.segments is not None)} {volumes[view]}{in_views}"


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
