"""The network that labels one slice, from it and its two neighbours."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d, max_pool2d, pixel_shuffle, pixel_unshuffle

from regcore import Array
from regcore_heart.structures import STRUCTURES
from regcore_standard.learning.unet import UNet
from regcore_standard.learning.weights import Network

PIXEL_MM = 1.4
BRIGHT_PERCENTILE = 99.0
"""Intensities are divided by this percentile of the stack round the heart."""
_BRIGHTEST = 1.5
_WIDTHS = (32, 48, 64, 96, 128)
_TEXTURE_LEVELS = 3


class SliceNetwork(Network):
    """(B, 3, X, Y) slices, with even X and Y, to the (B, 4, X, Y) logits of the middle one.

    Each 2 × 2 block of pixels enters as channels (Shi et al. 2016): a CPU convolves many channels on a coarse grid
    far faster than few on a fine one, and no detail is lost.
    """

    kind = "short-axis-unet"
    shipped = Path(__file__).with_name("trained")

    discriminant: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(4 * 3, 4 * (1 + len(STRUCTURES)), _WIDTHS, depths=(1, 1, 2, 1, 1), normalised=True)
        self.register_buffer("discriminant", torch.zeros(sum(_WIDTHS[:_TEXTURE_LEVELS]) + 1))

    def forward(self, slices: Tensor) -> Tensor:
        return pixel_shuffle(self.unet(_blocks(slices)), 2)

    def fused(self) -> SliceNetwork:
        """Itself, with each batch normalisation folded into its convolution. It is faster, and can learn no more."""
        for block in [part for part in self.modules() if isinstance(part, nn.Sequential) and len(part) == 3]:
            block[0], block[1] = nn.utils.fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var, arg-type]
        return self

    def appearance(self, slices: Tensor) -> Tensor:
        """(B, C): the mean of the finer features in and round the heart, for (B, X, Y) slices seen alone."""
        skips = self.unet.encode(_blocks(slices[:, None].expand(-1, 3, -1, -1)))
        heart = 1 - pixel_shuffle(self.unet.decode(skips), 2).softmax(dim=1)[:, :1]
        near = max_pool2d(avg_pool2d(heart, 4), 7, 1, 3) + 1e-3
        levels = [
            (features, adaptive_avg_pool2d(near, (features.shape[2], features.shape[3])))
            for features in skips[:_TEXTURE_LEVELS]
        ]
        return torch.cat([(features * near).sum((2, 3)) / near.sum((2, 3)) for features, near in levels], dim=1)

    def out_of_distribution_score(self, slices: Tensor) -> Tensor:
        """(B,): about 0 for a slice like those that it learnt from, and 1 for a drawing."""
        return 1 - (self.appearance(slices) @ self.discriminant[:-1] + self.discriminant[-1])

    def objective(self, slices: Tensor, shares: Tensor) -> Tensor:
        return dice_and_cross_entropy(self(slices), shares)


def bright_level(images: Array) -> float:
    """The intensity that a network is shown as 1."""
    return float(np.percentile(images, BRIGHT_PERCENTILE)) or 1.0


def dice_and_cross_entropy(logits: Tensor, shares: Tensor) -> Tensor:
    """Cross-entropy plus 1 − the batch's mean soft Dice, against (B, 4, X, Y) shares of each class."""
    logs = torch.log_softmax(logits.float(), dim=1)
    found, drawn = logs.exp()[:, 1:], shares[:, 1:]
    overlap, sizes = (found * drawn).sum(dim=(0, 2, 3)), (found.square() + drawn.square()).sum(dim=(0, 2, 3))
    return 1 - ((2 * overlap + 1) / (sizes + 1)).mean() - 2 * (shares * logs).sum(dim=1).mean()


def _blocks(slices: Tensor) -> Tensor:
    return pixel_unshuffle(2 * slices.clamp(0, _BRIGHTEST) - 0.7, 2)
