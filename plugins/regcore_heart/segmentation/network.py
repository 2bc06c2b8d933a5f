"""The network that labels one slice, from it and its two neighbours."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from regcore_standard.learning.unet import UNet
from regcore_standard.learning.weights import Network

STRUCTURES = {"right_ventricle": 1, "wall": 2, "cavity": 3}
"""The network's classes after the background, numbered as in ACDC."""
PIXEL_MM = 1.4
BRIGHT_PERCENTILE = 99.0
"""Intensities are divided by this percentile of the stack round the heart."""
_BRIGHTEST = 1.5


class SliceNetwork(Network):
    """(B, 3, X, Y) slices, with even X and Y, to the (B, 4, X, Y) logits of the middle one.

    Each 2 × 2 block of pixels enters as channels (Shi et al. 2016): a CPU convolves many channels on a coarse grid
    far faster than few on a fine one, and no detail is lost.
    """

    kind = "short-axis-unet"
    shipped = Path(__file__).with_name("trained")

    def __init__(self) -> None:
        super().__init__()
        classes = 1 + len(STRUCTURES)
        self.unet = UNet(4 * 3, 4 * classes, widths=(32, 48, 64, 96, 128), depths=(1, 1, 2, 1, 1), normalised=True)

    def forward(self, slices: Tensor) -> Tensor:
        return pixel_shuffle(self.unet(pixel_unshuffle(2 * slices.clamp(0, _BRIGHTEST) - 0.7, 2)), 2)

    def objective(self, slices: Tensor, shares: Tensor) -> Tensor:
        """Cross-entropy plus 1 − the batch's mean soft Dice, against (B, 4, X, Y) shares of each class."""
        logs = torch.log_softmax(self(slices).float(), dim=1)
        found, drawn = logs.exp()[:, 1:], shares[:, 1:]
        overlap, sizes = (found * drawn).sum(dim=(0, 2, 3)), (found.square() + drawn.square()).sum(dim=(0, 2, 3))
        return 1 - ((2 * overlap + 1) / (sizes + 1)).mean() - 2 * (shares * logs).sum(dim=1).mean()
