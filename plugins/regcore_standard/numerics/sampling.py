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
    """(B, C, ...) values of images between their voxels, with gradients for both images and positions.

    Args:
        images: (B, C, *sizes), in 2D or 3D.
        indices: For each axis, (B, ...) positions in voxels. The first voxel's centre is 0.
        mode: As in `grid_sample`.
        padding: What lies beyond the outermost centres.

    Examples:
        >>> image = torch.tensor([[0.0, 1], [2, 3]])
        >>> interpolate(image[None, None], [torch.tensor([[0.5]]), torch.tensor([[1.0]])])
        tensor([[[2.]]])
    """
    pairs = zip(indices, images.shape[2:], strict=True)
    unit = torch.stack([along * (2 / max(1, size - 1)) - 1 for along, size in pairs][::-1], dim=-1)
    places = unit.reshape(len(images), *[1] * (len(indices) - 1), -1, len(indices))
    return grid_sample(images, places, mode, padding, align_corners=True).view(*images.shape[:2], *unit.shape[1:-1])
