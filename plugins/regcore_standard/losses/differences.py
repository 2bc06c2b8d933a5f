"""Losses for frames that share one contrast."""

from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from regcore import component, option


@component
class L1:
    """Mean absolute difference."""

    def __call__(self, fixed: Tensor, moved: Tensor) -> Tensor:
        return (moved - fixed).abs().mean()


@component
class L2:
    """Mean squared difference."""

    def __call__(self, fixed: Tensor, moved: Tensor) -> Tensor:
        return (moved - fixed).square().mean()


@component
class Huber:
    """d² / 2δ for a difference d below δ, and |d| − δ/2 above: on L1's scale, so weights carry over."""

    delta: float = option(default=0.05, above=0, help="δ, on intensities in [0, 1].")

    def __call__(self, fixed: Tensor, moved: Tensor) -> Tensor:
        return smooth_l1_loss(moved, fixed, beta=self.delta)
