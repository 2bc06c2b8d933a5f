"""Reading images at world points, and moving whole images through a transform."""

from __future__ import annotations

import math
from typing import Literal

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from regcore.data.grid import Array, Grid
from regcore.data.series import Series
from regcore.errors import RegcoreError
from regcore.transforms.transform import Transform

Interpolation = Literal["nearest", "linear", "cubic"]

VOXELS_PER_BATCH = 2**22


def sample(images: Tensor, grid: Grid, points: Tensor) -> Tensor:
    """Differentiable linear interpolation of (F, X, Y, Z) images at (F, ..., 3) points, clamped at the border."""
    axes = list(reversed(grid.axes))  # grid_sample takes the last axis first
    to_unit = 2 * grid.inverse[axes] / (np.array(grid.shape)[axes, None] - 1)
    unit = points @ points.new_tensor(to_unit[:, :3].T) + points.new_tensor(to_unit[:, 3] - 1)
    values = grid_sample(
        images.reshape(len(images), 1, *(grid.shape[axis] for axis in grid.axes)),
        unit.reshape(len(images), *[1] * (grid.ndim - 1), -1, grid.ndim),
        padding_mode="border",
        align_corners=True,
    )
    return values.reshape(points.shape[:-1])


def resample(image: Array, grid: Grid, points: Tensor, interpolation: Interpolation = "linear") -> Array:
    """An (X, Y, Z) image at (..., 3) points. Outside it reads 0, or its minimum if that is lower, as in CT."""
    if not torch.isfinite(points.sum()):
        raise RegcoreError("the registration diverged: it moves points to infinity")
    indices = points @ points.new_tensor(grid.inverse[:3, :3].T) + points.new_tensor(grid.inverse[:3, 3])
    half = points.new_tensor(grid.shape) / 2
    inside = ((indices + (0.5 - half)).abs_() / half).amax(dim=-1).le(1).cpu().numpy()
    if interpolation == "nearest":
        nearest = (indices + 0.5).floor().long().cpu().numpy().clip(0, np.array(grid.shape) - 1)
        return np.where(inside, image[tuple(np.moveaxis(nearest, -1, 0))], np.zeros((), image.dtype))
    if interpolation == "linear":
        voxels = torch.from_numpy(np.array(image, dtype=np.float32)).to(points.device)
        values = sample(voxels[None], grid, points[None])[0].cpu().numpy()
    else:
        from scipy.ndimage import map_coordinates

        where = np.moveaxis(indices.cpu().numpy()[..., list(grid.axes)], -1, 0)
        values = map_coordinates(image.squeeze(), where, output=np.float32, order=3, mode="nearest")
    return values if inside.all() else np.where(inside, values, np.float32(min(0, image.min())))


@torch.no_grad()
def warp(series: Series, transform: Transform, interpolation: Interpolation = "linear") -> Array:
    """(F, X, Y, Z): every frame on the reference grid, in one interpolation."""
    grid = series.grid
    device = next(transform.buffers(), torch.empty(0)).device
    registered = np.empty((len(series), *grid.shape[::-1]), np.float32).transpose(0, 3, 2, 1)  # NIfTI's order
    box = transform.support(grid) if series.shares_grid else Transform.support(transform, grid)
    region = grid.crop(box)
    frames_per_batch = max(1, VOXELS_PER_BATCH // math.prod(region.shape))
    for batch in torch.arange(len(series), device=device).split(frames_per_batch):
        for frame, points in zip(batch.tolist(), transform.map_grid(region, batch), strict=True):
            if frame == series.reference or region.shape != grid.shape:
                registered[frame] = series.frames[frame]
            if frame != series.reference:
                registered[frame][box] = resample(series.frames[frame], series.grids[frame], points, interpolation)
    return registered


def warped(series: Series, transform: Transform | None) -> Series:
    """The series as earlier stages left it, on one grid: for solvers that cannot start from a transform."""
    if transform is None:
        return series
    return attrs.evolve(series, frames=warp(series, transform), grids=(series.grid,) * len(series))
