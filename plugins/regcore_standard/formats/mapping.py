"""Where all of a grid's voxels go, in either direction."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from regcore import Array, Grid, Transform, invert_points, move_points
from regcore_standard.numerics.sampling import interpolate

INVERTED_WITHIN_MM = 0.01

_CORRECTIONS = 4  # what is left then needs Newton's method
_FIXED_POINT_STEPS = 12
_DAMPING = 0.85  # converges up to a stretch of 2 / 0.85


@torch.no_grad()
def positions_in_frame(transform: Transform, grid: Grid, frame: int) -> Array:
    """(X, Y, Z, 3): where the reference frame's voxel centres lie in a frame."""
    points, box = grid.points(), transform.support(grid)
    if points[box].size:
        points[box] = transform.map_grid(grid.crop(box), torch.tensor([frame]))[0].numpy()
    return points


@torch.no_grad()
def positions_in_reference(transform: Transform, grid: Grid, frame: int) -> tuple[Array, int]:
    """(X, Y, Z, 3): where a frame's voxel centres lie in the reference; and how many could only be approximated.

    A transform is far quicker to evaluate on a grid than at scattered points. So its samples on a grid give a rough
    inverse G, and x ← x + G(y) − G(φ(x)) corrects the points x that still miss their target y.
    """
    points, box = grid.points(), transform.support(grid)
    if points[box].size == 0:
        return points, 0
    region, frames = grid.crop(box), torch.tensor([frame])
    targets = torch.from_numpy(points[box].reshape(-1, 3)).float()
    found, unsolved = targets.clone(), torch.arange(len(targets))
    if region.ndim > 1:
        found = _rough_inverse(transform, region, targets, frames)
        back = (found - targets).view(*region.shape, 3)
        for _ in range(_CORRECTIONS):
            moved = torch.from_numpy(move_points(transform, found[unsolved].numpy(), [frame])[0])
            missing = ~((moved - targets[unsolved]).norm(dim=1) <= INVERTED_WITHIN_MM)
            unsolved, moved = unsolved[missing], moved[missing].nan_to_num()
            if len(unsolved) == 0:
                break
            found[unsolved] += targets[unsolved] + back.view(-1, 3)[unsolved] - moved - _at(back, region, moved)
    misses = np.zeros(0)
    if len(unsolved):
        solved, misses = invert_points(transform, targets[unsolved].numpy(), frame)
        found[unsolved] = torch.from_numpy(solved)
    points[box] = found.view(*region.shape, 3).numpy()
    return points, int(np.count_nonzero(~(misses <= INVERTED_WITHIN_MM)))


def _rough_inverse(transform: Transform, grid: Grid, targets: Tensor, frames: Tensor) -> Tensor:
    """(N, 3) for the grid's own voxel centres y, by the fixed point x = y − u(x) of the interpolated displacement u."""
    shifts = transform.map_grid(grid, frames)[0] - targets.view(*grid.shape, 3)
    found = targets - shifts.reshape(-1, 3)
    moving = torch.arange(len(targets))
    for _ in range(_FIXED_POINT_STEPS):
        current = found[moving]
        step = targets[moving] - current - _at(shifts, grid, current)
        found[moving] = current + _DAMPING * step
        moving = moving[step.norm(dim=1) > INVERTED_WITHIN_MM]
        if len(moving) == 0:
            break
    return found


def _at(vectors: Tensor, grid: Grid, points: Tensor) -> Tensor:
    """(X, Y, Z, 3) vectors at (N, 3) world points."""
    to_index = points.new_tensor(grid.inverse[list(grid.axes)])
    indices = torch.addmm(to_index[:, 3:], to_index[:, :3], points.T)
    return interpolate(vectors.movedim(-1, 0).squeeze()[None], indices[:, None].unbind())[0].T


def inexact_notes(voxels: int) -> tuple[str, ...]:
    text = f"{voxels:,} voxels have no exact inverse, as where the transform folds, and take the closest one found."
    return (text,) if voxels else ()
