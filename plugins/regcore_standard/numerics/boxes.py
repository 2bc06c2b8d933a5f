"""Cropping to what is labelled."""

from __future__ import annotations

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regcore import Array, Box, Series


def bounding_box(mask: Array, margin_voxels: ArrayLike = 0) -> Box:
    """The box round the non-zero voxels of an array, cut to the array. All of it, if there are none.

    Args:
        mask: Of any dimension.
        margin_voxels: One number or one for each axis, such as `margin_mm / grid.spacing`. It is rounded up.

    Examples:
        >>> bounding_box(np.array([0, 0, 1, 1, 0, 0]), 1)
        (slice(1, 5, None),)
    """
    box = []
    for axis, margin in enumerate(np.broadcast_to(np.ceil(margin_voxels), mask.ndim)):
        filled, size = np.flatnonzero(mask.any(axis=tuple(set(range(mask.ndim)) - {axis}))), mask.shape[axis]
        first, last = (filled[0], filled[-1]) if len(filled) else (0, size - 1)
        box.append(slice(int(max(0, first - margin)), int(min(size, last + margin + 1))))
    return tuple(box)


def cropped_to_labels(series: Series, margin_mm: float | None) -> Series:
    """The series cut to the box round its labels, or whole if there are none or the margin is None.

    Frames on other grids than the reference's stay whole.
    """
    mask, grid = series.mask(), series.grid
    if margin_mm is None or mask is None:
        return series
    # A voxel's margin at the least, so that labels in one slice do not turn a volume into a plane.
    box = bounding_box(mask, max(margin_mm, grid.spacing[list(grid.axes)].max()) / grid.spacing)
    if series.shares_grid:
        return series.crop(box)
    alone = Series.on_grid([series.frames[series.reference]], grid, labels=series.labels).crop(box)
    frames, grids = list(series.frames), list(series.grids)
    frames[series.reference], grids[series.reference] = alone.frames[0], alone.grid
    return attrs.evolve(series, frames=frames, grids=tuple(grids), labels=alone.labels, segmentation=None)
