"""Painting a slice as diffusion weighting shows it, with the wall at about 1 and other contrasts left to chance."""

from __future__ import annotations

import torch
from torch import Tensor, lerp

from regcore_dtcmr.segmentation.random_batch import RandomBatch, above, smoothed

_GREY_LEVELS = (0.08, 0.25, 0.5, 0.8, 1.15)  # of a scan that is 1 where bright: from lung, by muscle, to fat


def painted(scan: Tensor, shares: Tensor, random: RandomBatch) -> Tensor:
    """(B, 1, X, Y) from a scan of any contrast, which gives the organs' layout, and its (B, 3, X, Y) structures."""
    right, wall, cavity = shares.split(1, dim=1)
    pools, left = right + cavity, wall + cavity
    plain = random.sometimes(0.07)  # a phantom, or a heart outside the body
    image = _organs(scan, random)
    image = _with_fat(image, left + right, random) * (1 - plain)

    muscle = _muscle(wall, left, random)
    reach = smoothed(right, 5.0) + 0.015 * random.texture(6.0) * smoothed(right, 8.0).sqrt()
    thick = torch.maximum(random.sometimes(0.1), plain * random.sometimes(0.6))
    level = lerp(random.between(0.1, 0.36), random.between(0.01, 0.1), thick)
    free_wall = above((reach / level).clamp(min=0).sqrt(), 1.0, 0.25) * (1 - random.sometimes(0.12))
    image = lerp(image, muscle * lerp(random.between(0.3, 1.1), torch.ones(1), plain), free_wall)

    trabeculae = _trabeculae(scan, wall, pools, random) * (1 - plain)
    pool = lerp(_blood(pools, right, random), muscle * random.between(0.7, 1.15), trabeculae)
    return torch.as_tensor(image * (1 - left - right).clamp(min=0) + wall * muscle + pools * pool)


def _organs(scan: Tensor, random: RandomBatch) -> Tensor:
    """The scan's grey levels, each given a new brightness, and over them solid and hollow organs."""
    scan = lerp(scan, smoothed(scan, 2.0), random.between(0, 1)) * random.about(1, 0.2)
    usual = random.about(0.5, 0.5)
    levels = [random.between(0, 0.6) ** 3 * 2, *(usual * random.about(1, 0.6) for _ in _GREY_LEVELS[1:])]
    image = levels[0]
    for index in range(1, len(levels)):
        low, high = _GREY_LEVELS[index - 1 : index + 1]
        image = image + (levels[index] - levels[index - 1]) * above(scan, (low + high) / 2, high - low)
    image = lerp(image, scan * random.about(1.1, 0.4), random.sometimes(0.25))
    image = image * (random.texture(25.0) * random.between(0, 0.5)).exp()

    ragged, grain = random.texture(14.0), random.texture(5.0)
    for share, nearest_mm, farthest_mm, radii_mm in ((0.4, 65, 100, (35, 65)), (0.35, 40, 80, (10, 32))):
        depth_mm = random.between(*radii_mm) - random.distance(nearest_mm, farthest_mm) + ragged * random.between(0, 4)
        rim = random.about(0.95, 0.5)
        content = lerp(rim, random.about(0.4, 1.0).clamp(max=3), random.sometimes(0.5))
        organ = lerp(rim, content, above(depth_mm, random.between(2, 9), 2.0)) * (grain * random.between(0, 0.25)).exp()
        image = lerp(image, organ, above(depth_mm, 0.0, 2.0) * random.sometimes(share))
    return image


def _with_fat(image: Tensor, heart: Tensor, random: RandomBatch) -> Tensor:
    """Stretches of fat or fluid on the heart, suppressed or bright."""
    rim = above(smoothed(heart, 4.0), random.between(0.08, 0.4), 0.1)
    stretches = above(random.texture(18.0), random.between(-1.2, 1.2), 0.6) * random.sometimes(0.5)
    return lerp(image, random.about(0.4, 0.9).clamp(max=2.5), rim * stretches)


def _muscle(wall: Tensor, left: Tensor, random: RandomBatch) -> Tensor:
    """With bands where the fibres turn across the wall, and stretches that have lost signal or hold oedema."""
    bands = smoothed(wall, 2.5) * random.between(-0.35, 0.15) + smoothed(left, 4.0) * random.between(-0.4, 0.4)
    patches = random.texture(18.0) * random.between(0, 0.22) + random.texture(4.0) * random.between(0, 0.1)
    lost = above(random.texture(22.0), random.between(0.5, 1.5), 1.2) * random.between(0.2, 0.85)
    return (bands + patches).exp() * (1 - lost * random.sometimes(0.3))


def _blood(pools: Tensor, right: Tensor, random: RandomBatch) -> Tensor:
    """Mostly dark, at times grey or bright, and brighter where it is slow."""
    level = lerp(random.between(0, 0.7) ** 2, random.between(0.4, 2.2), random.sometimes(0.17))
    level = level * (random.texture(12.0) * random.between(0, 0.3) + right * random.between(-0.4, 0.2)).exp()
    slow = (1 - smoothed(pools, 4.0)) * above(random.texture(12.0), random.between(-1, 1), 1.5)
    return level + slow * random.between(0, 2.2) ** 2 / 2 * random.sometimes(0.3)


def _trabeculae(scan: Tensor, wall: Tensor, pools: Tensor, random: RandomBatch) -> Tensor:
    """The share of muscle within the pools: where the scan looks like its wall, and in lumps along their edges."""
    blood, muscle = (
        (scan * part).sum((2, 3), keepdim=True) / (part.sum((2, 3), keepdim=True) + 1e-3) for part in (pools, wall)
    )
    likeness = (scan - blood) * (muscle - blood) / ((muscle - blood).square() + 1e-3)
    seen = above(likeness, random.between(0.15, 0.6), 0.45)
    lumps = above(random.texture(4.5) - 3.5 * smoothed(pools, 6.0), random.between(-2.6, -1.2), 0.7)
    return torch.maximum(seen * random.sometimes(0.7), lumps * random.sometimes(0.35))
