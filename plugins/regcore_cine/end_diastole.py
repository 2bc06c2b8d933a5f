"""End-diastole, which motion is tracked from and strain is measured from, whichever frame is the reference."""

from __future__ import annotations

import attrs
import numpy as np
import torch

from regcore import Array, InputError, Labels, Series, Transform, invert_points, move_points, resample
from regcore_heart.wall import wall_of
from regcore_heart.wall.geometry import area_vectors

NEARLY_FULL = 0.05
"""The share of its largest size by which an end-diastolic cavity may fall short."""

_CLEARLY_EMPTIER = 0.15  # likewise for a tracked cavity, whose size is less sure


def end_diastole(series: Series) -> int:
    """By each frame's labels; the reference if some frame has none."""
    cavities = [series.mask("cavity", frame) for frame in range(len(series))]
    if any(cavity is None for cavity in cavities):
        return series.reference
    within = tuple(series.grid.slices_first[1:])
    areas = np.array([np.count_nonzero(cavity, axis=within) for cavity in cavities if cavity is not None])
    sizes = areas[:, np.where(areas.all(axis=0).any(), areas.all(axis=0), True)].sum(
        axis=1
    )  # no slice that comes and goes
    return fullest(series, np.arange(len(series)), sizes, NEARLY_FULL * sizes.max())


def fullest(series: Series, frames: Array, sizes: Array, slack: float) -> int:
    """Which of some frames has the largest of the (F,) sizes, give or take `slack`.

    A frame that the user has picked out by drawing it is preferred, and then the first, which follows the R wave.
    """
    labels = series.labels
    drawn = [] if labels is None or labels.automatic else [series.reference, *labels.other_frames]
    full = frames[sizes[frames] >= sizes[frames].max() - slack]
    preferred = [frame for frame in (*(drawn if len(drawn) < len(series) else ()), 0) if frame in full]
    return preferred[0] if preferred else int(frames[sizes[frames].argmax()])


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
    """A series that is labelled in systole alone, with its fullest frame as the reference and the labels moved there."""
    if series.labels is None or series.segmentation is not None or series.labels.other_frames:
        return None
    try:
        wall = wall_of(series)
    except InputError:
        return None
    outlines = move_points(motion.cpu(), wall.outline[0], range(len(series))).reshape(-1, *wall.outline.shape[1:])
    sizes = np.abs(area_vectors(outlines) @ wall.normal).sum(axis=1)
    if sizes[series.reference] > (1 - _CLEARLY_EMPTIER) * sizes.max():
        return None
    frame = int(sizes.argmax())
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
