"""A series as a loss sees it: scaled to [0, 1], blurred to a resolution level, and read at world points."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from regcore import Array, Grid, InputError, Series
from regcore_standard.numerics.packed import interpolate_packed
from regcore_standard.numerics.separable import pyramid_level

Scaling = Literal["series", "frame"]

_OUTLIERS_PERCENT = 0.1
_VOXELS_FOR_RANGE = 2**18
_LEAST_SAMPLES = 16
_BATCHED_VOXELS = 2**17  # copying a frame this small costs less than a call of its own


def finest_mm(grid: Grid) -> float:
    return float(grid.spacing[list(grid.axes)].min())


def check_planes(series: Series) -> None:
    """Refuse frames that no motion within the reference's own dimensions can bring together."""
    for frame, grid in enumerate(series.grids):
        if grid.ndim != series.grid.ndim:
            raise InputError(f"frame {frame} is {grid.ndim}D and the reference is {series.grid.ndim}D; they must agree")
        if grid.ndim == 2 and not _same_plane(grid, series.grid):
            raise InputError(
                f"frame {frame} and the reference are slices in different planes, and a slice moves only within "
                "its own; give both the same position and orientation, or register volumes"
            )


def _same_plane(grid: Grid, reference: Grid) -> bool:
    """Whether the reference's corners all lie within the thickness of the other slice."""
    corners = np.argwhere(np.ones((2, 2, 2))) * (np.array(reference.shape) - 1)
    return bool(np.abs(grid.to_index(reference.to_world(corners))[:, grid.slice_axis]).max() <= 0.5)


def intensity_ranges(series: Series, scaling: Scaling) -> Array:
    """(F, 2): the intensities that become 0 and 1 in each frame, with the few most extreme left out."""
    if scaling == "frame":
        return np.array([_range([frame]) for frame in series.frames])
    return np.array([_range(series.frames)] * len(series))


def _range(frames: Sequence[Array]) -> tuple[float, float]:
    stride = max(1, round((sum(frame.size for frame in frames) / _VOXELS_FOR_RANGE) ** (1 / 3)))
    some = np.concatenate([frame[::stride, ::stride, ::stride].ravel() for frame in frames])
    low, high = np.percentile(some, (_OUTLIERS_PERCENT, 100 - _OUTLIERS_PERCENT))
    if low == high:  # a small object on a flat background
        low, high = min(frame.min() for frame in frames), max(frame.max() for frame in frames)
    return float(low), float(high if high > low else low + 1)


class PyramidLevel:
    """Every frame at `factor` times the reference's finest voxel size. A factor of 1 leaves them sharp.

    Of frames that share a grid, `only` names those that will be read beside the reference, to spare the others.
    """

    def __init__(
        self, series: Series, ranges: Array, factor: float, device: torch.device, only: Collection[int] | None = None
    ) -> None:
        self.voxel_mm = factor * finest_mm(series.grid)
        self._full_grids = series.grids

        def prepared(frame: int) -> tuple[Tensor, Grid]:
            (low, high), grid = ranges[frame].tolist(), series.grids[frame]
            image = torch.from_numpy(series.frames[frame].clip(low, high)).to(device)
            if factor > 1:
                image, grid = _shrunk(image, grid, self.voxel_mm)
            return image.sub_(low).div_(high - low).squeeze()[None], grid

        made = {frame: prepared(frame) for frame in {series.reference, *(range(len(series)) if only is None else only)}}
        each = [made.get(frame, made[series.reference]) for frame in range(len(series))]
        self._images, self._grids = [image for image, _ in each], [grid for _, grid in each]
        batched = series.shares_grid and self._images[0].numel() <= _BATCHED_VOXELS
        self._stack = torch.stack(self._images) if batched else None
        self._one_grid = series.shares_grid

    def read(self, frames: Tensor, points: Tensor) -> Tensor:
        """(F, N) intensities of the frames at (F, N, 3) points."""
        return self.read_patches(frames, points[..., None], points.new_ones(1, 1))[..., 0]

    def read_patches(self, frames: Tensor, matrices: Tensor, stencil: Tensor) -> Tensor:
        """(F, N, K) intensities at the points to which (F, N, 3, C) matrices take the rows of a (K, C) stencil."""
        if self._stack is not None and len(frames) > 1:
            return _read(self._stack[frames], self._grids[0], matrices, stencil)
        # PyTorch gives each image of a batch one thread, so the points are dealt out over views of the one image.
        shares = math.gcd(matrices.shape[1], torch.get_num_threads())
        parts = []
        for frame, own in zip(frames.tolist(), matrices, strict=True):
            views = self._images[frame].expand(shares, *self._images[frame].shape)
            parts.append(_read(views, self._grids[frame], own.unflatten(0, (shares, -1)), stencil).flatten(0, 1))
        return torch.stack(parts)

    def contains(self, frames: Tensor, points: Tensor) -> Tensor:
        """(F, N): whether (F, N, 3) points lie within the frames' voxels."""
        if self._one_grid:
            return lands_in(self._full_grids[0], points)
        pairs = zip(frames.tolist(), points, strict=True)
        return torch.stack([lands_in(self._full_grids[frame], own) for frame, own in pairs])


def _read(images: Tensor, grid: Grid, matrices: Tensor, stencil: Tensor) -> Tensor:
    """One wide product gives an axis's indices for all samples; a 3 × 3 one for each would cost more than the rest."""
    rows = matrices.reshape(-1, 3 * stencil.shape[1])
    indices = [
        torch.addmm(to_index[3], rows, (to_index[:3, None, None] * stencil.T).flatten(0, 1)).view(len(images), -1)
        for to_index in stencil.new_tensor(grid.inverse[list(grid.axes)])
    ]
    return interpolate_packed(images, indices).view(*matrices.shape[:2], -1)


def lands_in(grid: Grid, points: Tensor) -> Tensor:
    """Whether (..., 3) points lie within a grid's voxels. A slice has no thickness to leave."""
    axes = list(grid.axes)
    to_unit = points.new_tensor((grid.inverse[axes] + [0, 0, 0, 0.5]) * 2 / np.array(grid.shape)[axes, None])
    unit = torch.addmm(to_unit[:, 3:] - 1, to_unit[:, :3], points.reshape(-1, 3).T)
    return unit.abs_().amax(dim=0).view(points.shape[:-1]) <= 1


def _shrunk(image: Tensor, grid: Grid, voxel_mm: float) -> tuple[Tensor, Grid]:
    """Blurred by a Gaussian of half the new voxel, and thinned to no more than the blur allows."""
    strides = np.minimum(voxel_mm / 2 / grid.spacing + 1e-3, np.array(grid.shape) / _LEAST_SAMPLES).astype(int).clip(1)
    axes, image = list(grid.axes), image.squeeze()
    order = sorted(range(grid.ndim), key=image.stride, reverse=True)  # as in memory, which spares a copy
    spacing_mm, gaps_mm = (sizes[axes][order].tolist() for sizes in (grid.spacing, strides * grid.spacing))
    image = pyramid_level(image.permute(order), spacing_mm, [voxel_mm / 2] * grid.ndim, gaps_mm)
    image = image.permute(np.argsort(order).tolist())
    shape, affine = np.ones(3, int), grid.affine * [*strides, 1]
    shape[axes] = image.shape
    affine[:3, 3] = grid.centre - affine[:3, :3] @ (shape - 1) / 2
    return image.view(*shape), Grid(shape, affine)
