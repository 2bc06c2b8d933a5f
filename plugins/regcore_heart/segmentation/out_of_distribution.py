"""Telling scans from drawings. The network labels a phantom as confidently as a patient, but was never tested on one.

A linear discriminant of its features is fitted to the training slices against drawings of their labels.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from regcore_heart.segmentation.examples import TrainingCrops, augment_intensities, per_example, smooth_noise
from regcore_heart.segmentation.network import SliceNetwork

_BATCHES, _BATCH_SIZE = 60, 16
_SHRINKAGE = 0.03


@torch.no_grad()
def fit_discriminant(network: SliceNetwork, examples: TrainingCrops, seed: int) -> None:
    """Set the network's discriminant, so that its out-of-distribution score is 0 for scans and 1 for drawings."""
    rng, device = np.random.default_rng(seed), network.discriminant.device
    torch.manual_seed(seed)
    pairs = []
    for _ in range(_BATCHES):
        images, shares = examples.draw(_BATCH_SIZE, rng)
        drawings = augment_intensities(_drawn(shares, rng).expand_as(images), rng)
        with_cavity = shares[:, -1].mean(dim=(1, 2)) > 0.01
        pairs.append([network.eval().appearance(part[with_cavity, 1].to(device)) for part in (images, drawings)])
    scanned, drawn = (torch.cat(part).double() for part in zip(*pairs, strict=True))
    spread, apart = scanned.T.cov() + drawn.T.cov(), scanned.mean(dim=0) - drawn.mean(dim=0)
    direction = torch.linalg.solve(spread + (_SHRINKAGE * spread.diag() + 1e-9).diag(), apart)
    direction /= direction @ apart
    network.discriminant.copy_(torch.cat([direction, -(drawn.mean(dim=0) @ direction)[None]]))


def _drawn(shares: Tensor, rng: np.random.Generator) -> Tensor:
    """(B, 1, X, Y): smooth structures of even brightness, among a few organs, with a little texture."""
    count = len(shares)

    def between(low: float, high: float) -> Tensor:
        return per_example(rng.uniform(low, high, count))

    def blobs(cells: int, low: float, high: float) -> Tensor:
        return (15 * (smooth_noise(count, 1, cells, rng) - between(low, high))).sigmoid()

    for _ in range(3):
        shares = avg_pool2d(shares, 3, 1, 1, count_include_pad=False)
    outside, right, wall, cavity = (12 * shares).softmax(dim=1).split(1, dim=1)
    body, blood, muscle = between(0, 0.45), between(0.7, 1), between(0.1, 0.4)
    for cells in (3, 4, 5):
        body = torch.lerp(body, between(0, 0.9), blobs(cells, 0.3, 2.5))
    texture = 0.1 * between(0, 1) ** 2 * smooth_noise(count, 1, int(rng.integers(10, 50)), rng)
    image: Tensor = outside * (body + texture) + wall * (muscle + texture) + right * blood
    image += cavity * torch.lerp(blood, muscle, blobs(14, 1, 4))
    return image + torch.randn_like(image) * between(0, 0.03)
