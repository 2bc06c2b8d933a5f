"""How the user's labels stand to the segmenter's: corrections of them, or outlines of the user's own."""

from __future__ import annotations

import numpy as np

from regcore import Array, Series

_SAME_HEART = 0.5  # of the user's left ventricle, which the segmenter's must cover
_LEAST_UNTOUCHED = 0.1  # of the slices of all frames; two readers never draw one slice alike to the voxel


def drawn_frames(series: Series) -> dict[int, Array]:
    """The user's (X, Y, Z) labels by frame, the reference's first."""
    labels = series.labels
    return {} if labels is None or labels.automatic else {series.reference: labels.values, **labels.other_frames}


def drawn_throughout(series: Series) -> bool:
    """Whether the user has labelled every frame that is not blank."""
    drawn = drawn_frames(series)
    return all(frame in drawn or not np.ptp(image) for frame, image in enumerate(series.frames))


def found_same_heart(series: Series) -> bool:
    """Whether there is a segmentation with a cavity, and it is of the heart that the user labelled, if any."""
    found, labels = series.segmentation, series.labels
    if found is None or not {"wall", "cavity"} <= found.names.keys():
        return False
    if labels is None or labels.automatic or "wall" not in labels.names:
        return True
    ventricle = labels.values == labels.names["wall"]
    ventricle |= labels.values == labels.names.get("cavity", labels.names["wall"])
    seen = found.values[series.reference][ventricle]
    return bool(np.isin(seen, [found.names["wall"], found.names["cavity"]]).mean() >= _SAME_HEART)


def corrects_segmenter(series: Series) -> bool:
    """Whether the user gave the segmenter's labels of every frame back, with or without changes."""
    found = series.segmentation
    if found is None or not drawn_throughout(series):
        return False
    within, untouched, held = tuple(series.grid.slices_first[1:]), 0, 0
    for frame, values in (drawn := drawn_frames(series)).items():
        own, seen = values[found.box], found.values[frame][found.box]
        slices = seen.any(axis=within)
        untouched, held = untouched + (own == seen).all(axis=within)[slices].sum(), held + slices.sum()
        if untouched >= _LEAST_UNTOUCHED * len(drawn) * len(slices):  # the other frames cannot change the answer
            break
    return bool(untouched >= _LEAST_UNTOUCHED * max(held, 1))
