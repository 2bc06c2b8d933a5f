"""A series as ITK-based tools take it: 2D or 3D images in the reference frame's own millimetres."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs
import numpy as np
import torch

from regcore import Array, Grid, Series, Transform, resample, warped
from regcore_standard.numerics.boxes import bounding_box


@attrs.frozen(eq=False)
class LocalImage:
    """D-dimensional. Positions are millimetres from the reference grid's centre, along its `basis`."""

    voxels: Array
    origin: Array
    spacing: Array
    direction: Array
    """(D, D), with a column for each voxel axis."""


def prepared(series: Series, earlier: Transform | None, margin_mm: float | None) -> Series:
    """The series after earlier stages, cropped round its wall or else its labels, with an unsheared reference grid."""
    series = warped(series, earlier)
    mask = series.mask("wall") if series.mask("wall") is not None else series.mask()
    if margin_mm is not None and mask is not None and series.shares_grid:
        series = series.crop(bounding_box(mask, margin_mm / series.grid.spacing))
    grid, axes = series.grid, list(series.grid.axes)
    affine = grid.affine.copy()
    affine[:3, axes] = grid.basis.T * np.diag(grid.basis @ affine[:3, axes])
    affine[:3, 3] = grid.centre - affine[:3, :3] @ (np.array(grid.shape) - 1) / 2
    square = Grid(grid.shape, affine)
    if square.matches(grid):
        return series
    points = torch.tensor(square.points(), dtype=torch.float32)
    frames = [resample(frame, own, points) for frame, own in zip(series.frames, series.grids, strict=True)]
    return Series.on_grid(frames, square, reference=series.reference)


def local_image(series: Series, frame: int) -> LocalImage:
    grid, basis = series.grids[frame], series.grid.basis
    steps = basis @ grid.affine[:3, list(grid.axes)]
    spacing = np.linalg.norm(steps, axis=0)
    origin = basis @ (grid.affine[:3, 3] - series.grid.centre)
    return LocalImage(series.frames[frame].squeeze(), origin, spacing, steps / spacing)


def world_matrix(move: Callable[[list[float]], Sequence[float]], grid: Grid) -> Array:
    """The 4×4 matrix, in RAS mm, of an affine function of a grid's local points."""
    reach_mm = grid.extent.max()  # far apart, as a tool may answer in single precision
    origin, *tips = (np.array(move(at.tolist())) for at in reach_mm * np.eye(grid.ndim + 1, grid.ndim, -1))
    change = grid.basis.T @ (np.transpose(tips - origin) / reach_mm - np.eye(grid.ndim)) @ grid.basis
    matrix = np.eye(4)
    matrix[:3] += np.c_[change, origin @ grid.basis - change @ grid.centre]
    return matrix
