"""What the long-axis views show of the motion, as a term of the stack's fit."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Series, Step, Transform, move_points
from regcore_cine.views.layout import View
from regcore_cine.views.phases import in_phase
from regcore_heart.size import heart_scale
from regcore_standard.numerics.robust import pseudo_huber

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
            right = np.empty((0, 3)) if view.free_wall is None else view.free_wall[::_FREE_WALL_EVERY]
            points = np.concatenate([_wall_points(view.series, scale), right])
            own = move_points(tracks[name].cpu(), points, range(len(view.series))) + view.shift
            paths.append(np.tensordot(in_phase(stack, view.series), own, 1))
            normals.append(np.broadcast_to(view.series.grid.normal, own.shape[1:]))
        places, planes = (
            torch.tensor(np.concatenate(part, axis=-2), dtype=torch.float32, device=device) for part in (paths, normals)
        )
        start = places[stack.reference]
        return cls(points=start, normals=planes, displacements=places - start, scale=scale)

    def __call__(self, step: Step) -> Tensor:
        """About the mean square of the distances from the tracks within their planes, in an adult's mm²."""
        misses = step.transform(self.points, step.frames) - self.points - self.displacements[step.frames]
        squares = (misses.square().sum(dim=-1) - (misses * self.normals).sum(dim=-1).square()) / self.scale**2
        return 2 * _AGREED_MM * pseudo_huber(squares, _AGREED_MM, torch.mean)


def _wall_points(view: Series, scale: float) -> Array:
    """(N, 3): the left ventricle's wall, as its mean position in each cell of a lattice."""
    wall = view.mask("wall")
    assert wall is not None
    grid, voxels = view.grid, np.argwhere(wall)
    cells = np.unique(voxels * grid.spacing // (_GAP_MM * scale), axis=0, return_inverse=True)[1].ravel()
    counts = np.bincount(cells)
    means = np.stack([np.bincount(cells, column) / counts for column in voxels.T], axis=1)
    return grid.to_world(means[counts >= np.median(counts) / 2])
