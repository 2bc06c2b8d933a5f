"""Regularizers that know the direction across the wall. Neither resists its shortening or its thickening."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from regcore import Array, Context, Grid, Penalty, Series, Step, component, option
from regcore_heart.size import heart_scale
from regcore_standard.numerics.boxes import bounding_box
from regcore_standard.numerics.separable import blurred
from regcore_standard.regularizers.at_points import AtPoints, no_penalty

_NORMAL_BLUR_MM = 4.0  # for an adult


@component
class WallShear:
    """How far lines across the wall lean over: weight · mean |Cn − (nᵀCn) n|², with C = FᵀF and the wall's normal n.

    Cine images show little texture inside the wall, so its layers could otherwise slide past one another.
    """

    weight: float = option(default=0.08, at_least=0, help="Against a loss of about 1 for unrelated images.")

    def prepare(self, series: Series, context: Context) -> Penalty:
        def shear(step: Step, gradients: Tensor, wall: Tensor, normals: Tensor) -> Tensor:
            # Entry by entry, which stays in the processor's cache.
            rows = [row.unbind() for row in gradients]
            across = [_dot(row, normals.unbind()) for row in rows]
            lean = [_dot(column, across) for column in zip(*rows, strict=True)]
            return self.weight * step.mean(_dot(lean, lean) - _dot(across, across).square(), wall)

        return _in_wall(series, context, shear)


@component
class EvenStretch:
    """In one slice: weight · the variance of |Ft| over the wall, with its tangent t. In a stack it is 0.

    Muscle has few features along the wall, and in a slice no conserved volume takes their place.
    """

    weight: float = option(default=4.0, at_least=0, help="Against a loss of about 1 for unrelated images.")

    def prepare(self, series: Series, context: Context) -> Penalty:
        if series.grid.ndim == 3:
            return no_penalty

        def unevenness(step: Step, gradients: Tensor, wall: Tensor, normals: Tensor) -> Tensor:
            along = (gradients * normals.new_tensor(series.grid.normal)[:, None, None].cross(normals, dim=0)).sum(dim=1)
            return self.weight * step.variance((along.square().sum(dim=0) + 1e-6).sqrt(), wall)

        return _in_wall(series, context, unevenness)


def enclosed(wall: Array, grid: Grid) -> Array:
    """The voxels that have wall on both sides, along either axis of their slice."""
    inside = np.zeros_like(wall)
    for axis in set(range(3)) - {grid.slice_axis}:
        before = np.logical_or.accumulate(wall, axis)
        inside |= before & np.flip(np.logical_or.accumulate(np.flip(wall, axis), axis), axis)
    return inside


def _dot(one: Sequence[Tensor], other: Sequence[Tensor]) -> Tensor:
    return (one[0] * other[0]).addcmul(one[1], other[1]).addcmul(one[2], other[2])


def _in_wall(series: Series, context: Context, term: Callable[[Step, Tensor, Tensor, Tensor], Tensor]) -> Penalty:
    """A term of (3, 3, F, N) deformation gradients, the (N,) share of wall, and (3, 1, N) normals."""
    wall, cavity = series.mask("wall"), series.mask("cavity")
    if wall is None or not wall.any():
        return no_penalty
    sigmas = _NORMAL_BLUR_MM * heart_scale(wall, series.grid) / series.grid.spacing
    box = bounding_box(wall, 3 * sigmas)
    grid, wall = series.grid.crop(box), wall[box]
    cavity = enclosed(wall, grid) & ~wall if cavity is None else cavity[box]
    depth = blurred(torch.from_numpy(wall + np.float32(2) * cavity), sigmas.tolist())
    slopes = torch.stack(torch.gradient(depth, dim=grid.axes))
    normals = torch.tensordot(slopes.new_tensor(grid.inverse[list(grid.axes), :3].T), slopes, 1)
    maps = AtPoints(
        torch.cat([torch.from_numpy(wall.copy())[None], normals / normals.abs().max()]), grid, context.device
    )

    def penalty(step: Step) -> Tensor:
        inside, directions = maps(step.points).split([1, 3])
        lengths = directions.square().sum(dim=0).sqrt()
        unit = directions / lengths.clamp(min=1e-6)
        return term(step, step.jacobians.movedim((2, 3), (0, 1)), inside[0] * (lengths > 1e-6), unit[:, None])

    return penalty
