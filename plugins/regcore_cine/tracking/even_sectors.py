"""A prior for a study that has no prediction: the sectors of a ring shorten alike, unless the images insist."""

from __future__ import annotations

from functools import lru_cache

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Context, Penalty, Series, Step
from regcore_heart.wall import CAP, wall_of
from regcore_standard.numerics.robust import pseudo_huber
from regcore_standard.regularizers.at_points import AtPoints

_SECTORS = 8
_SLIGHT = 0.02  # of stretch. A larger difference, as of a scar, is resisted no harder.


@attrs.frozen
class EvenSectors:
    """weight · mean 2δ² (√(1 + d²/δ²) − 1), where d is a sector's mean circumferential stretch less its third's.

    A smooth ring does not show where along it the tissue goes, so noise would pass for regional disease.
    """

    weight: float

    def prepare(self, series: Series, context: Context) -> Penalty:
        wall = wall_of(series)
        turns = (wall.bearings[:, None] * _SECTORS / (2 * np.pi) - np.arange(_SECTORS) + _SECTORS / 2) % _SECTORS
        sectors, thirds = (1 - np.abs(turns - _SECTORS / 2)).clip(0), wall.levels[:, None] == np.arange(CAP)
        values = np.zeros((3 + _SECTORS + CAP, *series.grid.shape), np.float32)
        values[:, *wall.voxels.T] = np.hstack([wall.along, sectors, thirds]).T
        maps = AtPoints(values, series.grid, context.device)

        @lru_cache(maxsize=1)
        def in_wall(points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            """Which M points lie in the wall, their (3, 1, M) directions, and their (M, third, sector) shares."""
            along, around, levels = maps(points).split([3, _SECTORS, CAP])
            (kept,) = torch.nonzero(along.norm(dim=0) > 0.5, as_tuple=True)
            shares = (levels[:, None, kept] * around[:, kept]).permute(2, 0, 1)
            return kept, (along / along.norm(dim=0))[:, None, kept], shares

        def penalty(step: Step) -> Tensor:
            kept, along, shares = in_wall(step.points)
            lines = (step.jacobians.movedim((2, 3), (0, 1)).index_select(3, kept) * along).sum(dim=1)
            sums = torch.tensordot((lines.square().sum(dim=0) + 1e-6).sqrt(), shares, 1)
            sizes = shares.sum(dim=0) + 1e-6
            apart = sums / sizes - sums.sum(dim=2, keepdim=True) / sizes.sum(dim=1, keepdim=True)
            costs = 2 * _SLIGHT * pseudo_huber(apart.square(), _SLIGHT)
            return self.weight * torch.sum(costs * sizes / sizes.sum()) / len(costs)

        return penalty
