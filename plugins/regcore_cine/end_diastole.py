"""End-diastole, which motion is tracked from and strain is measured from, whichever frame is the reference.

`beats_of` chooses it, with end-systole, for the motion network, the tracker and the analysis alike.
"""

from __future__ import annotations

import attrs
import numpy as np
import torch

from regcore import Array, InputError, Labels, Series, Transform, invert_points, move_points, resample
from regcore_cine.corrections import corrects_segmenter, drawn_frames, drawn_throughout, found_same_heart
from regcore_heart.likeness import FEWEST_FRAMES
from regcore_heart.ordering import presence_of
from regcore_heart.phases import beats_in, steady_sizes
from regcore_heart.wall import wall_of
from regcore_heart.wall.geometry import area_vectors

PHASES = ("end_diastole", "end_systole")
"""A series' facts, where the user has set that phase: (F,) booleans, true in its frame."""

_STANDS_OUT = 0.04  # of the stroke


def beats_of(series: Series, tracked: Array | None = None) -> list[tuple[int, int]]:
    """Each heartbeat's end-diastole and end-systole. The beat that is measured comes first.

    The user's setting wins. Else, of a few frames that the user has drawn, one that is nearly the fullest or the
    emptiest wins. Correcting the segmenter's labels moves no phase. `tracked` is as for `cavity_sizes`.
    """
    sizes, count, throughout = cavity_sizes(series, tracked), len(series), drawn_throughout(series)
    drawn = [] if throughout else list(drawn_frames(series))
    if np.isfinite(sizes).sum() < 2:
        beats = [(series.reference, series.reference)]
    elif throughout and not corrects_segmenter(series):
        beats = beats_in(_with_corrected_extremes(sizes), slack=0)
    else:
        beats = beats_in(sizes, drawn)
    first = next((index for index, beat in enumerate(beats) if set(beat) & set(drawn)), 0)
    for phase, name in enumerate(PHASES):
        if name in series.facts:
            frame = int(series.facts[name].argmax())
            first = int(np.abs((np.array(beats)[:, phase] - frame + count / 2) % count - count / 2).argmin())
            beats[first] = (frame, beats[first][1]) if phase == 0 else (beats[first][0], frame)
    return beats[first:] + beats[:first]


def end_diastole(series: Series, tracked: Array | None = None) -> int:
    return beats_of(series, tracked)[0][0]


def cavity_sizes(series: Series, tracked: Array | None = None) -> Array:
    """(F,) in any unit, and NaN where unknown: what the phases are chosen by.

    They are the segmenter's, unless the user has drawn every frame afresh. Without either they are the (F,) `tracked`
    ones, and before there are any, those of the few frames that are drawn.
    """
    found, labels, within = series.segmentation, series.labels, tuple(series.grid.slices_first[1:])
    drawn = drawn_frames(series) if labels and "cavity" in labels.names else {}
    afresh = bool(drawn) and drawn_throughout(series) and not corrects_segmenter(series)
    areas = np.zeros((len(series), series.grid.shape[series.grid.slice_axis]), int)
    if found and found_same_heart(series) and not afresh:
        for own, values in zip(areas[:, found.box[series.grid.slice_axis]], found.values[:, *found.box], strict=True):
            own[:] = np.count_nonzero(values == found.names["cavity"], axis=within)
    elif tracked is not None and not afresh:
        return tracked
    elif labels:
        for frame, values in drawn.items():
            areas[frame] = np.count_nonzero(values == labels.names["cavity"], axis=within)
    return steady_sizes(areas, presence_of(series))


def _with_corrected_extremes(sizes: Array) -> Array:
    """A frame beside the emptiest that is clearly fuller than both its neighbours is an end-systole that was enlarged.

    It stays end-systole, and likewise an end-diastole that was shrunk.
    """
    mended, count = sizes.copy(), len(sizes)
    for sign in (1, -1) if count >= FEWEST_FRAMES else ():
        own = sign * sizes
        extreme = int(np.nanargmin(own))
        for frame in ((extreme - 1) % count, (extreme + 1) % count):
            if own[frame] - own[[frame - 1, (frame + 1) % count]].max() > _STANDS_OUT * (np.nanmax(own) - own[extreme]):
                mended[frame] = sizes[extreme] - sign
    return mended


def from_end_diastole(series: Series) -> Series:
    """The series with end-diastole as its reference, if that frame has labels."""
    frame = end_diastole(series)
    return moved_to(series, frame) if frame != series.reference and has_own_wall(series, frame) else series


def has_own_wall(series: Series, frame: int) -> bool:
    """Whether the user or the segmenter has labelled the reference's wall in another frame too.

    A segment map belongs to the reference alone, so with one no other frame will do.
    """
    wall, other = series.mask("wall"), series.mask("wall", frame)
    if series.labels is None or series.labels.segments is not None or wall is None or other is None:
        return False
    within = tuple(series.grid.slices_first[1:])
    return bool((wall & other).any() and wall.any(axis=within).sum() >= other.any(axis=within).sum() / 2)


def moved_to(series: Series, frame: int) -> Series:
    """The series with another reference, whose labels are the user's or else the segmenter's."""
    labels, found = series.labels, series.segmentation
    if frame == series.reference or labels is None:
        return series
    others = {} if labels.automatic else {series.reference: labels.values, **labels.other_frames}
    if (values := others.pop(frame, None)) is None:
        assert found is not None
        values = np.zeros_like(labels.values)
        for name, value in labels.names.items():
            values[found.values[frame] == found.names.get(name)] = value
    return attrs.evolve(series, reference=frame, labels=Labels(values, labels.names, None, others, labels.automatic))


def carried_to_end_diastole(series: Series, motion: Transform) -> Series | None:
    """A series that is labelled in systole alone, with end-diastole as the reference and the labels moved there."""
    if series.labels is None or series.segmentation is not None or series.labels.other_frames:
        return None
    try:
        wall = wall_of(series)
    except InputError:
        return None
    outlines = move_points(motion.cpu(), wall.outline[0], range(len(series))).reshape(-1, *wall.outline.shape[1:])
    sizes = np.abs(area_vectors(outlines) @ wall.normal).sum(axis=1)
    if (frame := end_diastole(series, sizes)) == series.reference:
        return None
    labels = Labels(_carried(series.labels.values, series, motion, frame), series.labels.names)
    return attrs.evolve(series, reference=frame, labels=labels)


def _carried(values: Array, series: Series, motion: Transform, frame: int) -> Array:
    """An (X, Y, Z) image of whole numbers, from the reference into another frame."""
    grid = series.grid
    box = grid.box_around(move_points(motion, grid.to_world(np.argwhere(values)), [frame])[0], grid.spacing.min())
    back = invert_points(motion, grid.crop(box).points(), frame, within_mm=grid.spacing.min() / 20)[0]
    moved = np.zeros_like(values)
    present = np.unique(values)
    shares = [resample(values == value, grid, torch.from_numpy(back)) for value in present]  # slices are thick
    moved[box] = present[np.argmax(shares, axis=0)].reshape(moved[box].shape)
    return moved
