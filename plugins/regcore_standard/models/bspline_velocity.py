"""Flows of stationary cubic B-spline velocities, by scaling and squaring (Arsigny et al. 2006)."""

from __future__ import annotations

from typing import ClassVar

import torch
from torch import Tensor

from regcore import Domain, component, option
from regcore_standard.models.bspline import BSpline, SplineField
from regcore_standard.numerics.splines import evaluate, exponentiate


@component
class BSplineVelocity(BSpline):
    """Each frame has its own stationary velocity, whose flow is invertible as long as the lattice resolves it."""

    has_velocity: ClassVar[bool] = True

    squarings: int = option(default=6, at_least=0, at_most=16, help="The flow is taken in 2^squarings steps.")

    @property
    def in_words(self) -> str:
        return "the flow of a stationary cubic B-spline velocity (Arsigny et al. 2006)"

    def build(self, domain: Domain) -> VelocityField:
        return VelocityField(self, domain)


class VelocityField(SplineField):
    """Here `coefficients` holds the velocity, and so the bending energy is the velocity's."""

    def __init__(self, model: BSplineVelocity, domain: Domain) -> None:
        super().__init__(model, domain)
        self.squarings = model.squarings

    def velocity(self, local: Tensor, frames: Tensor) -> Tensor:
        return evaluate(self.coefficients[frames], self._cells(local))[..., 0]

    def displacement_coefficients(self, frames: Tensor) -> Tensor:
        velocity = self.coefficients[frames]
        flow = exponentiate((self.to_cells @ velocity.flatten(2)).view_as(velocity), self.squarings)
        to_mm: Tensor = torch.linalg.inv_ex(self.to_cells).inverse
        return (to_mm @ flow.flatten(2)).view_as(velocity)
