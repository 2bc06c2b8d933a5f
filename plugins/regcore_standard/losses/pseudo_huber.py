"""The pseudo-Huber loss (Charbonnier et al. 1994), smooth enough for a quasi-Newton minimiser."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from regcore import component, option
from regcore_standard.losses.weighting import weighted_mean

if TYPE_CHECKING:
    from torch import Tensor


@component
class PseudoHuber:
    """The mean of √(d² + δ²) − δ: d² / 2δ for a small difference d, and |d| for a large one."""

    delta: float = option(default=0.12, above=0, help="δ, on intensities in [0, 1].")

    takes_weights: ClassVar[bool] = True

    def __call__(self, fixed: Tensor, moved: Tensor, weights: Tensor | None = None) -> Tensor:
        return weighted_mean(((moved - fixed).square() + self.delta**2).sqrt(), weights) - self.delta
