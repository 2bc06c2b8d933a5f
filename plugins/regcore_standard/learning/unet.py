"""The U-Net (Ronneberger et al. 2015) that every network here is built round."""

from __future__ import annotations

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int, stride: int = 1, *, normalised: bool = False) -> nn.Sequential:
    """A 3×3 convolution, its batch normalisation if `normalised`, and its activation."""
    layer = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=not normalised)
    nn.init.kaiming_normal_(layer.weight, a=0.2)
    return nn.Sequential(layer, *([nn.BatchNorm2d(outputs)] if normalised else []), nn.LeakyReLU(0.2, inplace=True))


def silent_head(inputs: int, outputs: int) -> nn.Conv2d:
    """A 1×1 convolution that starts at zero, so that training starts from a sensible default."""
    layer = nn.Conv2d(inputs, outputs, 1)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class UNet(nn.Module):
    """(B, inputs, X, Y) to (B, outputs, X, Y) for any X and Y, halving once for each later width.

    `depths` are the residual convolutions that each level adds on the way down.
    """

    def __init__(
        self, inputs: int, outputs: int, widths: tuple[int, ...], depths: tuple[int, ...] = (), normalised: bool = False
    ) -> None:
        super().__init__()
        block, pairs = partial(convolution, normalised=normalised), list(pairwise(widths))
        self.stem = block(inputs, widths[0])
        self.downs = nn.ModuleList(block(fine, coarse, stride=2) for fine, coarse in pairs)
        self.narrows = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairs[::-1])
        self.ups = nn.ModuleList(block(fine, fine) for fine, _ in pairs[::-1])
        self.head = silent_head(widths[0], outputs)
        self.residuals = nn.ModuleList(
            nn.Sequential(*(_Residual(block(width, width)) for _ in range(depth)))
            for width, depth in zip(widths, depths or [0] * len(widths), strict=True)
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.decode(self.encode(images))

    def encode(self, images: Tensor) -> list[Tensor]:
        """The features of each level, finest first."""
        features, skips = images.contiguous(memory_format=torch.channels_last), []
        for down, residuals in zip([self.stem, *self.downs], self.residuals, strict=True):
            skips.append(features := residuals(down(features)))
        return skips

    def decode(self, skips: list[Tensor]) -> Tensor:
        features = skips[-1]
        for narrow, up, skip in zip(self.narrows, self.ups, skips[-2::-1], strict=True):
            features = up(skip + functional.interpolate(narrow(features), skip.shape[-2:]))
        result: Tensor = self.head(features).contiguous()
        return result


class _Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = features + self[0](features)
        return result
