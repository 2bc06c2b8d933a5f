"""The terms of the tracker's objective that compare the motion with something: images, labels or a prediction."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import torch
from torch import Tensor

from regcore import Context, Loss, Penalty, Series, Step
from regcore_cine.tracking.raster import Raster
from regcore_cine.tracking.region import Region
from regcore_cine.tracking.wall_terms import wall_normals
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


def following(predicted: Tensor, weight_per_mm2: float, sliding: float, raster: Raster, region: Region) -> Penalty:
    """The wall's mean squared distance from where (F, N, 3) displacements at the raster's points take it.

    Slices show least of how far the wall slides along itself towards the apex, so that part counts by a share.
    """
    normals_at = wall_normals(region.series, predicted.device)
    assert normals_at is not None
    wall, normals = normals_at(raster.points)
    (own,) = torch.nonzero(wall, as_tuple=True)
    axis, normals = normals.new_tensor(region.series.grid.normal), normals.T[own]
    meridians = torch.nn.functional.normalize(axis - normals * (normals @ axis)[:, None] * P["tangent"], dim=1)
    targets, shares = (predicted + raster.points)[:, own], wall[own] / wall.sum()

    def term(step: Step) -> Tensor:
        misses = step.moved.index_select(1, own) - targets[step.frames]
        squares = misses.square().sum(dim=-1) - (1 - sliding) * (misses * meridians).sum(dim=-1).square()
        return weight_per_mm2 / region.scale**2 * (squares @ shares).mean()

    return term


P = {"tangent": 1}
