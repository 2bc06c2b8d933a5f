"""Awkward grids, on which a wrong convention shows."""

import numpy as np
from scipy.spatial.transform import Rotation

from regcore import Grid


def oblique_grid(shape=(20, 24, 8), spacing=(1.5, 1.25, 4.0), left_handed=False):
    affine = np.eye(4)
    turn = Rotation.from_euler("xyz", (25, -40, 70), degrees=True).as_matrix()
    affine[:3, :3] = turn * spacing * (-1 if left_handed else 1, 1, 1)
    affine[:3, 3] = (-31, 12, 47)
    return Grid(shape, affine)


def restored(array, grid, order, flips):
    """The same image in the world, stored with its spatial axes permuted and then flipped."""
    affine = grid.affine[:, [*order, 3]]
    array = np.transpose(array, [*order, *range(3, array.ndim)])
    for axis in flips:
        affine[:, 3] += affine[:, axis] * (array.shape[axis] - 1)
        affine[:, axis] *= -1
        array = np.flip(array, axis)
    return np.ascontiguousarray(array), Grid(array.shape[:3], affine)
