"""The part of a series that is tracked: a box round the heart, with slices first and intensities on one scale."""

from __future__ import annotations

import itertools

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Grid, Series, resample
from regcore_cine.tracking.separable import centred, filtered, gaussian_matrix

_MOTION_BLUR_MM = 6.0
_HEART_RADIUS_MM = 60.0
_MOVING_SHARE = 0.35


@attrs.frozen(eq=False, kw_only=True)
class Region:
    """Masks are (Z, X, Y) shares from 0 to 1."""

    grid: Grid
    """Orthogonal, with the slice axis first."""
    images: Tensor
    """(F, Z, X, Y), with muscle near 0 and blood near 1."""
    reference: int
    heart: Tensor
    wall: Tensor

    @property
    def positions(self) -> list[Tensor]:
        return _positions(self.grid, self.images.device)

    def blurred(self, values: Tensor, sigma_mm: float) -> Tensor:
        return filtered(values, [gaussian_matrix(at, at, sigma_mm) for at in self.positions])


def find_region(series: Series, margin_mm: float, device: torch.device) -> Region:
    wall, cavity = series.mask("wall"), series.mask("cavity")
    heart = series.mask() if wall is None else wall if cavity is None else wall | cavity
    if heart is None or not heart.any():
        heart, wall = _moving_heart(series), None
    grid = _upright(series.grid, series.grid.to_world(np.argwhere(heart)), margin_mm)
    frames = _on_grid(series.frames, series.grid, grid).to(device)
    masks = _on_grid((heart, heart & False if wall is None else wall), series.grid, grid).to(device)
    images = _normalised(frames, series.reference, masks[0] > 0.5)
    return Region(grid=grid, images=images, reference=series.reference, heart=masks[0], wall=masks[1])


def _positions(grid: Grid, device: torch.device) -> list[Tensor]:
    return [centred(size, float(gap), device) for size, gap in zip(grid.shape, grid.spacing, strict=True)]


def _slices_first(grid: Grid) -> list[int]:
    return sorted(range(3), key=lambda axis: axis != grid.slice_axis)


def _upright(grid: Grid, points: Array, margin_mm: float) -> Grid:
    """A box round points, with the slices first. Its voxels are the grid's own, unless that is sheared."""
    box = grid.crop(grid.box_around(points, margin_mm))
    order = _slices_first(grid)
    q, r = np.linalg.qr(box.affine[:3, order[::-1]])
    affine, shape = np.eye(4), np.array(box.shape)[order]
    affine[:3, :3] = (q * np.diag(r))[:, ::-1]
    affine[:3, 3] = box.centre - affine[:3, :3] @ (shape - 1) / 2
    return Grid(shape, affine)


def _on_grid(images: tuple[Array, ...], source: Grid, target: Grid) -> Tensor:
    corners = np.array(list(itertools.product(*((0, size - 1) for size in target.shape))))
    indices = source.to_index(target.to_world(corners))
    if np.abs(indices - np.rint(indices)).max() < 0.01:
        box = tuple(
            slice(round(low), round(high) + 1) for low, high in zip(indices.min(0), indices.max(0), strict=True)
        )
        parts = [image[box].transpose(_slices_first(source)) for image in images]
        if parts[0].shape == target.shape:
            return torch.from_numpy(np.array(parts, dtype=np.float32, order="C"))
    points = torch.tensor(target.points(), dtype=torch.float32)
    return torch.from_numpy(np.stack([resample(image, source, points) for image in images]))


def _normalised(frames: Tensor, reference: int, heart: Tensor) -> Tensor:
    dark, bright = np.quantile(frames[reference][heart].cpu().numpy(), (0.2, 0.85))
    return ((frames - dark) / max(bright - dark, 1e-30)).clamp(-0.5, 1.0)


def _moving_heart(series: Series) -> Array:
    """The voxels that change most over the frames, within a heart's reach of where such change is densest."""
    grid, reference = series.grid, series.frames[series.reference]
    change = torch.from_numpy(sum((np.abs(frame - reference) for frame in series.frames), np.zeros_like(reference)))
    positions = _positions(grid, change.device)
    near, wide = (
        filtered(change, [gaussian_matrix(at, at, sigma) for at in positions])
        for sigma in (_MOTION_BLUR_MM, _HEART_RADIUS_MM / 2)
    )
    places = torch.cartesian_prod(*positions)
    reached = ((places - places[wide.argmax()]).norm(dim=1) < _HEART_RADIUS_MM).reshape(grid.shape)
    return np.asarray(reached & (near >= _MOVING_SHARE * near[reached].max()))
