"""The network that labels the mean image of one slice."""

from __future__ import annotations

from pathlib import Path

from torch import Tensor
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from regcore_heart.segmentation.network import dice_and_cross_entropy
from regcore_heart.structures import STRUCTURES
from regcore_standard.learning.unet import UNet
from regcore_standard.learning.weights import Network
from regcore_standard.numerics.separable import blurred

PIXEL_MM = 1.8
_WIDTHS = (32, 48, 64, 72)
_SURROUNDINGS_MM = 22.0
_DARKEST = 0.02  # of the bright tissue; fainter surroundings are not amplified further


class WallNetwork(Network):
    """(B, 1, X, Y) images, about 1 where bright and with even X and Y, to (B, 4, X, Y) logits.

    It sees √(I / local root mean square of I), which neither a coil's shading nor a bright organ far away changes.
    """

    kind = "diffusion-unet"
    shipped = Path(__file__).with_name("trained")

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(4, 4 * (1 + len(STRUCTURES)), _WIDTHS, depths=(1, 1, 1, 1), normalised=True)

    def forward(self, images: Tensor) -> Tensor:
        power = blurred(images.square(), [_SURROUNDINGS_MM / PIXEL_MM] * 2).float()
        relative = (images.clamp(min=0) * (power + _DARKEST**2).rsqrt()).sqrt()
        return pixel_shuffle(self.unet(pixel_unshuffle(2.5 * relative - 2, 2)), 2)

    def objective(self, images: Tensor, shares: Tensor) -> Tensor:
        return dice_and_cross_entropy(self(images), shares)
