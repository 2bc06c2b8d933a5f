"""The neo-Hookean strain energy of WarpPINN (Arratia López et al. 2023, equations 2 and 3)."""

from __future__ import annotations

import torch
from torch import Tensor

from regcore import Context, Penalty, Series, Step, component, option
from regcore_standard.numerics.determinants import determinant
from regcore_standard.regularizers.at_points import AtPoints
from regcore_standard.samplers.random_points import check_mask_name, random_points

SMALL_J = 0.1


def strain_energy(jacobians: Tensor, bulk: Tensor | float) -> Tensor:
    """W = tr C − 3 − 2 log J + λ (J − 1)² of (..., 3, 3) deformation gradients, with λ = `bulk`.

    Below `SMALL_J` the logarithm goes on as its second-order Taylor series, so a fold is pushed back out.
    """
    volume = determinant(jacobians)
    shortfall = (1 - volume / SMALL_J).relu()
    log_volume = volume.clamp(min=SMALL_J).log() - shortfall - shortfall.square() / 2
    energy: Tensor = jacobians.square().sum(dim=(-2, -1)) - 3 - 2 * log_volume + bulk * (volume - 1).square()
    return energy


@component
class NeoHookean:
    """μ (mean W inside a mask + mean W outside it), with W = tr FᵀF − 3 − 2 log J + λ (J − 1)².

    F is the deformation gradient of all stages so far, and J = det F. Without labels, all is outside.
    """

    weight: float = option(default=1e-3, at_least=0, help="μ, against the loss.")
    mask: str | None = option(default=None, help="The named structure that keeps its volume. By default, every label.")
    lambda_inside: float = option(default=100.0, at_least=0, help="λ in the mask.")
    lambda_outside: float = option(default=1.0, at_least=0, help="λ elsewhere.")
    ramp: float = option(
        default=0.5, at_least=0, at_most=1, help="The share of the fit over which λ in the mask rises from λ elsewhere."
    )
    points: int = option(
        default=256,
        at_least=1,
        at_most=1_000_000,
        help="Drawn on each side of the mask, unless the solver's own weighted points cover space.",
    )

    @property
    def in_words(self) -> str:
        return "neo-Hookean elastic energy" if self.weight else ""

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
        shares = None if mask is None else AtPoints(mask[None], series.grid, context.device)
        drawn_for = drawn = torch.empty(0)

        def penalty(step: Step) -> Tensor:
            nonlocal drawn_for, drawn
            bulk_inside = self.bulk_inside(step.progress)
            if step.weights is not None:
                inside = torch.zeros_like(step.weights) if shares is None else shares(step.points)[0]
                sides = ((bulk_inside, inside), (self.lambda_outside, 1 - inside))
                means = [step.mean(strain_energy(step.jacobians, bulk), within) for bulk, within in sides]
                return self.weight * (means[0] + means[1])
            if step.points is not drawn_for:  # a line search needs the same value twice
                drawn_for, drawn = step.points, torch.cat([draw() for draw in draws.values()])
            _, jacobians = step.transform.with_jacobian(drawn, step.frames)
            bulk = torch.where(is_inside, bulk_inside, self.lambda_outside)
            return self.weight * len(draws) * strain_energy(jacobians, bulk).mean()

        return penalty

    def bulk_inside(self, progress: float) -> float:
        """1 + λ rises geometrically: at its full value from the start, it would lock the structure in place."""
        risen = min(1.0, progress / self.ramp) if self.ramp else 1.0
        return float((1 + self.lambda_outside) ** (1 - risen) * (1 + self.lambda_inside) ** risen - 1)
