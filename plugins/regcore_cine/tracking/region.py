"""The part of a series that is tracked: a box round the heart, with slices first and intensities on one scale."""

from __future__ import annotations

import itertools
import math
from bisect import bisect
from collections.abc import Sequence

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Box, Domain, Grid, Series, Transform, resample, warped
from regcore_cine.tracking.shapes import shape_series
from regcore_cine.tracking.wall_terms import enclosed
from regcore_heart.size import heart_scale
from regcore_standard.numerics.boxes import bounding_box
from regcore_standard.numerics.separable import blurred, centred

_MOTION_BLUR_MM = 6.0
_HEART_RADIUS_MM = 60.0
_MOVING_SHARE = 0.3
_RIGHT_MARGIN = 0.5  # of the left ventricle's; only the right ventricle's outline is followed


@attrs.frozen(eq=False, kw_only=True)
class Region:
    """Masks are (Z, X, Y) shares from 0 to 1.

    Its lengths are those of the same heart at an adult's size: the world's millimetres over `scale`.
    """

    box: Box
    """Of the series' voxels."""
    grid: Grid
    """In the world. Orthogonal, with the slice axis first."""
    scale: float
    images: Tensor
    """(F, Z, X, Y), with muscle near 0 and blood near 1."""
    shapes: Tensor | None
    """(F, Z, X, Y): the segmentation as an image, where there is one."""
    reference: int
    wall: Tensor
    cavity: Tensor
    right_ventricle: Tensor
    beyond: int = 0
    """How many slices past each end of `grid` the motion has to reach."""

    @property
    def domain(self) -> Domain:
        """That of the motion. It has the grid's centre."""
        affine = self.grid.affine.copy()
        affine[:3, 3] -= self.beyond * affine[:3, 0]
        return Domain(Grid(np.add(self.grid.shape, (2 * self.beyond, 0, 0)), affine), len(self.images), self.reference)

    def reaching(self, points: Array) -> Region:
        """With a motion that reaches (N, 3) world points, such as a valve above the stack."""
        outside = np.abs(self.grid.to_index(points)[:, 0] - (self.grid.shape[0] - 1) / 2).max() - self.grid.shape[0] / 2
        return attrs.evolve(self, beyond=max(0, math.ceil(outside)))

    @property
    def left_ventricle(self) -> Tensor:
        return self.wall + self.cavity

    @property
    def heart(self) -> Tensor:
        return (self.left_ventricle + self.right_ventricle).clamp(max=1)

    @property
    def spacing(self) -> list[float]:
        return [float(gap) / self.scale for gap in self.grid.spacing]

    @property
    def positions(self) -> list[Tensor]:
        """Of the voxels on each axis, from the centre."""
        return [centred(size, gap, self.wall.device) for size, gap in zip(self.grid.shape, self.spacing, strict=True)]

    @property
    def wall_size(self) -> float:
        """In mm³, or mm² on a slice."""
        return max(float(self.wall.sum()), 1.0) * math.prod(self.spacing[-self.grid.ndim :])

    def ends(self) -> tuple[float, float]:
        """Where the base and the narrower end, the apex, lie across the slices, out to their faces."""
        areas, across, half = self.left_ventricle.sum(dim=(1, 2)), self.positions[0], self.spacing[0] / 2
        first, last = across[areas > 0][[0, -1]].tolist()
        base_first = areas @ across < areas.sum() * (first + last) / 2
        return (first - half, last + half) if base_first else (last + half, first - half)

    def blurred(self, values: Tensor, sigma_mm: float, *, across: bool = True) -> Tensor:
        """(..., Z, X, Y) values under a Gaussian, within the slices and if asked across them."""
        return blurred(values, [sigma_mm / gap for gap in self.spacing[0 if across else 1 :]])

    def near(self, mask: Tensor, reach_mm: float) -> Tensor:
        """1 in a mask, falling to about 0 at twice `reach_mm` from it."""
        return (2.5 * self.blurred(mask, reach_mm)).clamp(max=1).maximum(mask)


def find_region(series: Series, earlier: Transform | None, margin_mm: float, device: torch.device) -> Region:
    """Round the labelled ventricles; else round all labels; else round what moves."""
    unwarped, series = series, warped(series, earlier)
    wall, cavity, right = (series.mask(name) for name in ("wall", "cavity", "right_ventricle"))
    if wall is None or not wall.any():
        labelled, wall, scale = series.mask(), None, 1.0
        left = labelled if labelled is not None and labelled.any() else _moving_heart(series)
    else:
        left = wall | (enclosed(wall, series.grid) if cavity is None or not cavity.any() else cavity)
        scale = heart_scale(wall, series.grid)
    if right is None and series.segmentation:
        right = series.segmentation.values[series.reference] == series.segmentation.names.get("right_ventricle")
    right = np.zeros_like(left) if right is None else right & ~left
    box = _box(series, left, right, margin_mm * scale)
    grid = _upright(series.grid, box)
    frames = _on_grid(_without_blanks(series.frames, series), series.grid, grid).to(device)
    inside, right_ventricle, *known = _on_grid([left, right, *([] if wall is None else [wall])], series.grid, grid).to(
        device
    )
    muscle = known[0] if known else None
    dark, bright = _muscle_and_blood(frames[series.reference], inside, muscle)
    images = frames.sub_(dark).div_(bright - dark)
    if muscle is None:
        muscle = inside * (images[series.reference] <= 0.5)
    outlines, shapes = None, shape_series(unwarped, box if earlier is None else np.s_[:, :, :])
    if shapes is not None:
        outlines = _on_grid(_without_blanks(warped(shapes, earlier).frames, series), shapes.grid, grid).to(device)
    return Region(
        box=box,
        grid=grid,
        scale=scale,
        images=images,
        shapes=outlines,
        reference=series.reference,
        wall=muscle,
        cavity=inside - muscle,
        right_ventricle=right_ventricle,
    )


def _box(series: Series, left: Array, right: Array, margin_mm: float) -> Box:
    """Round both ventricles, less any slices at its ends that are blank."""
    grid = series.grid
    margin = np.maximum(margin_mm / grid.spacing, 1)
    boxes = [bounding_box(left, margin), *([bounding_box(right, _RIGHT_MARGIN * margin)] if right.any() else [])]
    shown = bounding_box(np.ptp(series.frames[series.reference], tuple(grid.slices_first[1:]), keepdims=True) > 0)
    box = [
        slice(min(part.start for part in parts), max(part.stop for part in parts)) for parts in zip(*boxes, strict=True)
    ]
    across, kept = box[grid.slice_axis], shown[grid.slice_axis]
    if min(across.stop, kept.stop) - max(across.start, kept.start) > 1:
        box[grid.slice_axis] = slice(max(across.start, kept.start), min(across.stop, kept.stop))
    return tuple(box)


def _without_blanks(frames: Sequence[Array], series: Series) -> list[Array]:
    """In place of each frame that is blank in the series, the mean of the nearest on both sides that are not."""
    shown = [index for index, frame in enumerate(series.frames) if frame.min() < frame.max()]
    filled = list(frames)
    for index in set(range(len(frames))) - set(shown) if shown else ():
        after = bisect(shown, index)
        filled[index] = (frames[shown[after - 1]] + frames[shown[after % len(shown)]]) / 2
    return filled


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


def _positions(grid: Grid, device: torch.device) -> list[Tensor]:
    return [centred(size, float(gap), device) for size, gap in zip(grid.shape, grid.spacing, strict=True)]


def _upright(grid: Grid, part: Box) -> Grid:
    """A box of a grid, with the slices first. Its voxels are the grid's own, unless that is sheared.

    The axes take their order and sense from the world, so that the sample points do not depend on a file's order.
    """
    box, (across, *within) = grid.crop(part), grid.slices_first
    directions = (box.affine[:3, :3] / box.spacing).round(4)
    senses = np.sign(directions[np.abs(directions).argmax(axis=0), range(3)])
    order = [across, *sorted(within, key=lambda axis: tuple(-np.abs(directions[:, axis])))]
    q, r = np.linalg.qr((box.affine[:3, :3] * senses)[:, order[::-1]])
    affine, shape = np.eye(4), np.array(box.shape)[order]
    affine[:3, :3] = (q * np.diag(r))[:, ::-1]
    affine[:3, 3] = box.centre - affine[:3, :3] @ (shape - 1) / 2
    return Grid(shape, affine)


def _on_grid(images: Sequence[Array], source: Grid, target: Grid) -> Tensor:
    corners = np.array(list(itertools.product(*((0, size - 1) for size in target.shape))))
    indices = source.to_index(target.to_world(corners))
    if np.abs(indices - np.rint(indices)).max() < 0.01 and indices.min() > -0.5:
        box = tuple(
            slice(round(low), round(high) + 1) for low, high in zip(indices.min(0), indices.max(0), strict=True)
        )
        steps = source.inverse[:3, :3] @ target.affine[:3, :3]
        order = np.abs(steps).argmax(axis=0)
        backwards = np.flatnonzero(steps[order, range(3)] < 0).tolist()
        parts = [np.flip(image[box].transpose(order), backwards) for image in images]
        if parts[0].shape == target.shape:
            return torch.from_numpy(np.array(parts, dtype=np.float32, order="C"))
    points = torch.tensor(target.points(), dtype=torch.float32)
    return torch.from_numpy(np.stack([resample(image, source, points) for image in images]))


def _moving_heart(series: Series) -> Array:
    """The voxels that change most over the frames, within a heart's reach of where such change is densest."""
    grid, reference = series.grid, series.frames[series.reference]
    change = torch.from_numpy(sum((np.abs(frame - reference) for frame in series.frames), np.zeros_like(reference)))
    positions = _positions(grid, change.device)
    near, wide = (blurred(change, (sigma / grid.spacing).tolist()) for sigma in (_MOTION_BLUR_MM, _HEART_RADIUS_MM / 2))
    places = torch.cartesian_prod(*positions)
    reached = ((places - places[wide.argmax()]).norm(dim=1) < _HEART_RADIUS_MM).reshape(grid.shape)
    return np.asarray(reached & (near >= _MOVING_SHARE * near[reached].max()))
