"""Simulated mean diffusion images, on the shapes of labelled short-axis scans."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, lerp
from torch.nn.functional import grid_sample, interpolate

from regcore import Context, Series
from regcore_dtcmr.segmentation.chance import PLACES_MM, SIDE, Chance, above, smoothed
from regcore_dtcmr.segmentation.network import PIXEL_MM, WallNetwork
from regcore_dtcmr.segmentation.tissues import painted
from regcore_heart.segmentation.examples import CLASSES, Stack, labelled_stacks, require_labelled
from regcore_standard.learning.loop import hold_out, learn
from regcore_standard.learning.schedule import Schedule

_ELSEWHERE_SHARE = 0.14  # of the crops lie anywhere, so that other organs are learnt as background
_NO_CAVITY_WEIGHT = 0.2  # a diffusion protocol has few slices beyond the base or the apex
_ACQUIRED_PIXELS_MM = (1.8, 3.2)


class SimulatedMeans:
    """Random crops of every labelled slice of some cases, painted and scanned afresh at each draw."""

    def __init__(self, cases: Sequence[Series]) -> None:
        stacks = labelled_stacks(cases)
        self._slices = [(stack, index) for stack in stacks for index in range(len(stack.images))]
        weights = np.where([(s.classes[i] == CLASSES[-1]).any() for s, i in self._slices], 1, _NO_CAVITY_WEIGHT)
        self._chances = weights / weights.sum()

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """(count, 1, X, Y) images, and the (count, 4, X, Y) shares of each class."""
        chance = Chance(count, rng)
        bends = torch.stack([chance.texture(35.0) * chance.between(0, 3) for _ in range(2)], dim=-1)
        chosen = rng.choice(len(self._slices), count, p=self._chances)
        crops = torch.cat([_crop(self._slices[index], bend, rng) for index, bend in zip(chosen, bends, strict=True)])
        scan, shares = crops[:, :1], crops[:, 1:]
        # A reduced field of view fades out, and beyond an image's edge there is nothing.
        across = chance.ramp()
        fading = above(across.abs(), chance.between(45, 75), 30.0) * chance.sometimes(0.25)
        inside = 1 - above(across.abs(), chance.between(40, 75), PIXEL_MM) * chance.sometimes(0.3)
        images, shares = _scanned(painted(scan, shares, chance) * (1 - fading), chance) * inside, shares * inside
        return images, torch.cat([1 - shares.sum(dim=1, keepdim=True), shares], dim=1)


def _crop(chosen: tuple[Stack, int], bend_mm: Tensor, rng: np.random.Generator) -> Tensor:
    """(1, 4, X, Y): the scan and its structures, in any pose. The zoom is wide, as a pixel size may be a guess."""
    stack, index = chosen
    size, angle = np.array(stack.images.shape[1:]), rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [1, rng.choice([-1, 1])]
    zoom = np.exp(rng.normal(-0.04, 0.17) + rng.normal(0, 0.07, 2))
    centre = rng.uniform(0.1, 0.9, 2) * size if rng.random() < _ELSEWHERE_SHARE else stack.heart
    places = (PLACES_MM + bend_mm).numpy() @ (turn * zoom) + centre * stack.spacing + rng.normal(0, 12, 2)
    unit = torch.tensor(2 * places / (stack.spacing * (size - 1)) - 1, dtype=torch.float32).flip(-1)
    layers = torch.cat([stack.images[index, None], stack.classes[index] == CLASSES])
    return grid_sample(layers[None], unit, align_corners=True)


def _scanned(tissue: Tensor, chance: Chance) -> Tensor:
    """Displaced fat, a coil's shading, blur, coarse pixels, noise and its floor, and at times a clipped grey scale."""
    fat = above(tissue.roll(1, dims=0), chance.between(0.7, 1.5), 0.8) * above(chance.texture(30.0), 0.6, 1.0)
    images = tissue + fat * chance.between(0, 1) * chance.sometimes(0.12)
    images = images * (chance.ramp() * chance.between(0, 0.012) + chance.texture(45.0) * chance.between(0, 0.2)).exp()
    images = lerp(images, smoothed(images, 2.2), chance.between(-0.3, 1) * chance.sometimes(0.75))
    side = round(SIDE * PIXEL_MM / chance.rng.uniform(*_ACQUIRED_PIXELS_MM))
    images = interpolate(images, (side, side), mode="bilinear")
    floor = chance.between(0, 0.65) ** 2 * chance.sometimes(0.7)
    images = images.hypot(floor) + torch.randn_like(images) * chance.about(0.025, 0.8).clamp(max=0.2)
    images = torch.minimum(images.abs(), lerp(torch.tensor(9.0), chance.between(0.9, 2), chance.sometimes(0.15)))
    images = images.pow(chance.about(1, 0.12)) * chance.about(0.6, 0.4)
    return torch.as_tensor(interpolate(images, (SIDE, SIDE), mode="bilinear"))


def train(cases: Sequence[Series], schedule: Schedule, weights: str | Path, out: Path, context: Context) -> None:
    require_labelled(cases)
    training, validation = hold_out(cases, schedule.validation_share, context.seed)
    torch.manual_seed(context.seed)
    network = schedule.start(WallNetwork, weights)
    sets = SimulatedMeans(training), SimulatedMeans(validation)
    learn(network, network.objective, sets, schedule, out, context)
