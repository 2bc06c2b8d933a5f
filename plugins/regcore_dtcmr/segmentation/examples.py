"""Simulated mean diffusion images, on the shapes of labelled short-axis scans."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, lerp
from torch.nn.functional import grid_sample, interpolate

from regcore import Series
from regcore_dtcmr.segmentation.network import PIXEL_MM
from regcore_dtcmr.segmentation.random_batch import PLACES_MM, SIDE, RandomBatch, above, smoothed
from regcore_dtcmr.segmentation.tissues import painted
from regcore_heart.segmentation.examples import CLASSES, LabelledStack, labelled_stacks, random_turn

_ELSEWHERE_SHARE = 0.14  # of the crops lie anywhere, so that other organs are learnt as background
_NO_CAVITY_WEIGHT = 0.2  # a diffusion protocol has few slices beyond the base or the apex
_ACQUIRED_PIXELS_MM = (1.8, 3.2)


class SimulatedMeans:
    """Random crops of every labelled slice of some cases, painted and scanned afresh at each draw."""

    def __init__(self, cases: Sequence[Series]) -> None:
        stacks = labelled_stacks(cases)
        self._slices = [(stack, index) for stack in stacks for index in range(len(stack.images))]
        weights = np.where([(s.classes[i] == CLASSES[-1]).any() for s, i in self._slices], 1, _NO_CAVITY_WEIGHT)
        self._probabilities = weights / weights.sum()

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """(count, 1, X, Y) images, and the (count, 4, X, Y) shares of each class."""
        random = RandomBatch(count, rng)
        bends = torch.stack([random.texture(35.0) * random.between(0, 3) for _ in range(2)], dim=-1)
        chosen = rng.choice(len(self._slices), count, p=self._probabilities)
        crops = torch.cat([_crop(self._slices[index], bend, rng) for index, bend in zip(chosen, bends, strict=True)])
        scan, shares = crops[:, :1], crops[:, 1:]
        # A reduced field of view fades out, and beyond an image's edge there is nothing.
        across = random.ramp()
        fading = above(across.abs(), random.between(45, 75), 30.0) * random.sometimes(0.25)
        inside = 1 - above(across.abs(), random.between(40, 75), PIXEL_MM) * random.sometimes(0.3)
        images, shares = _scanned(painted(scan, shares, random) * (1 - fading), random) * inside, shares * inside
        return images, torch.cat([1 - shares.sum(dim=1, keepdim=True), shares], dim=1)


def _crop(chosen: tuple[LabelledStack, int], bend_mm: Tensor, rng: np.random.Generator) -> Tensor:
    """(1, 4, X, Y): the scan and its structures, in any pose. The zoom is wide, as a pixel size may be a guess."""
    stack, index = chosen
    size, turn = np.array(stack.images.shape[1:]), random_turn(rng)
    zoom = np.exp(rng.normal(-0.04, 0.17) + rng.normal(0, 0.07, 2))
    centre = rng.uniform(0.1, 0.9, 2) * size if rng.random() < _ELSEWHERE_SHARE else stack.heart
    places = (PLACES_MM + bend_mm).numpy() @ (turn * zoom) + centre * stack.spacing + rng.normal(0, 12, 2)
    unit = torch.tensor(2 * places / (stack.spacing * (size - 1)) - 1, dtype=torch.float32).flip(-1)
    layers = torch.cat([stack.images[index, None], stack.classes[index] == CLASSES])
    return grid_sample(layers[None], unit, align_corners=True)


def _scanned(tissue: Tensor, random: RandomBatch) -> Tensor:
    """Displaced fat, a coil's shading, blur, coarse pixels, noise and its floor, and at times a clipped grey scale."""
    fat = above(tissue.roll(1, dims=0), random.between(0.7, 1.5), 0.8) * above(random.texture(30.0), 0.6, 1.0)
    images = tissue + fat * random.between(0, 1) * random.sometimes(0.12)
    images = images * (random.ramp() * random.between(0, 0.012) + random.texture(45.0) * random.between(0, 0.2)).exp()
    images = lerp(images, smoothed(images, 2.2), random.between(-0.3, 1) * random.sometimes(0.75))
    side = round(SIDE * PIXEL_MM / random.rng.uniform(*_ACQUIRED_PIXELS_MM))
    images = interpolate(images, (side, side), mode="bilinear")
    floor = random.between(0, 0.65) ** 2 * random.sometimes(0.7)
    images = images.hypot(floor) + torch.randn_like(images) * random.about(0.025, 0.8).clamp(max=0.2)
    images = torch.minimum(images.abs(), lerp(torch.tensor(9.0), random.between(0.9, 2), random.sometimes(0.15)))
    images = images.pow(random.about(1, 0.12)) * random.about(0.6, 0.4)
    return torch.as_tensor(interpolate(images, (SIDE, SIDE), mode="bilinear"))
