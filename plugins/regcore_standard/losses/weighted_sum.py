"""Several losses as one."""

from __future__ import annotations

from typing import ClassVar

from torch import Tensor

from regcore import Loss, component, in_words, option, suggest
from regcore_standard.losses.weighting import weighted_loss, window_of


@component
class WeightedSum:
    """Σ wᵢ · lossᵢ, all on the same samples. If one term compares patches, the others get every sample of those."""

    terms: dict[str, Loss] = option(help="The losses, by name.")
    weights: dict[str, float] = option(factory=dict, help="wᵢ by the term's name. It is 1 where none is given.")

    takes_weights: ClassVar[bool] = True

    @property
    def in_words(self) -> str:
        return in_words(*(term for name, term in self.terms.items() if self.weights.get(name, 1)))

    @property
    def window(self) -> int:
        return max(map(window_of, self.terms.values()))

    def problems(self) -> list[str]:
        found = [] if self.terms else ["there are no terms to sum; add a table under `terms`"]
        for name, weight in self.weights.items():
            if name not in self.terms:
                found.append(f"weights.{name} belongs to no term; {suggest(name, self.terms)}")
            elif weight < 0:
                found.append(f"weights.{name} must be at least 0, not {weight:g}")
        if len(windows := {window_of(term) for term in self.terms.values()} - {1}) > 1:
            found.append(f"the terms share their patches, so they need one window, not {sorted(windows)}")
        return found

    def __call__(self, fixed: Tensor, moved: Tensor, weights: Tensor | None = None) -> Tensor:
        first, *others = (
            self.weights.get(name, 1.0) * weighted_loss(term, fixed, moved, weights)
            for name, term in self.terms.items()
        )
        return sum(others, first)
