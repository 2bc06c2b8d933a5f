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
_DILATION_MM = 25.0  # the most that an adult's wall moves out from end-systole


def end_diastole(series: Series) -> int:
    """By each frame's labels; the reference if some frame has none.

    A frame that the user has drawn is preferred, and then the first, which follows the R wave.
    """
    cavities = [series.mask("cavity", frame) for frame in range(len(series))]
    if series.labels is None or any(cavity is None for cavity in cavities):
        return series.reference
    sizes = np.array([np.count_nonzero(cavity) for cavity in cavities if cavity is not None])
    drawn = [] if series.labels.automatic else [series.reference, *series.labels.other_frames]
    preferred = [*(drawn if len(drawn) < len(series) else ()), 0]
    return next((frame for frame in preferred if sizes[frame] >= (1 - NEARLY_FULL) * sizes.max()), int(sizes.argmax()))


def from_end_diastole(series: Series) -> Series:
    """The series with end-diastole as its reference, and that frame's labels."""
    return with_labels_of(series, end_diastole(series))


def with_labels_of(series: Series, frame: int, values: Array | None = None) -> Series:
    """The series with another reference. Its labels are `values`, else the user's, else the segmenter's."""
    labels, found = series.labels, series.segmentation
    if frame == series.reference or labels is None:
        return series
    others = {} if labels.automatic else {series.reference: labels.values, **labels.other_frames}
    own = others.pop(frame, values)
    if own is None:
        assert found is not None
        own = np.zeros_like(labels.values)
        for name, value in labels.names.items():
            own[found.values[frame] == found.names.get(name)] = value
    return attrs.evolve(series, reference=frame, labels=Labels(own, labels.names, None, others, labels.automatic))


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
    return with_labels_of(series, frame, carried(series.labels.values, series, motion, frame, _DILATION_MM * wall.scale))


def carried(values: Array, series: Series, motion: Transform, frame: int, reach_mm: float) -> Array:
    """An (X, Y, Z) image of whole numbers, from the reference into a frame that they move up to `reach_mm` in."""
    grid = series.grid
    box = grid.box_around(grid.to_world(np.argwhere(values)), reach_mm)
    back = torch.from_numpy(invert_points(motion, grid.crop(box).points(), frame, within_mm=0.05 * grid.spacing.min())[0])
    moved = np.zeros_like(values)
    moved[box] = resample(values, grid, back, "nearest").reshape(moved[box].shape)
    return moved
