"""Reading tensors between their voxels, by voxel index. `regcore.sample` reads them at world points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import grid_sample


def interpolate(
    images: Tensor,
    indices: Sequence[Tensor],
    mode: Literal["bilinear", "bicubic", "nearest"] = "bilinear",
    padding: Literal["border", "zeros", "reflection"] = "border",
) -> Tensor:
    """(B, C, ...) values of (B, C, *sizes) images in 2D or 3D. `indices` has a (B, ...) tensor for each axis."""
    pairs = zip(indices, images.shape[2:], strict=True)
    unit = torch.stack([along * (2 / max(1, size - 1)) - 1 for along, size in pairs][::-1], dim=-1)
    places = unit.reshape(len(images), *[1] * (len(indices) - 1), -1, len(indices))
    return grid_sample(images, places, mode, padding, align_corners=True).view(*images.shape[:2], *unit.shape[1:-1])


class Slabs:
    """(F, Z, X, Y) images, prepared for linear interpolation many times over, at twice their memory.

    The slices lie end to end in one tall picture, beside their steps to the next slice, because torch vectorises
    interpolation in 2D and not in 3D. Positions along X are good to about Z · X / 10⁷ of a voxel.
    """

    def __init__(self, images: Tensor) -> None:
        self.shape = images.shape[1:]
        steps = [images.diff(dim=1, append=images[:, -1:])] if self.shape[0] > 1 else []
        self._table = torch.stack([images, *steps], dim=1).flatten(2, 3)

    def read(self, z: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """(F, ...) intensities at (F, ...) voxel indices, held constant beyond the border."""
        layers, rows, _ = self.shape
        if layers == 1:
            return interpolate(self._table, (x, y))[:, 0]
        z = z.clamp(0, layers - 1)
        below = z.detach().floor()
        values, steps = interpolate(self._table, (x.clamp(0, rows - 1).add(below, alpha=rows), y)).unbind(1)
        return torch.addcmul(values, steps, z - below)
