"""A rough rigid alignment by trial, for frames that start too far apart for gradients to bring them together."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from regcore import Array, Context, Domain, Grid, Series, Transform, component, option, warped
from regcore_standard.models.affine import affine_from
from regcore_standard.numerics.information import entropies, joint_histogram
from regcore_standard.samplers.random_points import random_points
from regcore_standard.solvers.pyramid import PyramidLevel, check_planes, finest_mm, intensity_ranges

_KEPT = 12  # of the trials, which are then refined
_VOXELS_ACROSS = 32
_POINTS, _BINS = 768, 8
_OFFSPRING, _ROUNDS, _NARROWING = 24, 8, 0.75
_TRIALS_PER_CHUNK = 128


@component
class RigidSearch:
    """Tries the smaller image all over the larger, and refines the poses that share the most information.

    The pose that the headers give is always among those refined. The result is good to a few voxels.
    """

    trials: int = option(default=2048, at_least=_KEPT, at_most=1_000_000, help="Random poses to begin with.")
    turn_deg: float = option(default=40.0, at_least=0, at_most=180, help="The largest turn among them.")

    @property
    def in_words(self) -> str:
        return "a search among rigid poses for the most mutual information"

    def check(self, series: Series) -> None:
        check_planes(series)

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        series, matrices = warped(series, earlier), np.tile(np.eye(4), (len(series), 1, 1))
        for frame in context.steps(len(series)):
            if frame == series.reference or np.ptp(series.frames[frame]) == 0:
                continue
            order = sorted((series.reference, frame), key=lambda index: series.grids[index].extent.prod())
            pair = Series(frames=[series.frames[i] for i in order], grids=tuple(series.grids[i] for i in order))
            matrix = self._best_pose(pair, context)
            matrices[frame] = matrix if order[0] == series.reference else np.linalg.inv(matrix)
        return affine_from(Domain.of(series), matrices)

    def _best_pose(self, pair: Series, context: Context) -> Array:
        """The 4×4 world matrix that takes the first frame into the second."""
        small, large = pair.grids
        score = _OverlapInformation(pair, context)
        turn = math.radians(self.turn_deg)
        places = random_points(large, None, self.trials, context)()
        poses = torch.stack([places, _random_turns(small, self.trials, context) * turn], dim=-2)
        given = poses.new_tensor(np.array([[grid.centre, np.zeros(3)] for grid in pair.grids]))
        poses = torch.cat([given, poses[score(poses).topk(_KEPT).indices]])
        basis = poses.new_tensor(small.basis)
        for index in range(_ROUNDS):
            shifts = torch.randn(len(poses) * _OFFSPRING, small.ndim, generator=context.generator).to(poses)
            turns = _random_turns(small, len(shifts), context) * min(turn, 0.35)
            changes = torch.stack([shifts * poses.new_tensor(small.extent / 20) @ basis, turns], dim=-2)
            changes = changes.unflatten(0, (len(poses), _OFFSPRING)) * _NARROWING**index
            changes[:, 0] = 0
            families = poses[:, None] + changes
            scores, best = score(families.flatten(0, 1)).view(len(poses), -1).max(dim=1)
            poses = families[torch.arange(len(poses)), best]
        place, turned = poses[scores.argmax()].cpu().double()
        matrix = np.eye(4)
        matrix[:3, :3] = _rotations(turned[None])[0].numpy()
        matrix[:3, 3] = place.numpy() - matrix[:3, :3] @ small.centre
        return matrix


class _OverlapInformation:
    """Mutual information times the share of points in the overlap, so that a sliver of overlap cannot win."""

    def __init__(self, pair: Series, context: Context) -> None:
        grid = pair.grid
        factor = float(grid.extent.max()) / _VOXELS_ACROSS / finest_mm(grid)
        self._level = PyramidLevel(pair, intensity_ranges(pair, "frame"), max(1.0, factor), context.device)
        points = random_points(grid, None, _POINTS, context)()
        self._offsets = points - points.new_tensor(grid.centre)
        self._fixed = self._read(0, points)

    def __call__(self, poses: Tensor) -> Tensor:
        """A score for each of (T, 2, 3) poses: where the first frame's centre goes, and a rotation vector."""
        return torch.cat([self._score(chunk) for chunk in poses.split(_TRIALS_PER_CHUNK)])

    def _score(self, poses: Tensor) -> Tensor:
        points = self._offsets @ _rotations(poses[:, 1]).mT + poses[:, :1]
        inside = self._level.contains(torch.tensor([1]), points.view(1, -1, 3)).view(len(poses), -1).float()
        apart, together = entropies(joint_histogram(self._fixed, self._read(1, points), _BINS, inside))
        return (apart - together) * inside.sum(dim=1)

    def _read(self, frame: int, points: Tensor) -> Tensor:
        # The square root spreads out MR images, whose tissue is dark beside a little bright fat or blood.
        return self._level.read(torch.tensor([frame]), points.view(1, -1, 3)).view(points.shape[:-1]).sqrt()


def _random_turns(grid: Grid, count: int, context: Context) -> Tensor:
    """(count, 3) rotation vectors of up to 1 radian; for a slice, about its normal."""
    axes = torch.randn(count, 3, generator=context.generator)
    if grid.ndim == 2:
        axes = axes[:, :1] * axes.new_tensor(grid.normal)
    angles = torch.rand(count, 1, generator=context.generator)
    return (torch.nn.functional.normalize(axes) * angles).to(context.device)


def _rotations(vectors: Tensor) -> Tensor:
    return torch.matrix_exp(torch.linalg.cross(torch.eye(3).to(vectors)[None], vectors[:, None]))
