"""Bending energy (Rueckert et al. 1999), which leaves affine motion free."""

import torch
from torch import Tensor

from regcore import Context, Penalty, Series, Step, component, option

_POINTS = 256
_RELAXED_BY = 0.75


@component
class Bending:
    """The mean over space of Σ (∂²uᵢ/∂xⱼ∂xₖ)², for this stage's own displacement u.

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

    def prepare(self, series: Series, context: Context) -> Penalty:
        grid = series.grid
        final_weight = self.weight * (self.length_mm or float(grid.extent.max()) / 10) ** 2
        apart_mm = float(grid.spacing[list(grid.axes)].min()) / 2
        nudges = torch.tensor(grid.basis * apart_mm / 2, dtype=torch.float32, device=context.device)
        nudges = torch.cat([nudges, -nudges])[:, None]

        def penalty(step: Step) -> Tensor:
            weight: float = final_weight * self.stiffer_at_first ** max(0.0, 1 - step.progress / _RELAXED_BY)
            if exact := getattr(step.field, "bending_energy", None):
                energy: Tensor = exact(step.frames)
                return weight * energy
            _, jacobians = step.field.with_jacobian((step.points[:_POINTS] + nudges).flatten(0, 1), step.frames)
            ahead, behind = jacobians.unflatten(1, (2, grid.ndim, -1)).unbind(1)
            curvature: Tensor = (ahead - behind) / apart_mm
            return weight * curvature.square().sum(dim=(1, 3, 4)).mean()

        return penalty
