"""Showing the network a part of each slice, at the pixel size that it learnt."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from regcore import Array, Box, Grid
from regcore_heart.segmentation.network import PIXEL_MM
from regcore_standard.numerics.separable import centred, filtered, gaussian_matrix, linear_matrix

FLIPS = (0, 3, 5, 6)
"""For test-time augmentation. The three bits of each mirror the rows, mirror the columns, and swap them."""

_SIDE_STEP = 16  # pixels; the network halves them often
_PIXELS_PER_BATCH = 2**17  # keeps the features in the processor's cache


class Crop:
    """A box of the slices, whose axis comes first in `grid`. With a `scale` below 1, a small heart is magnified."""

    def __init__(self, grid: Grid, box: Box, scale: float, device: torch.device) -> None:
        self.box, self._device = box, device
        self._inward: list[Tensor] = []
        self._outward: list[Tensor] = []
        pixel_mm = PIXEL_MM * scale
        for part, size, gap in zip(box[1:], grid.shape[1:], grid.spacing[1:].tolist(), strict=True):
            known = (torch.arange(size, device=device) - (part.start + part.stop - 1) / 2) * gap
            count = _SIDE_STEP * math.ceil((part.stop - part.start) * gap / pixel_mm / _SIDE_STEP)
            pixels = centred(count, pixel_mm, device)
            inside = (pixels > known[0] - gap) & (pixels < known[-1] + gap)
            # Much finer voxels are averaged, or their noise would alias.
            fine = gap < 0.7 * pixel_mm
            inward = gaussian_matrix(pixels, known, 0.4 * pixel_mm) if fine else linear_matrix(pixels, known)
            self._inward.append(inward * inside[:, None])
            self._outward.append(linear_matrix(known[part], pixels))

    def pixels(self, slices: Array, bright: float) -> Tensor:
        """What the network is shown of (S, X, Y) slices."""
        return filtered(torch.from_numpy(slices).to(self._device), self._inward) / bright

    def probabilities(
        self, network: Callable[[Tensor], Tensor], stack: Array, bright: float, slices: Array, flip: int = 0
    ) -> Tensor:
        """(4, S, X, Y) on the box's own voxels, for S of the `slices` of a (Z, X, Y) stack, under one of `FLIPS`."""
        needed, places = np.unique((slices[:, None] + [-1, 0, 1]).clip(0, len(stack) - 1), return_inverse=True)
        images = self.pixels(stack[needed], bright)
        mirrored = [axis for axis, bit in ((-2, 1), (-1, 2)) if flip & bit]
        images = (images.mT if flip & 4 else images).flip(mirrored)[places.reshape(-1, 3)]
        batches = images.split(max(1, _PIXELS_PER_BATCH // images[0, 0].numel()))
        found = torch.cat([network(batch).softmax(dim=1) for batch in batches]).flip(mirrored)
        return filtered(found.mT if flip & 4 else found, self._outward).transpose(0, 1).cpu()


def augmented_probabilities(
    network: Callable[[Tensor], Tensor], crops: Sequence[Crop], stack: Array, bright: float, slices: Array
) -> Tensor:
    """Test-time augmentation: the mean of `Crop.probabilities` over crops of one box, each under its own flip."""
    views = zip(crops, FLIPS, strict=False)
    return torch.stack([crop.probabilities(network, stack, bright, slices, flip) for crop, flip in views]).mean(dim=0)
