"""Bending energy (Rueckert et al. 1999), which leaves affine motion free."""

from __future__ import annotations

import math
from typing import Protocol, runtime_checkable

import attrs
import torch
from torch import Tensor

from regcore import Context, Penalty, Series, Step, component, option

_POINTS = 256
_RELAXED_BY = 0.75


@runtime_checkable
class HasBendingEnergy(Protocol):
    """Optional for a field that knows its own."""

    def bending_energy(self, frames: Tensor) -> Tensor:
        """The mean over space and the (F,) frames of Σ (∂²uᵢ/∂xⱼ∂xₖ)², in 1/mm²."""


@component
class Bending:
    """weight · length_mm² · mean Σ (∂²uᵢ/∂xⱼ∂xₖ)², for this stage's own displacement u.

    A field with a method `bending_energy(frames)` gives it exactly, as B-splines do; `bspline-velocity` gives its
    velocity's. For any other, it comes from differences of the exact Jacobian half a voxel apart.
    """

    weight: float = option(default=0.1, at_least=0, help="Against the loss.")
    stiffer_at_first: float = option(
        default=1.0, at_least=1, help="The weight starts this many times as high, and is down to its own near the end."
    )
    length_mm: float | None = option(
        default=None,
        above=0,
        help="The unit of length. By default a tenth of the longest side, so that a weight suits images of any size.",
    )

    @property
    def in_words(self) -> str:
        return "bending (Rueckert et al. 1999)" if self.weight else ""

    def prepare(self, series: Series, context: Context) -> Penalty:
        grid = series.grid
        final_weight = self.weight * (self.length_mm or float(grid.extent.max()) / 10) ** 2
        apart_mm = float(grid.spacing[list(grid.axes)].min()) / 2
        nudges = torch.tensor(grid.basis * apart_mm / 2, dtype=torch.float32, device=context.device)
        nudges = torch.cat([nudges, -nudges])[:, None]

        def penalty(step: Step) -> Tensor:
            weight: float = final_weight * self.stiffer_at_first ** max(0.0, 1 - step.progress / _RELAXED_BY)
            if isinstance(step.field, HasBendingEnergy):
                return weight * step.field.bending_energy(step.frames)
            some = slice(None, None, math.ceil(len(step.points) / _POINTS))
            weights = None if step.weights is None else step.weights[some]
            step = attrs.evolve(step, points=step.points[some], weights=weights)
            _, jacobians = step.field.with_jacobian((step.points + nudges).flatten(0, 1), step.frames)
            ahead, behind = jacobians.unflatten(1, (2, grid.ndim, -1)).unbind(1)
            return weight * step.mean(((ahead - behind) / apart_mm).square().sum(dim=(1, 3, 4)))

        return penalty
