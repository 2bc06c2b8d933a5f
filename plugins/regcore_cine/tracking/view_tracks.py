"""What the long-axis views show of the motion, as a term of the stack's fit."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Series, Transform, move_points
from regcore_cine.views.layout import View
from regcore_cine.views.phases import in_phase
from regcore_heart.size import heart_scale

_GAP_MM = 3.5  # between the wall's points, in an adult
_FREE_WALL_EVERY = 2
_AGREED_MM = 2.0  # a track that is further from the motion than this counts less


@attrs.frozen(eq=False, kw_only=True)
class ViewTracks:
    """N points of the walls in all views, in the aligned stack's world and at its F frames."""

    points: Tensor
    """(N, 3) in the stack's reference frame."""
    normals: Tensor
    """(N, 3) of their planes."""
    displacements: Tensor
    """(F, N, 3) within those planes."""
    scale: float

    @classmethod
    def of(
        cls, stack: Series, views: Mapping[str, View], tracks: Mapping[str, Transform], device: torch.device
    ) -> ViewTracks:
        """From each view's own transform."""
        wall = stack.mask("wall")
        assert wall is not None
        scale, paths, normals = heart_scale(wall, stack.grid), [], []
        for name, view in views.items():
            own = move_points(tracks[name], _wall_points(view, scale), range(len(view.series))) + view.shift
            paths.append(np.tensordot(in_phase(stack, view.series), own, 1))
            normals.append(np.broadcast_to(view.series.grid.normal, own.shape[1:]))
        path, planes = (
            torch.tensor(np.concatenate(parts, axis=-2), dtype=torch.float32, device=device)
            for parts in (paths, normals)
        )
        start = path[stack.reference]
        return cls(points=start, normals=planes, displacements=path - start, scale=scale)

    def __call__(self, motion: Transform) -> Tensor:
        """mean 2δ² (√(1 + d²/δ²) − 1), about d² in an adult's mm², of the distances d within the planes."""
        frames = torch.arange(len(self.displacements), device=self.points.device)
        misses = motion(self.points, frames) - self.points - self.displacements
        squares = (misses.square().sum(dim=-1) - (misses * self.normals).sum(dim=-1).square()) / self.scale**2
        return 2 * _AGREED_MM**2 * ((1 + squares / _AGREED_MM**2).sqrt() - 1).mean()

    def products(self) -> Tensor:
        """(F, F) inner products of the frames' displacements."""
        return self.displacements.flatten(1) @ self.displacements.flatten(1).T


def _wall_points(view: View, scale: float) -> Array:
    """(N, 3): the left ventricle's wall, as its mean position in each cell of a lattice, and the right's free wall."""
    wall = view.series.mask("wall")
    assert wall is not None
    grid, voxels = view.series.grid, np.argwhere(wall)
    cells = np.unique(voxels * grid.spacing // (_GAP_MM * scale), axis=0, return_inverse=True)[1].ravel()
    counts = np.bincount(cells)
    means = np.stack([np.bincount(cells, column) / counts for column in voxels.T], axis=1)
    left = grid.to_world(means[counts >= np.median(counts) / 2])
    return left if view.free_wall is None else np.concatenate([left, view.free_wall[::_FREE_WALL_EVERY]])
