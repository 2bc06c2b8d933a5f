"""Tissue that keeps its volume."""

from __future__ import annotations

from torch import Tensor

from regcore import Context, Penalty, Series, Step, component, option
from regcore_standard.regularizers.at_points import AtPoints, no_penalty, volumes_of
from regcore_standard.samplers.random_points import check_mask_name

_CORE = 1.5  # a power of the structure's share, so that its blurred edge does not stiffen what lies next to it


@component
class Incompressibility:
    """Penalise change of volume in a structure: weight · mean (J − 1)², with J = det ∇φ.

    Muscle changes its volume by a few per cent over a beat. A slice has no such limit, as tissue passes through it, so
    there only the unevenness counts: weight · slice_share · mean (J − mean J)².
    """

    weight: float = option(default=6.0, at_least=0, help="Against a loss of about 1 for unrelated images.")
    structure: str = option(default="wall", help="The labelled structure that keeps its volume.")
    slice_share: float = option(default=0.02, at_least=0, help="The share of the weight that holds in one slice.")

    @property
    def in_words(self) -> str:
        return f"change of volume in any labelled {self.structure}" if self.weight else ""

    def check(self, series: Series) -> None:
        check_mask_name(series, self.structure)

    def prepare(self, series: Series, context: Context) -> Penalty:
        if (mask := series.mask(self.structure)) is None:
            context.note("Without labels, no structure was held to its volume.")
            return no_penalty
        shares = AtPoints(mask[None], series.grid, context.device)

        def penalty(step: Step) -> Tensor:
            volumes, inside = volumes_of(step), shares(step.points)[0] ** _CORE
            if series.grid.ndim == 3:
                return self.weight * step.mean((volumes - 1).square(), inside)
            return self.weight * self.slice_share * step.variance(volumes, inside)

        return penalty
