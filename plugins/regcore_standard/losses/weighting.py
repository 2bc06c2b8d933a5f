"""Weights for the samples of any loss."""

from __future__ import annotations

import torch
from torch import Tensor

from regcore import Loss, TakesWeights, Windowed, declares


def window_of(loss: Loss) -> int:
    """The side of the patches that a loss compares: 1 for single samples."""
    return loss.window if isinstance(loss, Windowed) else 1


def weighted_mean(values: Tensor, weights: Tensor | None) -> Tensor:
    """The mean of a loss's values, as a scalar.

    Args:
        values: (F, N, K), for F frames of N patches with K samples.
        weights: (F, N), 0 or more, by which each patch counts. None counts all alike.

    Examples:
        >>> weighted_mean(torch.tensor([[[1.0], [5.0]]]), torch.tensor([[3.0, 1.0]]))
        tensor(2.)
    """
    if weights is None:
        return values.mean()
    return (values.mean(dim=-1) * weights).sum() / weights.sum().clamp(min=1e-12)


def weighted_loss(loss: Loss, fixed: Tensor, moved: Tensor, weights: Tensor | None) -> Tensor:
    """Any loss of (F, N, K) samples under (F, N) weights.

    One that takes none gets each frame's patches repeated or left out in proportion, by systematic resampling.
    """
    if weights is None:
        return loss(fixed, moved)
    if declares(loss, TakesWeights):
        return loss(fixed, moved, weights)
    totals, count = weights.cumsum(dim=1), weights.shape[1]
    marks = (torch.arange(count, device=weights.device) + 0.5) / count * totals[:, -1:]
    kept = torch.searchsorted(totals, marks).clamp(max=count - 1)[..., None].expand_as(moved)
    return loss(fixed.gather(1, kept), moved.gather(1, kept))
