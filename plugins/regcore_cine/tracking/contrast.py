"""What is matched, and how much each voxel counts.

Motion through thick slices leaves faint traces, which a change of brightness or a still neighbour can outweigh.
So it is sought in other images than motion within the slices.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import repeat

import attrs
import torch
from torch import Tensor

from regcore_cine.tracking.region import Region

_DARKEST, _BRIGHTEST = -0.5, 1.1
_MOST_BLOOD_GAIN = 1.3
_CLEAR_CHANGE = 0.3
_CONTRAST_MM = 8.0
_APEX_POWER = 8
_LEAST_WEIGHT = 0.4


@attrs.frozen(eq=False, kw_only=True)
class MatchedImages:
    images: Tensor
    """(F, Z, X, Y)."""
    weights: Tensor
    """(Z, X, Y) from 0 to 1."""
    trabeculae: Tensor
    """(Z, X, Y): the share of muscle in the reference's cavity, where that is to be conserved."""


def for_descent(region: Region) -> MatchedImages:
    """Blood of one brightness in all slices and frames, conserved muscle, and little weight on what is still."""
    levels = _blood_levels(region)
    usual = levels[region.reference]
    in_cavity = (2 * region.blurred(region.cavity, 3.0, across=False)).clamp(max=1)
    images = _levelled(region.images, (usual + (level - usual) * in_cavity for level in levels))
    changes = (region.blurred(image - images[region.reference], 1.5).abs() for image in images)
    change = region.blurred(max(changes, key=lambda each: float(each.sum())), 4.0)
    moving = (change / _CLEAR_CHANGE).clamp(max=1).square().maximum(region.near(region.heart, 1.5))
    # The heart slides past its neighbours, but for the apex, which stays with them.
    base, apex = region.ends()
    apical = ((region.positions[0] - base) / (apex - base)).clamp(0, 1)[:, None, None]
    weights = (moving + (1 - moving) * apical**_APEX_POWER) * region.near(region.heart, 10.0).clamp(min=0.6)
    interior = region.blurred(region.cavity, sum(region.spacing[1:]) / 2, across=False) > 0.8
    muscle = (0.9 - region.images[region.reference] / usual).clamp(0, 1)
    return MatchedImages(images=images, weights=weights, trabeculae=muscle * interior)


def within_slices(region: Region) -> MatchedImages:
    """The images nearly as they are, counting most at the ventricle."""
    images = _levelled(region.images, repeat(_blood_levels(region)[region.reference]))
    weights = region.near(region.heart, 6.0).clamp(min=_LEAST_WEIGHT)
    return MatchedImages(images=images, weights=weights, trabeculae=torch.zeros_like(weights))


def for_one_slice(region: Region) -> MatchedImages:
    """Local contrast alone, since blood that stays in a slice darkens while what flows into it is bright."""
    images = region.images.clamp(_DARKEST, _BRIGHTEST)
    detail = images - region.blurred(images, _CONTRAST_MM)
    contrast = (region.blurred(detail.square(), _CONTRAST_MM) + 0.03).sqrt()
    weights = region.near(region.heart, 10.0).clamp(min=0.6)
    return MatchedImages(images=0.35 * detail / contrast, weights=weights, trabeculae=torch.zeros_like(weights))


def _levelled(images: Tensor, gains: Iterable[Tensor]) -> Tensor:
    """A frame at a time, which takes a fraction of the memory."""
    levelled = torch.empty_like(images)
    for out, image, gain in zip(levelled, images, gains, strict=False):
        out[:] = torch.where(image > 0, image / gain, image).clamp(_DARKEST, _BRIGHTEST)
    return levelled


def _blood_levels(region: Region) -> Tensor:
    """(F, Z, 1, 1) brightness of blood against the usual one. Slices with little cavity take their neighbour's."""
    cavity = region.cavity > 0.5
    areas = cavity.sum(dim=(1, 2))
    slices = (areas > 0.15 * areas.max()).nonzero()[:, 0]
    if not len(slices):
        return torch.ones_like(region.images[..., :1, :1])
    pools = [region.images[:, index][:, cavity[index]] for index in slices]
    levels = torch.stack([pool.quantile(0.93, dim=1) for pool in pools], dim=1).clamp(min=0.3)
    usual = levels[region.reference]
    levels = (levels / usual).clamp(1 / _MOST_BLOOD_GAIN, _MOST_BLOOD_GAIN) * usual / usual.quantile(0.5)
    nearest = (torch.arange(len(areas), device=areas.device)[:, None] - slices).abs().argmin(dim=1)
    return levels[:, nearest, None, None]
