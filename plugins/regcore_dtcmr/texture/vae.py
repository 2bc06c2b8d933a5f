"""The autoencoder that separates a frame's anatomy from its contrast (after DisQ, Yang et al. 2022)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from regcore_dtcmr.texture.images import blur
from regcore_dtcmr.texture.unet import SHIPPED
from regcore_standard.learning.unet import UNet, convolution, silent_head
from regcore_standard.learning.weights import Network

ANATOMY_CHANNELS = 6
CONTRAST_CHANNELS = 8
DECODER_WIDTH = 16
LEVELS_PIXELS = 4.0


class ContrastVAE(Network):
    """Anatomy is a map at full resolution. Contrast is too coarse to draw an edge.

    Contrast has two parts: the image's `levels`, and a learnt code that scales and shifts the
    anatomy's features. Images are compressed intensities (B, 1, X, Y).
    """

    kind = "contrast-vae"
    shipped = SHIPPED

    def __init__(self) -> None:
        super().__init__()
        self.anatomy_encoder = UNet(3, ANATOMY_CHANNELS, widths=(16, 32, 32, 48))
        self.contrast_encoder = nn.Sequential(
            convolution(1, 8, stride=2),
            convolution(8, 16, stride=2),
            convolution(16, 32, stride=2),
            nn.Conv2d(32, 2 * CONTRAST_CHANNELS, 1),
        )
        self.modulation = nn.Sequential(
            nn.Conv2d(CONTRAST_CHANNELS, 32, 1), nn.LeakyReLU(0.2), nn.Conv2d(32, 2 * DECODER_WIDTH, 1)
        )
        self.features = nn.Conv2d(ANATOMY_CHANNELS + 2, DECODER_WIDTH, 1)
        self.decoder = nn.Sequential(
            nn.LeakyReLU(0.2), convolution(DECODER_WIDTH, DECODER_WIDTH), silent_head(DECODER_WIDTH, 1)
        )

    def anatomy(self, images: Tensor) -> Tensor:
        """(B, ANATOMY_CHANNELS, X, Y)."""
        dark, step = levels(images).split(1, dim=1)
        height = (images - dark) / step - 0.5
        result: Tensor = height + self.anatomy_encoder(torch.cat([2 * height, images - 1, 2 * step - 1], dim=1))
        return result

    def contrast(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The code's mean and log variance, each (B, CONTRAST_CHANNELS, X / 8, Y / 8)."""
        mean, log_variance = blur(self.contrast_encoder(images - 1), 1.0).chunk(2, dim=1)
        return mean, log_variance - 4

    def decode(self, anatomy: Tensor, code: Tensor, level: Tensor) -> Tensor:
        """The image of `anatomy` in the contrast of `code` and `level`."""
        gain, offset = (
            functional.interpolate(
                part.contiguous(memory_format=torch.channels_last), anatomy.shape[-2:], mode="bilinear"
            )
            for part in self.modulation(code).chunk(2, dim=1)
        )
        features = self.features(
            torch.cat([2 * anatomy, 2 * level - 1], dim=1).contiguous(memory_format=torch.channels_last)
        )
        height: Tensor = anatomy[:, :1] + self.decoder(features + features * gain + offset)
        return level[:, :1] + level[:, 1:] * (height + 0.5)

    def forward(self, fixed: Tensor, moving: Tensor) -> Tensor:
        """The moving images' anatomy in the fixed image's contrast."""
        return self.decode(self.anatomy(moving), self.contrast(fixed)[0], levels(fixed).expand(len(moving), -1, -1, -1))


def levels(images: Tensor) -> Tensor:
    """(B, 2, X, Y): the intensity of the dark tissue in each neighbourhood, and the step up to its bright tissue.

    Unlike a local mean, these hardly change when an edge between the two moves.
    """
    images = images.abs() + 0.1
    sums = blur(torch.cat([images**power for power in (-2, -3, 3, 2)], dim=1), LEVELS_PIXELS)
    dark, bright = (sums[:, ::2] / sums[:, 1::2]).split(1, dim=1)
    return torch.cat([dark - 0.1, bright - dark + 0.1], dim=1)
