"""Breath-hold shifts. Where two planes cross they show one line of the body, so their profiles must agree there."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from regcore import Array, Series, sample
from regcore_cine.views.phases import nearest_frame
from regcore_cine.views.planes import LongAxis
from regcore_heart.wall.geometry import plane_basis, unit
from regcore_standard.minimisers.lbfgs import LBFGS
from regcore_standard.numerics.separable import gaussian_matrix

# Lengths are an adult's.
_PHASES = (0.0, 0.2, 0.36, 0.56, 0.8)
_PATCH_MM, _PATCH_SAMPLES = 80.0, 108
_LINE_SAMPLES, _LINE_REACH = 72, 1.9  # mid-wall radii each way
_BLURS_MM, _STEPS = (5.0, 1.5), 25
_USUAL_SHIFT_MM = 3.0
_PRIOR = 0.01  # of a usual shift, against the loss of all correlation on one line
_LEAST_CROSSING_SINE = 0.3


@attrs.frozen(eq=False, kw_only=True)
class Shifts:
    """What to add to a point of an image, to give its place in the heart as most of the stack saw it. RAS mm."""

    stack: Array
    """(Z, 3), within the slices. It is 0 for a slice without left ventricle."""
    views: Mapping[str, Array]
    """(3,) each."""
    agreement: Mapping[str, float]
    """Each view's median correlation with the stack's slices where they cross, once shifted."""


@torch.no_grad()
def find_shifts(stack: Series, views: Mapping[str, Series], axis: LongAxis) -> Shifts:
    """Lower Σ (1 − correlation of two planes' profiles, over a few phases) + a prior that most shifts are small."""
    grid, wall = stack.grid, stack.mask("wall")
    assert wall is not None
    slices = np.flatnonzero(np.moveaxis(wall, grid.slice_axis, 0).any(axis=(1, 2)))
    planes = [*(stack.crop(grid.slice_box(index)) for index in slices), *views.values()]
    crossings = _Crossings(planes, stack, axis)
    shifts = torch.zeros(len(planes), 3, requires_grad=True)

    def objective(blur: Tensor) -> Tensor:
        sizes = (shifts.square().sum(dim=1) / _USUAL_SHIFT_MM**2 + 0.1).sqrt()
        return (1 - crossings.correlations(shifts, blur)).sum() + _PRIOR * (sizes + sizes.square() / 2).sum()

    for blur_mm in _BLURS_MM:
        blur = gaussian_matrix(crossings.along, crossings.along, blur_mm)
        with torch.enable_grad():
            list(LBFGS().steps(partial(objective, blur), [shifts], _STEPS, 1.0))
    correlations, found = crossings.correlations(shifts, blur).numpy(), axis.scale * shifts.double().detach().numpy()
    found -= np.median(found[: len(slices)], axis=0)
    own = np.zeros((grid.shape[grid.slice_axis], 3))
    own[slices] = found[: len(slices)] - np.outer(found[: len(slices)] @ grid.normal, grid.normal)
    first, second = crossings.pairs
    return Shifts(
        stack=own,
        views=dict(zip(views, found[len(slices) :], strict=True)),
        agreement={
            name: float(np.median(correlations[(second == index) & (first < len(slices))]))
            for index, name in enumerate(views, len(slices))
        },
    )


class _Crossings:
    """The lines in which P planes cross. Coordinates are an adult's millimetres from the ventricle's centre."""

    def __init__(self, planes: list[Series], stack: Series, axis: LongAxis) -> None:
        normals = np.array([plane.grid.normal for plane in planes])
        heights = np.array([(plane.grid.centre - axis.centre) @ plane.grid.normal for plane in planes]) / axis.scale
        bases = np.array([plane_basis(normal) for normal in normals])
        sines = np.linalg.norm(np.cross(normals[:, None], normals), axis=-1)
        self.pairs = pairs = np.array(np.nonzero(np.triu(sines > _LEAST_CROSSING_SINE)))
        steps = np.linspace(-_PATCH_MM, _PATCH_MM, _PATCH_SAMPLES)
        square, patches = np.stack(np.meshgrid(steps, steps), axis=-1), []
        for plane, basis, normal, height in zip(planes, bases, normals, heights, strict=True):
            frames = [nearest_frame(stack, int(phase * len(stack)), plane) for phase in _PHASES]
            points = torch.tensor(axis.centre + axis.scale * (square @ basis + height * normal), dtype=torch.float32)
            images = torch.from_numpy(np.stack([plane.frames[frame] for frame in frames]))
            patch = sample(images, plane.grid, points.expand(len(frames), -1, -1, -1))
            patches.append(patch / patch.std().clamp(min=1e-30))
        self._patches = torch.stack(patches)[pairs.ravel()]
        both = normals[pairs.T]
        self._normals, self._heights, self._bases, self._directions, self._nearest = (
            torch.tensor(part, dtype=torch.float32)
            for part in (normals, heights, bases[pairs], unit(np.cross(both[:, 0], both[:, 1])), np.linalg.pinv(both))
        )
        reach = _LINE_REACH * axis.radius_mm / axis.scale
        self.along = torch.linspace(-reach, reach, _LINE_SAMPLES)
        self._weights = 1 - (self.along / reach) ** 4

    def correlations(self, shifts: Tensor, blur: Tensor) -> Tensor:
        """One for each pair of planes, when they lie off their places by (P, 3) shifts."""
        heights = (self._heights + (self._normals * shifts).sum(dim=1))[self.pairs.T]
        lines = (self._nearest @ heights[..., None]).mT + self.along[:, None] * self._directions[:, None]
        where = (lines - shifts[self.pairs][:, :, None]) @ self._bases.mT / _PATCH_MM
        profiles = grid_sample(self._patches, where.flatten(0, 1)[:, None], padding_mode="border", align_corners=True)
        profiles = profiles.view(2, -1, len(_PHASES), _LINE_SAMPLES) @ blur.T
        centred = (profiles - (profiles @ self._weights)[..., None] / self._weights.sum()) * self._weights.sqrt()
        first, second = centred.flatten(2) / (centred.square().sum(dim=(2, 3))[..., None] + 1e-6).sqrt()
        return torch.sum(first * second, dim=1)


def whole_pixels(stack: Series, shifts: Array) -> Array:
    """(Z, 3) steps along the voxel axes that are nearest to (Z, 3) shifts."""
    steps: Array = np.rint(shifts @ stack.grid.inverse[:3, :3].T).astype(int)
    steps[:, stack.grid.slice_axis] = 0
    return steps


def aligned(stack: Series, steps: Array, *, images: bool = True) -> Series:
    """The stack with each slice, and its labels, moved by (Z, 3) whole voxels. Nothing is interpolated."""
    across, labels, found = stack.grid.slice_axis, stack.labels, stack.segmentation

    def moved(values: Array, first: int = 0) -> Array:
        result = np.array(values)
        for index in range(values.shape[across - 3]):
            if steps[first + index].any():
                box = (slice(None),) * (values.ndim - 3) + stack.grid.slice_box(index)
                result[box] = np.roll(values[box], steps[first + index], axis=(-3, -2, -1))
        return result

    if labels is not None:
        others = {frame: moved(values) for frame, values in labels.other_frames.items()}
        segments = None if labels.segments is None else moved(labels.segments)
        labels = attrs.evolve(labels, values=moved(labels.values), other_frames=others, segments=segments)
    if found is not None:
        shares = None if found.probabilities is None else moved(found.probabilities, found.box[across].start or 0)
        found = attrs.evolve(found, values=moved(found.values), probabilities=shares)
    frames = [moved(frame) for frame in stack.frames] if images else stack.frames
    return attrs.evolve(stack, frames=frames, labels=labels, segmentation=found)
