"""Where all of a grid's voxels go, in either direction."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from regcore import Array, Box, Grid, Transform, invert_points
from regcore_standard.numerics.separable import filtered
from regcore_standard.numerics.splines import basis_matrix

INVERTED_WITHIN_MM = 0.01

_LEAST_THINNED_SIDE, _LEAST_THINNED_VOXELS = 8, 2**13  # below these, a coarser grid saves nothing


def moving_box(transform: Transform, grid: Grid) -> Box:
    """The voxels outside which nothing moves, in either direction: one at the least, so that they make a grid."""
    box = transform.support(grid)
    empty = any(len(range(size)[part]) == 0 for size, part in zip(grid.shape, box, strict=True))
    return (slice(0, 1),) * 3 if empty else box


@torch.no_grad()
def positions_in_frame(transform: Transform, grid: Grid, frame: int) -> Array:
    """(X, Y, Z, 3) float32: where the reference frame's voxel centres lie in a frame."""
    return transform.map_grid(grid, torch.tensor([frame]))[0].numpy()


def positions_in_reference(transform: Transform, grid: Grid, frame: int) -> tuple[Array, int]:
    """(X, Y, Z, 3) float32: where a frame's voxel centres lie in the reference; and how many are only approximate."""
    found, misses = _inverted(transform, grid, frame)
    (lost,) = np.nonzero(~(misses <= INVERTED_WITHIN_MM))
    if len(lost):  # beside a fold, the neighbours' inverses mislead
        again, still = invert_points(
            transform, grid.points(np.float32).reshape(-1, 3)[lost], frame, within_mm=INVERTED_WITHIN_MM
        )
        closer = ~(misses[lost] <= still)
        found[lost[closer]], misses[lost[closer]] = again[closer], still[closer]
    return found.reshape(*grid.shape, 3), int(np.count_nonzero(~(misses <= INVERTED_WITHIN_MM)))


def _inverted(transform: Transform, grid: Grid, frame: int) -> tuple[Array, Array]:
    """`invert_points` of the voxel centres, from a spline through the inverse on a grid that is half as fine.

    Most of those guesses need only be checked.
    """
    start = targets = grid.points(np.float32)
    finest_mm = grid.spacing[list(grid.axes)].min(initial=np.inf)
    thinned = (np.array(grid.shape) >= _LEAST_THINNED_SIDE) & (grid.spacing < 2 * finest_mm)
    if thinned.any() and targets.size // 3 >= _LEAST_THINNED_VOXELS:
        coarse = Grid(np.where(thinned, np.array(grid.shape) // 2 + 1, grid.shape), grid.affine * [*1 + thinned, 1])
        back = _inverted(transform, coarse, frame)[0].reshape(*coarse.shape, 3) - coarse.points(np.float32)
        matrices = [_refining(size, bool(halved)) for size, halved in zip(grid.shape, thinned, strict=True)]
        start = targets + filtered(torch.from_numpy(back).movedim(-1, 0), matrices).movedim(0, -1).numpy()
    return invert_points(transform, targets, frame, start=start, within_mm=INVERTED_WITHIN_MM)


@lru_cache(maxsize=32)
def _refining(size: int, halved: bool) -> Tensor:
    """The matrix that takes values at every other voxel of an axis to the cubic spline through them, at all."""
    if not halved:
        return torch.eye(size)
    nodes = size // 2 + 1
    between, at = (basis_matrix(places.double(), nodes) for places in (torch.arange(size) / 2, torch.arange(nodes)))
    matrix = (between @ at.inverse()).float()
    return matrix * (matrix.abs() > 1e-6)  # denormal numbers would slow every product


def inexact_notes(voxels: int) -> tuple[str, ...]:
    text = f"{voxels:,} voxels have no exact inverse, as where the transform folds, and take the closest one found."
    return (text,) if voxels else ()
