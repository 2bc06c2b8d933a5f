"""Huber's loss (1964), for frames that share one contrast."""

from __future__ import annotations

from typing import ClassVar

from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from regcore import component, option
from regcore_standard.losses.weighting import weighted_mean


@component
class Huber:
    """d² / 2δ for a difference d below δ, and |d| − δ/2 above: on L1's scale, so weights carry over."""

    delta: float = option(default=0.05, above=0, help="δ, on intensities in [0, 1].")

    takes_weights: ClassVar[bool] = True

    @property
    def in_words(self) -> str:
        return "Huber's loss on their differences"

    def __call__(self, fixed: Tensor, moved: Tensor, weights: Tensor | None = None) -> Tensor:
        return weighted_mean(smooth_l1_loss(moved, fixed, reduction="none", beta=self.delta), weights)
