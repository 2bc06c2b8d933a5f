"""Outlines that a reader has drawn in one slice, as labels. Slices are (X, Y), and numbered as in `STRUCTURES`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np
from scipy import ndimage
from skimage.measure import grid_points_in_poly

from regcore import Array, InputError, Labels
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, STRUCTURES, WALL

ENDOCARDIUM, EPICARDIUM, RIGHT = "endocardium", "epicardium", "right ventricle"


def enclosed(lines: Sequence[Array], shape: tuple[int, ...]) -> Array:
    """The voxels whose centres lie within an odd number of the lines."""
    return np.asarray(sum((grid_points_in_poly(shape, line) for line in lines), np.zeros(shape, int)) % 2 == 1)


def with_loops(values: Array, loops: Mapping[str, Sequence[Array]]) -> Array:
    """The slice with new closed outlines. One that crosses an old one pushes it ahead, so that a wall remains."""
    new = {name: enclosed(lines, values.shape) for name, lines in loops.items()}
    if empty := [name for name, mask in new.items() if not mask.any()]:
        raise InputError(f"the {empty[0]} encloses no voxel")
    cavity, ventricle = new.get(ENDOCARDIUM, values == CAVITY), new.get(EPICARDIUM, values >= WALL)
    if ENDOCARDIUM in new and EPICARDIUM in new and (ventricle & ~cavity).sum() <= (cavity & ~ventricle).sum():
        raise InputError("the epicardium must go round the endocardium")
    if ENDOCARDIUM in new:
        ventricle = ventricle | _widened(cavity & (values != CAVITY))
    else:
        cavity = cavity & ~_widened((values >= WALL) & ~ventricle)
    right = new.get(RIGHT, values == RIGHT_VENTRICLE)
    return np.select([cavity, ventricle, right], [CAVITY, WALL, RIGHT_VENTRICLE])


def with_open_wall(values: Array, lines: Mapping[str, Sequence[Array]]) -> Array:
    """A long-axis slice with a new wall, between two lines from one side of the valve round the apex to the other."""
    if not (lines.get(ENDOCARDIUM) and lines.get(EPICARDIUM)):
        raise InputError("a long-axis wall needs both its endocardium and its epicardium")
    inner, outer = (np.concatenate(lines[name]) for name in (ENDOCARDIUM, EPICARDIUM))
    along, against = (np.linalg.norm(inner[[0, -1]] - outer[ends], axis=1).sum() for ends in ([0, -1], [-1, 0]))
    cavity = enclosed([inner], values.shape)
    wall = enclosed([np.r_[inner, outer[::-1] if along < against else outer]], values.shape)
    if (wall & cavity).sum() >= wall.sum() / 2:
        raise InputError("the epicardium must go round the endocardium")
    return np.select([cavity, wall, values == RIGHT_VENTRICLE], [CAVITY, WALL, RIGHT_VENTRICLE])


def _widened(mask: Array) -> Array:
    return np.asarray(ndimage.binary_dilation(mask, np.ones((3, 3), bool)))


def numbers_of(labels: Labels | None) -> Array:
    """The labels' value for each of ours, from 0. A structure that they lack gets a value that is free."""
    if labels is None:
        return np.arange(1 + len(STRUCTURES))
    numbers, taken = [0], {*labels.names.values(), *np.unique(labels.values).tolist()}
    for name, usual in STRUCTURES.items():
        numbers.append(labels.names.get(name) or next(n for n in count(usual) if n not in {*taken, *numbers}))
    return np.array(numbers)


def in_our_numbers(values: Array, numbers: Array) -> Array:
    return np.select([values == number for number in numbers], range(len(numbers)))


def names_of(numbers: Array) -> dict[str, int]:
    return {name: int(numbers[value]) for name, value in STRUCTURES.items()}
