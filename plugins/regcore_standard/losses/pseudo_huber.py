"""The pseudo-Huber loss (Charbonnier et al. 1994), smooth enough for a quasi-Newton minimiser."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from torch import Tensor

from regcore import component, option
from regcore_standard.losses.weighting import weighted_mean
from regcore_standard.numerics.robust import pseudo_huber


@component
class PseudoHuber:
    """The mean of √(d² + δ²) − δ: d² / 2δ for a small difference d, and |d| for a large one."""

    delta: float = option(default=0.12, above=0, help="δ, on intensities in [0, 1].")

    takes_weights: ClassVar[bool] = True

    @property
    def in_words(self) -> str:
        return "a pseudo-Huber loss on their differences"

    def __call__(self, fixed: Tensor, moved: Tensor, weights: Tensor | None = None) -> Tensor:
        return pseudo_huber((moved - fixed).square(), self.delta, partial(weighted_mean, weights=weights))
