"""A barrier against folds."""

from __future__ import annotations

from torch import Tensor

from regcore import Context, Penalty, Series, Step, component, option
from regcore_standard.regularizers.at_points import volumes_of


@component
class FoldBarrier:
    """weight · mean max(0, least_volume − J)², with J = det ∇φ. It is zero wherever tissue keeps that much volume."""

    weight: float = option(default=3000.0, at_least=0, help="Against a loss of about 1 for unrelated images.")
    least_volume: float = option(default=0.07, above=0, at_most=1, help="The J below which it pushes back.")
    softer_at_first: float = option(
        default=100.0, at_least=1, help="The weight starts this many times as low, as a stiff barrier slows a fit."
    )

    @property
    def in_words(self) -> str:
        return "folding" if self.weight else ""

    def prepare(self, series: Series, context: Context) -> Penalty:
        def penalty(step: Step) -> Tensor:
            weight: float = self.weight * self.softer_at_first ** (step.progress - 1)
            return weight * step.mean((self.least_volume - volumes_of(step)).relu().square())

        return penalty
