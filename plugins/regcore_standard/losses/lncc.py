"""Local normalised cross-correlation, which ignores changes of brightness and contrast from place to place."""

from __future__ import annotations

from typing import ClassVar

from torch import Tensor

from regcore import component, option
from regcore_standard.losses.weighting import weighted_mean


@component
class LNCC:
    """1 − mean ρ², with ρ = cov(F, M) / √((var F + noise²)(var M + noise²)) in each patch."""

    window: int = option(default=3, at_least=2, at_most=15, help="The side of a patch, in samples.")
    noise: float = option(
        default=0.02, above=0, help="Patches whose intensities, in [0, 1], vary by less than this count for little."
    )
    squared: bool = option(
        default=True, help="Square each correlation, so that an edge also matches one that is dark where it is bright."
    )

    takes_weights: ClassVar[bool] = True

    @property
    def in_words(self) -> str:
        return "local normalised cross-correlation"

    def __call__(self, fixed: Tensor, moved: Tensor, weights: Tensor | None = None) -> Tensor:
        fixed, moved = (patches - patches.mean(dim=-1, keepdim=True) for patches in (fixed, moved))
        first, second = (patches.square().mean(dim=-1) + self.noise**2 for patches in (fixed, moved))
        correlation = (fixed * moved).mean(dim=-1) * (first * second).rsqrt()
        return 1 - weighted_mean((correlation.square() if self.squared else correlation)[..., None], weights)
