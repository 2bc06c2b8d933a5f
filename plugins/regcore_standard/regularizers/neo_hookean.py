"""The neo-Hookean strain energy of WarpPINN (Arratia López et al. 2023, equations 2 and 3)."""

from __future__ import annotations

import torch
from torch import Tensor

from regcore import Context, Penalty, Series, Step, component, option
from regcore_standard.samplers.random_points import check_mask_name, random_points

SMALL_J = 0.1


def strain_energy(jacobians: Tensor, bulk: Tensor | float) -> Tensor:
    """W = tr C − 3 − 2 log J + λ (J − 1)² of (..., 3, 3) deformation gradients, with λ = `bulk`.

    Below `SMALL_J` the logarithm goes on as its second-order Taylor series, so a fold is pushed back out.
    """
    first, second, third = jacobians.unbind(-2)
    volume = (torch.linalg.cross(first, second) * third).sum(dim=-1)
    shortfall = (1 - volume / SMALL_J).relu()
    log_volume = volume.clamp(min=SMALL_J).log() - shortfall - shortfall.square() / 2
    energy: Tensor = jacobians.square().sum(dim=(-2, -1)) - 3 - 2 * log_volume + bulk * (volume - 1).square()
    return energy


@component
class NeoHookean:
    """The mean energy inside a mask plus the mean outside it, of all stages so far. Without labels, all is outside."""

    weight: float = option(default=1e-3, at_least=0, help="μ, against the loss.")
    mask: str | None = option(default=None, help="The named structure that keeps its volume. By default, every label.")
    lambda_inside: float = option(default=100.0, at_least=0, help="λ in the mask.")
    lambda_outside: float = option(default=1.0, at_least=0, help="λ elsewhere.")
    ramp: float = option(
        default=0.5, at_least=0, at_most=1, help="The share of the fit over which λ in the mask rises from λ elsewhere."
    )
    points: int = option(
        default=256, at_least=1, at_most=1_000_000, help="Drawn at each step on each side of the mask."
    )

    def check(self, series: Series) -> None:
        check_mask_name(series, self.mask)

    def prepare(self, series: Series, context: Context) -> Penalty:
        mask = series.mask(self.mask)
        if mask is None:
            context.note("Without labels, no structure was held to its volume.")
        regions = {False: None} if mask is None else {inside: mask == inside for inside in (True, False)}
        draws = {
            inside: random_points(series.grid, region, self.points, context)
            for inside, region in regions.items()
            if region is None or region.any()
        }
        is_inside = torch.tensor(list(draws), device=context.device).repeat_interleave(self.points)

        def penalty(step: Step) -> Tensor:
            _, jacobians = step.transform.with_jacobian(torch.cat([draw() for draw in draws.values()]), step.frames)
            bulk = torch.where(is_inside, self.bulk_inside(step.progress), self.lambda_outside)
            return self.weight * len(draws) * strain_energy(jacobians, bulk).mean()

        return penalty

    def bulk_inside(self, progress: float) -> float:
        """1 + λ rises geometrically: at its full value from the start, it would lock the structure in place."""
        risen = min(1.0, progress / self.ramp) if self.ramp else 1.0
        return float((1 + self.lambda_outside) ** (1 - risen) * (1 + self.lambda_inside) ** risen - 1)
