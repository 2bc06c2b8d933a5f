"""The labels that a result publishes, and what the user has changed when they come back."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Array, Series
from regcore_cine.corrections import corrects_segmenter, drawn_frames, drawn_throughout
from regcore_heart.ordering import Ordering


def as_stored(image: Array, series: Series) -> Array:
    """(X, Y, Z, F) labels of a series that was put right, so that they lie on its images as they were read."""
    return np.moveaxis(Ordering.of(series).inverse.mended(np.moveaxis(image, -1, 0), series.grid.slice_axis), 0, -1)


def true_edits(before: Series, after: Series, published: Array, phases: tuple[int, int]) -> Series:
    """`after`, which is labelled in every frame, without what only followed from the labels of `before`.

    Otherwise those frames would count as drawn, and could not follow the next correction.
    """
    old, new, found, labels = drawn_frames(before), drawn_frames(after), before.segmentation, after.labels
    assert found is not None and labels is not None and before.labels is not None
    within = tuple(before.grid.slices_first[1:])
    same = {frame: (values == published[..., frame]).all(axis=within, keepdims=True) for frame, values in new.items()}
    changed = [frame for frame, own in same.items() if not own.all()]
    if not old or corrects_segmenter(before):
        new = {frame: np.where(same[frame], old.get(frame, found.values[frame]), own) for frame, own in new.items()}
    elif drawn_throughout(before) or len(changed) > len(new) / 2:
        return after
    elif changed:
        new = {frame: new[frame] for frame in sorted({*old, *changed, *phases} & new.keys())}
    else:
        return attrs.evolve(after, labels=attrs.evolve(before.labels, segments=labels.segments))
    return attrs.evolve(after, labels=attrs.evolve(labels, values=new.pop(after.reference), other_frames=new))
