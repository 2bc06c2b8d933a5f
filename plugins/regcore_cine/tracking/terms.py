"""The terms of the tracker's objective that compare the motion with something: images, labels or a prediction."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import torch
from torch import Tensor

from regcore import Context, Loss, Penalty, Series, Step
from regcore_cine.tracking.region import Region
from regcore_standard.losses.weighting import weighted_loss
from regcore_standard.solvers.matching import Matcher
from regcore_standard.solvers.pyramid import PyramidLevel, finest_mm


def blurred_frames(
    series: Series, blur_mm: float, context: Context, only: Collection[int] | None = None
) -> PyramidLevel:
    """Of a series whose intensities run from 0 to 1."""
    factor = 2 * blur_mm / finest_mm(series.grid)
    return PyramidLevel(series, np.tile((0, 1), (len(series), 1)), factor, context.device, only)


def matching(
    loss: Loss, series: Series, frames: PyramidLevel, to_reference: float, to_neighbours: float, context: Context
) -> Penalty:
    """The loss between the reference and each frame, and between each frame and the next round the cycle, weighted."""
    matcher = Matcher(loss, frames, series, context.device)

    def term(step: Step) -> Tensor:
        fixed, moved, weights = matcher.samples(step)
        value = to_reference * weighted_loss(loss, fixed.expand_as(moved), moved, weights)
        if not to_neighbours:
            return value
        cycle = torch.cat([fixed, moved, fixed])
        return value + to_neighbours * weighted_loss(loss, cycle[:-1], cycle[1:], torch.cat([weights, weights[-1:]]))

    return term


def following(targets: Tensor, wall: Tensor, weight_per_mm2: float, through_plane: float, region: Region) -> Penalty:
    """The mean squared distance from (F, N, 3) targets, of the points that have an (N,) share of wall.

    Thick slices show little of the motion through them, so that part counts by the share `through_plane`.
    """
    (own,) = torch.nonzero(wall, as_tuple=True)
    targets, shares = targets[:, own], wall[own] / wall.sum()
    normal = targets.new_tensor(region.series.grid.normal)

    def term(step: Step) -> Tensor:
        misses = step.moved.index_select(1, own) - targets[step.frames]
        squares = misses.square().sum(dim=-1) - (1 - through_plane) * (misses @ normal).square()
        return weight_per_mm2 / region.scale**2 * (squares @ shares).mean()

    return term
