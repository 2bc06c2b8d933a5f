"""What is open to a reader's judgement in a sound scan: the basal slice, the mirror image and the septum's place."""

from __future__ import annotations

from typing import Any

import numpy as np

from regcore import Series
from regcore_cine.analysis.beat import Heartbeat
from regcore_cine.analysis.deformation import Deformation
from regcore_heart.ordering import presence_of
from regcore_heart.phases import SURELY_PRESENT
from regcore_heart.structures import CAVITY
from regcore_heart.wall.septum import INSERTION, anterior_insertion

MEANINGS = {
    "mirror_image": "Whether the images were taken for the heart's mirror image.",
    "mirror_image_sure": "Whether the header, the user or a clear shape of the right ventricle says so.",
    "doubtful_basal_slice": "A slice that the segmenter is unsure of, and that moves the ejection fraction much.",
    "ejection_fraction_with_other_basal_slice_percent": "The ejection fraction if that slice went the other way.",
    INSERTION: "A point on the border of the anterior and anteroseptal segments at end-diastole, in RAS.",
}

_BASAL_POINTS = 5.0
_UNLIKE_STROKES_ML, _UNLIKE_STROKES = 30.0, 0.4  # in an adult; of the larger


def doubts_of(deformation: Deformation, series: Series) -> tuple[dict[str, Any], list[str]]:
    """As measures, and as notes."""
    wall, measures, notes = deformation.wall, dict[str, Any](), list[str]()
    if wall.view != "long-axis":
        measures |= {"mirror_image": wall.mirrored, "mirror_image_sure": wall.mirrored_sure}
        measures |= {} if wall.septum is None else {INSERTION: anterior_insertion(wall)}
    if not wall.mirrored_sure:
        notes.append("--set analyses.strain.mirror_image=true or false says whether the image is mirrored.")
    if wall.view == "stack" and not deformation.beat.to_valve:
        basal, told = _basal_slice(deformation.beat, series)
        measures, notes = measures | basal, notes + told
    return measures, notes + _unlike_strokes(deformation.beat, wall.scale)


def _basal_slice(beat: Heartbeat, series: Series) -> tuple[dict[str, Any], list[str]]:
    """The doubtful slice that matters most, unless the user has decided on it."""
    labels, phases = beat.labels, [beat.end_diastole, beat.end_systole]
    areas, presence = labels.areas(CAVITY)[phases], presence_of(series)[phases]
    doubtful = (np.abs(presence - 0.5) < SURELY_PRESENT - 0.5) & ~labels.chosen[phases]
    changes_ml = doubtful * np.where(areas, -areas, labels.spare_areas[phases]) * labels.voxel_ml
    (full, empty), now = beat.curves["cavity_volume_ml"][phases], beat.emptying_percent
    others = 100 * (1 - np.array([empty / (full + changes_ml[0]).clip(1e-9), (empty + changes_ml[1]) / full]))
    phase, index = np.unravel_index(np.abs(others - now).argmax(), others.shape)
    if not abs((other := others[phase, index]) - now) > _BASAL_POINTS:
        return {}, []
    name, ways = ("diastole", "systole")[phase], ("with", "without")[:: 1 if areas[phase, index] else -1]
    count, drop = (f"--set 'analyses.strain.{way}_at_end_{name}=[{index}]'" for way in ("count", "drop"))
    note = (
        f"The basal slice is in doubt: the segmenter is {presence[phase, index]:.0%} sure that slice {index} is in the "
        f"left ventricle at end-{name}, frame {phases[phase]}. The ejection fraction is {now:.1f}% {ways[0]} it, as "
        f"reported, and {other:.1f}% {ways[1]} it. Look at it, and decide with {count} or {drop}."
    )
    return {"doubtful_basal_slice": int(index), "ejection_fraction_with_other_basal_slice_percent": other}, [note]


def _unlike_strokes(beat: Heartbeat, scale: float) -> list[str]:
    if "right_ventricle_volume_ml" not in beat.curves:
        return []
    volumes = np.array([beat.curves["cavity_volume_ml"], beat.curves["right_ventricle_volume_ml"]])
    left, right = volumes[:, beat.end_diastole] - volumes[:, beat.end_systole]
    if not abs(left - right) > max(_UNLIKE_STROKES_ML * scale**3, _UNLIKE_STROKES * max(left, right)):
        return []
    return [
        f"The two stroke volumes differ much: {left:.3g} mL on the left and {right:.3g} mL on the right. Without a "
        "leaking valve or a shunt they are equal, so check the outlines, and first the basal slices."
    ]
