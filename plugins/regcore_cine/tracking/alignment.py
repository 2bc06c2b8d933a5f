"""Breath-hold shifts in a stack that has no long-axis views to show them."""

from __future__ import annotations

import numpy as np

from regcore import Array, InputError, Series
from regcore_heart.wall import wall_of

_FEWEST_RINGS = 3


def shifts_off_axis(stack: Series) -> Array | None:
    """(Z, 3) RAS millimetres that bring the wall's rings onto one line. None unless the slices show such rings."""
    grid = stack.grid
    try:
        wall = wall_of(stack)
    except InputError:
        return None
    if len(wall.centres) < _FEWEST_RINGS or abs(wall.axis @ grid.normal) < 1 - 1e-6:
        return None
    slices = grid.to_index(wall.centres)[:, grid.slice_axis]
    off_line = wall.centres - np.vander(slices, 2) @ np.polyfit(slices, wall.centres, 1)
    nearest = np.abs(np.arange(grid.shape[grid.slice_axis])[:, None] - slices).argmin(axis=1)
    return np.asarray(-off_line[nearest])
