"""Where all of a grid's voxels go, in either direction."""

from __future__ import annotations

import numpy as np
import torch

from regcore import Array, Grid, Transform, invert_points

INVERTED_WITHIN_MM = 0.01


@torch.no_grad()
def positions_in_frame(transform: Transform, grid: Grid, frame: int) -> Array:
    """(X, Y, Z, 3): where the reference frame's voxel centres lie in a frame."""
    points, box = grid.points(), transform.support(grid)
    if points[box].size:
        points[box] = transform.map_grid(grid.crop(box), torch.tensor([frame]))[0].numpy()
    return points


def positions_in_reference(transform: Transform, grid: Grid, frame: int) -> tuple[Array, int]:
    """(X, Y, Z, 3): where a frame's voxel centres lie in the reference; and how many could only be approximated."""
    points, box = grid.points(), transform.support(grid)
    if points[box].size == 0:
        return points, 0
    found, misses = invert_points(transform, points[box], frame)
    points[box] = found.reshape(points[box].shape)
    return points, int(np.count_nonzero(~(misses <= INVERTED_WITHIN_MM)))


def inexact_notes(voxels: int) -> tuple[str, ...]:
    text = f"{voxels:,} voxels have no exact inverse, as where the transform folds, and take the closest one found."
    return (text,) if voxels else ()
