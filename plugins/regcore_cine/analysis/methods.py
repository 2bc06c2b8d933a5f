"""What the `strain` analysis says in the methods paragraph."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from regcore import Series, in_words
from regcore_cine.analysis.counting import SLICE_CHOICES
from regcore_cine.analysis.cycles import REVERSED
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.analysis.summary import BODY_SURFACE_AREA, MUSCLE_G_PER_ML
from regcore_cine.end_diastole import PHASES
from regcore_heart.ordering import Ordering
from regcore_heart.structures import CAVITY
from regcore_heart.wall.septum import INSERTION, MIRRORED

_DECISIONS = {
    **{phase: phase.replace("_", "-") for phase in PHASES},
    SLICE_CHOICES: "which slices count",
    INSERTION: "the right ventricle's insertion",
    MIRRORED: "the images' handedness",
    REVERSED: "the direction of the frames",
}


def methods_of(
    deformation: Deformation,
    series: Series,
    ordering: Ordering,
    views: Mapping[str, Series],
    to_valve: bool,
    measures: Mapping[str, Any],
) -> str:
    """`views` are the long-axis ones as given, by kind, and `to_valve` says that volumes end at their mitral ring."""

    def gave(part: str) -> bool:
        return any(part in name and isinstance(value, float) and np.isfinite(value) for name, value in measures.items())

    mapped = series.labels is not None and series.labels.segments is not None
    kinds = in_words(*views)
    carried = [kind for kind, view in views.items() if view.labels is None or view.labels.automatic]
    decided = [words for fact, words in _DECISIONS.items() if fact in series.facts]
    sentences = {
        "Slices that were stored out of order were put in order.": bool((np.diff(ordering.slices) != 1).any()),
        "Slices that were out of phase with the rest were shifted by whole frames.": bool(ordering.lags.any()),
        f"A reader set {in_words(*decided)}.": bool(decided),
        f"{in_words(*deformation.reported).capitalize()} engineering strain from end-diastole were computed from the "
        "deformation gradient in every voxel of the left ventricular wall, and averaged through its thickness.": True,
        f"Longitudinal strain and the mitral ring's systolic excursion were measured in the {kinds} "
        f"view{'s, and averaged over them' * (len(views) > 1)}.": bool(views),
        f"The wall was carried from the stack into the {in_words(*carried)} view{'s' * (len(carried) > 1)}.": bool(
            carried
        ),
        "Peaks of strain were sought in systole.": True,
        "Segments were those of a supplied map.": mapped,
        "Segments follow the American Heart Association's model (Cerqueira et al. 2002).": (
            deformation.segments is not None and not mapped
        ),
        "Mechanical dispersion is the SD of the segments' times to peak (Haugaa et al. 2010).": gave("dispersion"),
        "Twist is the apical less the basal rotation, as seen from the apex.": gave("twist"),
        "Each subject's 90% intervals of strain were calibrated on simulated motion.": gave("interval_low"),
        _sizes(deformation, series, to_valve): True,
        f"Mass is the wall's volume times {MUSCLE_G_PER_ML} g/mL.": gave("mass_g"),
        "Volumes and mass were also indexed to the body's surface area.": gave(BODY_SURFACE_AREA),
    }
    return " ".join(sentence for sentence, true in sentences.items() if true)


def _sizes(deformation: Deformation, series: Series, to_valve: bool) -> str:
    source = _outlines(deformation, series)
    if deformation.wall.view == "short-axis":
        return f"The cavity's area was measured from {source}."
    if deformation.wall.view == "long-axis":
        return f"Volumes were estimated by the single-plane area–length method, from {source}."
    if not to_valve:
        return f"Volumes were summed slice by slice from {source}."
    right = " The right ventricle's volumes are those of whole slices." * (
        "right_ventricle_volume_ml" in deformation.beat.curves
    )
    return (
        f"The left ventricle's volumes were cut at the mitral ring, as the long-axis views showed it in each frame, "
        f"and taken from {source}.{right}"
    )


def _outlines(deformation: Deformation, series: Series) -> str:
    """Whose outlines give the cavity's size."""
    labels, (counted,) = series.labels, np.nonzero(np.isfinite(deformation.beat.labels.counts(CAVITY)))
    drawn = set() if labels is None or labels.automatic else {series.reference, *labels.other_frames}
    own, automatic = drawn.intersection(counted.tolist()), set(counted.tolist()) - drawn
    if not own and not automatic:
        return "the tracked endocardium"
    source = "the automatic outlines"
    if own:
        source = f"the reader's outlines in {len(own)} of the {len(series)} frames"
        source += ", and the automatic ones, scaled to agree with those, in the others" * bool(automatic)
    return source + ", and the tracked endocardium where a frame had none" * (not deformation.beat.counted)
