"""What the long-axis views show of the motion, as a term of the stack's fit."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, InputError, Labels, Series, Transform, invert_points, move_points, resample
from regcore_cine.views.layout import FEWEST_FRAMES, View
from regcore_cine.views.phases import in_phase
from regcore_heart.size import heart_scale
from regcore_heart.wall import wall_of
from regcore_heart.wall.geometry import area_vectors

_GAP_MM = 3.5  # between the wall's points, in an adult
_FREE_WALL_EVERY = 2
_NEARLY_FULL = 0.85  # of the cavity's largest area
_DILATION_MM = 25.0  # the most that an adult's wall moves out from end-systole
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
        return cls._along(np.concatenate(paths, axis=1), np.concatenate(normals), stack.reference, scale, device)

    @classmethod
    def rereferenced(cls, view: Series, other: Series, track: Transform, device: torch.device) -> ViewTracks:
        """For one slice's own fit, from the track of the same frames with another reference and its labels."""
        wall = other.mask("wall")
        assert wall is not None
        scale = heart_scale(wall, view.grid)
        path = move_points(track.cpu(), _wall_points(other, scale), range(len(view)))
        return cls._along(path, np.broadcast_to(view.grid.normal, path.shape[1:]), view.reference, scale, device)

    @classmethod
    def _along(cls, path: Array, normals: Array, reference: int, scale: float, device: torch.device) -> ViewTracks:
        places, planes = (torch.tensor(part, dtype=torch.float32, device=device) for part in (path, normals))
        return cls(points=places[reference], normals=planes, displacements=places - places[reference], scale=scale)

    def __call__(self, motion: Transform) -> Tensor:
        """mean 2δ² (√(1 + d²/δ²) − 1), about d² in an adult's mm², of the distances d within the planes."""
        frames = torch.arange(len(self.displacements), device=self.points.device)
        misses = motion(self.points, frames) - self.points - self.displacements
        squares = (misses.square().sum(dim=-1) - (misses * self.normals).sum(dim=-1).square()) / self.scale**2
        return 2 * _AGREED_MM**2 * ((1 + squares / _AGREED_MM**2).sqrt() - 1).mean()

    def products(self) -> Tensor:
        """(F, F) inner products of the frames' displacements."""
        return self.displacements.flatten(1) @ self.displacements.flatten(1).T


def at_end_diastole(view: Series, track: Transform) -> Series | None:
    """A long-axis slice that was labelled in systole, with its fullest frame as the reference and its labels there."""
    if view.grid.ndim != 2 or view.labels is None or len(view) < FEWEST_FRAMES:
        return None
    try:
        wall = wall_of(view)
    except InputError:
        return None
    if wall.view != "long-axis":
        return None
    areas = np.abs(area_vectors(move_points(track.cpu(), wall.outline[0, 0], range(len(view)))) @ wall.normal)
    if areas[view.reference] > _NEARLY_FULL * areas.max():
        return None
    frame, box = int(areas.argmax()), view.grid.box_around(wall.points, _DILATION_MM * wall.scale)
    back = torch.from_numpy(invert_points(track, view.grid.crop(box).points(), frame)[0])
    values = np.zeros_like(view.labels.values)
    values[box] = resample(view.labels.values, view.grid, back, "nearest").reshape(values[box].shape)
    return attrs.evolve(view, reference=frame, labels=Labels(values, view.labels.names), segmentation=None)


def _wall_points(view: Series, scale: float) -> Array:
    """(N, 3): the left ventricle's wall, as its mean position in each cell of a lattice."""
    wall = view.mask("wall")
    assert wall is not None
    grid, voxels = view.grid, np.argwhere(wall)
    cells = np.unique(voxels * grid.spacing // (_GAP_MM * scale), axis=0, return_inverse=True)[1].ravel()
    counts = np.bincount(cells)
    means = np.stack([np.bincount(cells, column) / counts for column in voxels.T], axis=1)
    return grid.to_world(means[counts >= np.median(counts) / 2])
