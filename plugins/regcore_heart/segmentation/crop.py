"""Showing the network a part of each slice, at the pixel size that it learnt."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from regcore import Array, Box, Grid
from regcore_heart.segmentation.network import PIXEL_MM
from regcore_standard.numerics.separable import centred, filtered, gaussian_matrix, linear_matrix

FLIPS = (0, 3, 5, 6)
"""For test-time augmentation. The three bits of each mirror the rows, mirror the columns, and swap them."""

_SIDE_STEP = 16  # pixels; the network halves them often
_PIXELS_PER_BATCH = {"cpu": 2**17}  # keeps the features in the processor's cache
_PIXELS_PER_GPU_BATCH = 2**22  # a whole beat


class Crop:
    """A box of the slices, whose axis comes first in `grid`. With a `scale` below 1, a small heart is magnified."""

    def __init__(self, grid: Grid, box: Box, scale: float, device: torch.device) -> None:
        self.box, self._device = box, device
        self._inward: list[Tensor] = []
        self._outward: list[Tensor] = []
        self._read: list[slice] = []
        pixel_mm, cpu = PIXEL_MM * scale, torch.device("cpu")
        for part, size, gap in zip(box[1:], grid.shape[1:], grid.spacing[1:].tolist(), strict=True):
            known = (torch.arange(size) - (part.start + part.stop - 1) / 2) * gap
            count = _SIDE_STEP * math.ceil((part.stop - part.start) * gap / pixel_mm / _SIDE_STEP)
            pixels = centred(count, pixel_mm, cpu)
            inside = (pixels > known[0] - gap) & (pixels < known[-1] + gap)
            # Much finer voxels are averaged, or their noise would alias.
            fine = gap < 0.7 * pixel_mm
            inward = gaussian_matrix(pixels, known, 0.4 * pixel_mm) if fine else linear_matrix(pixels, known)
            first, last = inward.any(dim=0).nonzero()[[0, -1], 0].tolist()
            self._read.append(slice(first, last + 1))
            self._inward.append((inward * inside[:, None])[:, first : last + 1].to(device))
            self._outward.append(linear_matrix(known[part], pixels).to(device))

    def pixels(self, slices: Array | Sequence[Array], bright: float) -> Tensor:
        """What the network is shown of (..., X, Y) slices."""
        parts = np.array([np.asarray(own)[..., self._read[0], self._read[1]] for own in slices], order="C")
        return filtered(torch.from_numpy(parts).to(self._device), self._inward) / bright

    def probabilities(
        self,
        network: Callable[[Tensor], Tensor],
        stacks: Array | Sequence[Array],
        bright: float,
        slices: Array,
        flip: int = 0,
    ) -> Tensor:
        """(..., 4, S, X, Y) on the box's own voxels, for S of the `slices` of (..., Z, X, Y) stacks, under a flip."""
        images = self.pixels(stacks, bright)
        mirrored = [axis for axis, bit in ((-2, 1), (-1, 2)) if flip & bit]
        *leading, depth = images.shape[:-2]
        images = (images.mT if flip & 4 else images).flip(mirrored).flatten(0, -3)
        neighbours = np.arange(0, len(images), depth)[:, None, None] + (slices[:, None] + [-1, 0, 1]).clip(0, depth - 1)
        size = max(1, _PIXELS_PER_BATCH.get(self._device.type, _PIXELS_PER_GPU_BATCH) // images[0].numel())
        pairs = zip((-2, -1), self._outward[:: -1 if flip & 4 else 1], strict=True)
        outward, found = [matrix.flip(1) if axis in mirrored else matrix for axis, matrix in pairs], []
        for batch in torch.from_numpy(neighbours.reshape(-1, 3)).to(self._device).split(size):
            shares = filtered(network(images[batch]).softmax(dim=1), outward)
            found.append(shares.mT if flip & 4 else shares)
        return torch.unflatten(torch.cat(found), 0, (*leading, -1)).transpose(-3, -4).cpu()


def augmented_probabilities(
    network: Callable[[Tensor], Tensor],
    crops: Sequence[Crop],
    stacks: Array | Sequence[Array],
    bright: float,
    slices: Array,
) -> Tensor:
    """Test-time augmentation: the mean of `Crop.probabilities` over crops of one box, each under its own flip."""
    views = zip(crops, FLIPS, strict=False)
    each = (crop.probabilities(network, stacks, bright, slices, flip) for crop, flip in views)
    return reduce(Tensor.add_, each) / len(crops)
