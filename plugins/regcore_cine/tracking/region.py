"""The part of a series that is tracked: a box round the heart, with slices first and intensities on one scale."""

from __future__ import annotations

import itertools

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Grid, Series, resample
from regcore_standard.numerics.separable import centred, filtered, gaussian_matrix

_MOTION_BLUR_MM = 6.0
_HEART_RADIUS_MM = 60.0
_MOVING_SHARE = 0.3
_STEEPEST_GAIN_PER_MM = 0.015
_GUESSED_WALL = 0.05  # how far dark tissue counts as wall when no labels say so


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
    cavity: Tensor

    @property
    def positions(self) -> list[Tensor]:
        return _positions(self.grid, self.images.device)

    def ends(self) -> tuple[float, float]:
        """Where the heart's base and its narrower end, the apex, lie across the slices, out to their faces."""
        areas, across, half = self.heart.sum(dim=(1, 2)), self.positions[0], float(self.grid.spacing[0]) / 2
        first, last = across[areas > 0][[0, -1]].tolist()
        base_first = areas @ across < areas.sum() * (first + last) / 2
        return (first - half, last + half) if base_first else (last + half, first - half)

    def blurred(self, values: Tensor, sigma_mm: float, across_mm: float | None = None) -> Tensor:
        """(..., Z, X, Y) values under a Gaussian, which may have another width across the slices."""
        sigmas = (sigma_mm if across_mm is None else max(across_mm, 1e-3), sigma_mm, sigma_mm)
        pairs = zip(self.positions, sigmas, strict=True)
        return filtered(values, [gaussian_matrix(at, at, sigma) for at, sigma in pairs])

    def near(self, mask: Tensor, reach_mm: float) -> Tensor:
        """1 in a mask, falling to about 0 at twice `reach_mm` from it."""
        return (2.5 * self.blurred(mask, reach_mm)).clamp(max=1).maximum(mask)


def find_region(series: Series, margin_mm: float, device: torch.device) -> Region:
    """Round the labelled ventricle; else round all labels; else round what moves."""
    wall, cavity = series.mask("wall"), series.mask("cavity")
    if wall is not None and wall.any():
        masks = [wall | (_enclosed(wall, series.grid) if cavity is None or not cavity.any() else cavity), wall]
    else:
        labelled = series.mask()
        masks = [labelled if labelled is not None and labelled.any() else _moving_heart(series)]
    grid = _upright(series.grid, series.grid.to_world(np.argwhere(masks[0])), margin_mm)
    frames = _on_grid(series.frames, series.grid, grid).to(device)
    heart, *known_wall = _on_grid(tuple(masks), series.grid, grid).to(device)
    muscle = known_wall[0] if known_wall else None
    if muscle is not None and grid.ndim == 3:
        frames = frames - frames.min()
        frames /= _coil_gain(frames[series.reference], grid, muscle > 0.5, heart - muscle > 0.5)
    dark, bright = _muscle_and_blood(frames[series.reference], heart, muscle)
    images = (frames - dark) / (bright - dark)
    if muscle is None:
        blood = heart * (images[series.reference] > 0.5)
        muscle = _GUESSED_WALL * (heart - blood)
    else:
        blood = heart - muscle
    return Region(grid=grid, images=images, reference=series.reference, heart=heart, wall=muscle, cavity=blood)


def _coil_gain(image: Tensor, grid: Grid, wall: Tensor, cavity: Tensor) -> Tensor:
    """(X, Y): the exponential ramp within the slices that best explains the brightness of muscle and of blood."""
    if not (wall.any() and cavity.any()):
        return torch.ones_like(image[0])
    blood = cavity & (image > _quantile(image[cavity], 0.5))
    places = torch.cartesian_prod(*_positions(grid, image.device)).reshape(*image.shape, 3)
    logs = image.clamp(min=0.01 * _quantile(image[cavity], 0.7) + 1e-30).log()
    offsets = torch.cat([places[tissue] - places[tissue].mean(dim=0) for tissue in (wall, blood)])
    contrasts = torch.cat([logs[tissue] - logs[tissue].mean() for tissue in (wall, blood)])
    slopes = torch.linalg.solve(offsets.T @ offsets + torch.eye(3).to(image), offsets.T @ contrasts)
    return torch.exp(places[0, ..., 1:] @ slopes[1:].clamp(-_STEEPEST_GAIN_PER_MM, _STEEPEST_GAIN_PER_MM))


def _muscle_and_blood(image: Tensor, heart: Tensor, wall: Tensor | None) -> tuple[float, float]:
    """Their usual intensities, which always differ."""
    inside = image[heart >= heart.max() / 2]
    dark, bright = _quantile(inside, 0.2), _quantile(inside, 0.85)
    if wall is not None and (wall > 0.5).any() and (heart - wall > 0.5).any():
        muscle, blood = _quantile(image[wall > 0.5], 0.5), _quantile(image[heart - wall > 0.5], 0.7)
        if abs(blood - muscle) > (bright - dark) / 3:
            return muscle, blood
    return dark, bright if bright > dark else dark + (float(image.max() - image.min()) or 1.0)


def _quantile(values: Tensor, share: float) -> float:
    return float(values.kthvalue(1 + int(share * (len(values) - 1))).values)


def _enclosed(wall: Array, grid: Grid) -> Array:
    """The voxels that have wall on both sides, along either axis of their slice."""
    inside = np.zeros_like(wall)
    for axis in _slices_first(grid)[1:]:
        before = np.logical_or.accumulate(wall, axis)
        inside |= before & np.flip(np.logical_or.accumulate(np.flip(wall, axis), axis), axis)
    return inside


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
