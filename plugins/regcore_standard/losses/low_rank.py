"""A groupwise loss: once aligned, all frames are mixtures of a few images, whatever their contrasts."""

from __future__ import annotations

import math
from typing import ClassVar

import torch
from torch import Tensor

from regcore import component, option

_LEAST_VARIANCE = 1e-6  # of intensities in [0, 1]; a flatter frame correlates with nothing


@component
class LowRank:
    """mean log(1 + λᵢ / ε) / log(1 + 1 / ε), over the eigenvalues λᵢ of the frames' correlation matrix.

    It is 1 for unrelated frames, and falls with the matrix's rank. The reference counts as a frame. It ties the frames
    to each other more than to the reference, so sum it with a loss of pairs.
    """

    noise_share: float = option(
        default=0.01, at_least=1e-4, at_most=1, help="ε: patterns with less of a frame's variance count as noise."
    )

    takes_weights: ClassVar[bool] = True

    @property
    def in_words(self) -> str:
        return "the rank of the frames' correlation matrix"

    def __call__(self, fixed: Tensor, moved: Tensor, weights: Tensor | None = None) -> Tensor:
        frames = torch.cat([fixed[:1], moved]).flatten(1)
        # A sample counts as much as in the frame that knows it least.
        shares = torch.ones_like(moved[0]) if weights is None else weights.amin(dim=0)[:, None].expand_as(moved[0])
        shares = shares.flatten() / shares.sum().clamp(min=1e-12)
        frames = frames - (frames @ shares)[:, None]
        covariance = ((frames * shares) @ frames.T).double()
        scale = (covariance.diagonal() + _LEAST_VARIANCE).rsqrt()
        matrix = covariance * scale * scale[:, None] / self.noise_share + torch.eye(len(frames)).to(scale)
        return matrix.logdet().to(moved) / (len(frames) * math.log1p(1 / self.noise_share))
