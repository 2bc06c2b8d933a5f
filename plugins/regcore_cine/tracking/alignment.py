"""Breath-hold shifts in a stack that has no long-axis views to show them."""

from __future__ import annotations

import numpy as np

from regcore import Array, InputError, Series
from regcore_heart.size import heart_scale
from regcore_heart.wall import wall_of
from regcore_standard.numerics.boxes import bounding_box

_FEWEST_RINGS = 3


def shifts_off_axis(stack: Series) -> Array | None:
    """(Z, 3) RAS millimetres that bring the wall's rings onto one line. None unless there are several."""
    grid = stack.grid
    try:
        wall = wall_of(stack)
    except InputError:
        return None
    if len(wall.centres) < _FEWEST_RINGS:
        return None
    if abs(wall.axis @ grid.normal) < 1 - 1e-6:  # its rings are not the slices'
        return np.zeros((grid.shape[grid.slice_axis], 3))
    slices = grid.to_index(wall.centres)[:, grid.slice_axis]
    off_line = wall.centres - np.vander(slices, 2) @ np.polyfit(slices, wall.centres, 1)
    nearest = np.abs(np.arange(grid.shape[grid.slice_axis])[:, None] - slices).argmin(axis=1)
    return np.asarray(-off_line[nearest])


def near_heart(stack: Series, margin_mm: float, steps: Array) -> Series:
    """The part of every slice that a fit with this margin reads after (Z, 3) steps, so that no more is copied."""
    grid, heart, wall = stack.grid, stack.mask(), stack.mask("wall")
    if heart is None or wall is None or not wall.any():
        return stack
    if stack.segmentation is not None:
        heart = heart | (stack.segmentation.values[stack.reference] > 0)
    margins = margin_mm * heart_scale(wall, grid) / grid.spacing + 2 * np.abs(steps).max() + 2
    margins[grid.slice_axis] = grid.shape[grid.slice_axis]
    return stack.crop(bounding_box(heart, margins))
