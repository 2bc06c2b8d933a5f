"""Linear interpolation for the inner loop of a fit, where PyTorch's 3D sampler would be most of the work."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from regcore_standard.numerics.sampling import interpolate

_MOST_ROWS = 2**17  # float32 places a point among this many to about a hundredth of a voxel


def interpolate_packed(images: Tensor, indices: Sequence[Tensor]) -> Tensor:
    """As `interpolate` does by default, with positions rounded by about 1e-7 voxels for each row of a volume.

    On a CPU only the 2D sampler is vectorised. So a volume's planes are laid end to end, as in memory, with each one's
    successor in further channels, and the two are blended.
    """
    order = sorted(range(2, images.ndim), key=images.stride, reverse=True)
    *sizes, _ = (images.shape[axis] for axis in order)
    if len(order) == 2 or sizes[0] < 2 or sizes[0] * sizes[1] > _MOST_ROWS:
        return interpolate(images, indices)
    (planes, height), (plane, row, column) = sizes, (indices[axis - 2] for axis in order)
    rows = images.permute(0, 1, *order).flatten(2, 3)
    if images.shape[1] == 1:  # a view, as an image is large
        pairs = rows[:, 0].unfold(1, (planes - 1) * height, height).mT
    else:
        pairs = torch.cat([rows[:, :, :-height], rows[:, :, height:]], dim=1)
    plane = plane.clamp(0, planes - 1)
    below = plane.detach().floor().clamp_(max=planes - 2)
    near, far = interpolate(pairs, [row.clamp(0, height - 1).add(below, alpha=height), column]).chunk(2, dim=1)
    return near.lerp(far, (plane - below)[:, None])
