"""Squared differences, for frames that share one contrast."""

from __future__ import annotations

from typing import ClassVar

from torch import Tensor

from regcore import component
from regcore_standard.losses.weighting import weighted_mean


@component
class L2:
    """The mean of d², for a difference d between the frames' intensities."""

    takes_weights: ClassVar[bool] = True

    @property
    def in_words(self) -> str:
        return "their mean squared difference"

    def __call__(self, fixed: Tensor, moved: Tensor, weights: Tensor | None = None) -> Tensor:
        return weighted_mean((moved - fixed).square(), weights)
