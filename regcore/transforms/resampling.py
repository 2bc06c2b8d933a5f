"""Reading images at world points, and moving whole images through a transform."""

import math
from itertools import product
from typing import Literal

import numpy as np
import torch
from scipy.ndimage import map_coordinates
from torch import Tensor
from torch.nn.functional import grid_sample

from regcore.data.grid import Array, Box, Grid
from regcore.data.series import Series
from regcore.errors import RegcoreError
from regcore.transforms.transform import Transform

Interpolation = Literal["nearest", "linear", "cubic"]

VOXELS_PER_BATCH = 2**20  # the allocator reuses arrays of this size, and asks the system anew for larger ones


def _affine_map(matrix: Array, points: Tensor) -> Tensor:
    """(D, N): a (D, 4) affine map of (..., 3) points. Arithmetic is several times as fast with the points last."""
    rows = points.new_tensor(matrix)
    return torch.addmm(rows[:, 3:], rows[:, :3], points.reshape(-1, 3).T)


def sample(images: Tensor, grid: Grid, points: Tensor) -> Tensor:
    """Differentiable linear interpolation of (F, X, Y, Z) images at (F, ..., 3) RAS points, clamped at the border."""
    indices = _affine_map(grid.inverse[:3], points)
    return _linear(images, grid, indices).reshape(points.shape[:-1])


def _linear(images: Tensor, grid: Grid, indices: Tensor) -> Tensor:
    """(F, X, Y, Z) images at (3, ...) voxel indices, of which each image has an equal part."""
    # grid_sample takes the last axis first.
    unit = torch.stack([indices[axis] * (2 / (grid.shape[axis] - 1)) - 1 for axis in reversed(grid.axes)])
    return grid_sample(
        images.reshape(len(images), 1, *(grid.shape[axis] for axis in grid.axes)),
        unit.view(grid.ndim, len(images), *[1] * (grid.ndim - 1), -1).movedim(0, -1),
        padding_mode="border",
        align_corners=True,
    )


def resample(image: Array, grid: Grid, points: Tensor, interpolation: Interpolation = "linear") -> Array:
    """An (X, Y, Z) image at (..., 3) RAS points. Outside it reads 0, or its minimum if that is lower, as in CT."""
    if not torch.isfinite(points.sum()):
        raise RegcoreError("the registration diverged: it moves points to infinity")
    indices = _affine_map(grid.inverse[:3], points)
    half = points.new_tensor(grid.shape)[:, None] / 2
    inside = (indices + (0.5 - half)).abs_().div_(half).amax(dim=0).le(1).view(points.shape[:-1]).cpu().numpy()
    indices = indices.view(3, *points.shape[:-1])
    if interpolation == "nearest":
        nearest = (indices + 0.5).floor().long().cpu().numpy()
        within = tuple(along.clip(0, size - 1) for along, size in zip(nearest, grid.shape, strict=True))
        return np.where(inside, image[within], np.zeros((), image.dtype))
    if interpolation == "linear":
        shareable = image.flags.writeable and min(image.strides) >= 0
        voxels = torch.from_numpy(image.astype(np.float32, copy=not shareable)).to(points.device)
        parts = len(points) if points.ndim > 3 else 1  # torch gives its threads whole images
        values = _linear(voxels.expand(parts, -1, -1, -1), grid, indices).view(inside.shape).cpu().numpy()
    else:
        where = indices.cpu().numpy()[list(grid.axes)]
        values = map_coordinates(image.squeeze(), where, output=np.float32, order=3, mode="nearest")
    return values if inside.all() else np.where(inside, values, np.float32(min(0, image.min())))


@torch.no_grad()
def warp(series: Series, transform: Transform, interpolation: Interpolation = "linear") -> Array:
    """(F, X, Y, Z) float32: every frame on the reference grid, as `frame(φ(x))`, in one interpolation."""
    grid = series.grid
    registered = np.empty((len(series), *grid.shape[::-1]), np.float32).transpose(0, 3, 2, 1)  # NIfTI's order
    if series.shares_grid:
        for box, part in transform.separate_boxes(grid):
            _warp_into(registered[:, *box], series.crop(box), part, part.support(grid.crop(box)), interpolation)
    else:
        _warp_into(registered, series, transform, grid.whole_box, interpolation)
    return registered


def _warp_into(registered: Array, series: Series, transform: Transform, box: Box, interpolation: Interpolation) -> None:
    """Outside the box, the frames are copied."""
    grid, device = series.grid, next(transform.buffers(), torch.empty(0)).device
    region = grid.crop(box)
    frames_per_batch = max(1, VOXELS_PER_BATCH // math.prod(region.shape))
    for frame in range(len(series)) if region.shape != grid.shape else [series.reference]:
        registered[frame] = series.frames[frame]
    moving = torch.tensor([frame for frame in range(len(series)) if frame != series.reference], device=device)
    # A cubic spline would be fitted to the whole frame again for each slab.
    whole = math.prod(region.shape) <= VOXELS_PER_BATCH or interpolation == "cubic"
    thickness = region.shape[2] if whole else max(1, VOXELS_PER_BATCH // math.prod(region.shape[:2]))
    for batch, start in product(moving.split(frames_per_batch), range(0, region.shape[2], thickness)):
        slab = np.s_[:, :, start : start + thickness]
        for frame, points in zip(batch.tolist(), transform.map_grid(region.crop(slab), batch), strict=True):
            values = resample(series.frames[frame], series.grids[frame], points.transpose(0, 2), interpolation)
            registered[frame][box][slab] = values.T  # read and written in the order of memory


def warped(series: Series, transform: Transform | None) -> Series:
    """The series as earlier stages left it, on one grid: for solvers that cannot start from a transform."""
    return series if transform is None else series.with_registered(warp(series, transform))
