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
