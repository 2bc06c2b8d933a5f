"""The autoencoder that separates a frame's anatomy from its contrast (after DisQ, Yang et al. 2022)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from regcore_dtcmr.texture.images import blur
from regcore_dtcmr.texture.layers import UNet, convolution, silent_head
from regcore_dtcmr.texture.weights import Network

ANATOMY_CHANNELS = 6
CONTRAST_CHANNELS = 8
DECODER_WIDTH = 16
SHADING_PIXELS = 7.0


class ContrastVAE(Network):
    """Anatomy is a map at full resolution. Contrast is too coarse to draw an edge.

    Contrast has two parts: the image's `shading`, and a learnt code that scales and shifts the
    anatomy's features. Images are compressed intensities (B, 1, X, Y).
    """

    kind = "contrast-vae"

    def __init__(self) -> None:
        super().__init__()
        self.anatomy_encoder = UNet(2, ANATOMY_CHANNELS, widths=(16, 32, 32, 48))
        self.contrast_encoder = nn.Sequential(
            convolution(1, 8, stride=2),
            convolution(8, 16, stride=2),
            convolution(16, 32, stride=2),
            nn.Conv2d(32, 2 * CONTRAST_CHANNELS, 1),
        )
        self.modulation = nn.Sequential(
            nn.Conv2d(CONTRAST_CHANNELS, 32, 1), nn.LeakyReLU(0.2), nn.Conv2d(32, 2 * DECODER_WIDTH, 1)
        )
        self.features = nn.Conv2d(ANATOMY_CHANNELS + 1, DECODER_WIDTH, 1)
        self.decoder = nn.Sequential(
            nn.LeakyReLU(0.2), convolution(DECODER_WIDTH, DECODER_WIDTH), silent_head(DECODER_WIDTH, 1)
        )

    def anatomy(self, images: Tensor) -> Tensor:
        """(B, ANATOMY_CHANNELS, X, Y)."""
        unshaded = images / shading(images) - 1
        result: Tensor = unshaded + self.anatomy_encoder(torch.cat([unshaded, images - 1], dim=1))
        return result

    def contrast(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The code's mean and log variance, each (B, CONTRAST_CHANNELS, X / 8, Y / 8)."""
        mean, log_variance = blur(self.contrast_encoder(images - 1), 1.0).chunk(2, dim=1)
        return mean, log_variance - 4

    def decode(self, anatomy: Tensor, code: Tensor, shade: Tensor) -> Tensor:
        """The image of `anatomy` in the contrast of `code` and `shade`."""
        gain, offset = (
            functional.interpolate(
                part.contiguous(memory_format=torch.channels_last), anatomy.shape[-2:], mode="bilinear"
            )
            for part in self.modulation(code).chunk(2, dim=1)
        )
        features = self.features(torch.cat([anatomy, shade - 1], dim=1).contiguous(memory_format=torch.channels_last))
        result: Tensor = shade * (1 + anatomy[:, :1] + self.decoder(features + features * gain + offset))
        return result

    def forward(self, fixed: Tensor, moving: Tensor) -> Tensor:
        """The moving images' anatomy in the fixed image's contrast."""
        return self.decode(self.anatomy(moving), self.contrast(fixed)[0], shading(fixed).expand_as(moving))


def shading(images: Tensor) -> Tensor:
    """The brightness of each neighbourhood, kept above zero."""
    return blur(images.abs(), SHADING_PIXELS) + 0.05
