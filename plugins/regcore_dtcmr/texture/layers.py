"""The small U-Net that both networks are built round."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    """A 3×3 convolution and its activation."""
    layer = nn.Conv2d(inputs, outputs, 3, stride, padding=1)
    nn.init.kaiming_normal_(layer.weight, a=0.2)
    return nn.Sequential(layer, nn.LeakyReLU(0.2, inplace=True))


def silent_head(inputs: int, outputs: int) -> nn.Conv2d:
    """A 1×1 convolution that starts at zero, so that training starts from a sensible default."""
    layer = nn.Conv2d(inputs, outputs, 1)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class UNet(nn.Module):
    """(B, inputs, X, Y) to (B, outputs, X, Y) for any X and Y, halving once for each later width."""

    def __init__(self, inputs: int, outputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.stem = convolution(inputs, widths[0])
        pairs = list(pairwise(widths))
        self.downs = nn.ModuleList(convolution(fine, coarse, stride=2) for fine, coarse in pairs)
        self.narrows = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairs[::-1])
        self.ups = nn.ModuleList(convolution(fine, fine) for fine, _ in pairs[::-1])
        self.head = silent_head(widths[0], outputs)

    def forward(self, images: Tensor) -> Tensor:
        skips = [self.stem(images.contiguous(memory_format=torch.channels_last))]
        for down in self.downs:
            skips.append(down(skips[-1]))
        features = skips.pop()
        for narrow, up in zip(self.narrows, self.ups, strict=True):
            skip = skips.pop()
            features = up(skip + functional.interpolate(narrow(features), skip.shape[-2:]))
        result: Tensor = self.head(features).contiguous()
        return result
