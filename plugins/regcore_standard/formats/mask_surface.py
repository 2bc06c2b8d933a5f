"""A smooth, closed surface round a mask: its voxels' outer faces, relaxed as in Gibson's surface nets (1998)."""

from __future__ import annotations

import attrs
import numpy as np
from scipy import sparse

from regcore import Array, Grid

_ROUNDS = 25
_SHRINK, _SWELL = 0.5, -0.53  # Taubin's (1995) pair of steps, which smooths without losing volume
_FURTHEST_VOXELS = 0.45


@attrs.frozen(eq=False)
class MaskSurface:
    points: Array
    """(P, 3) RAS mm."""
    triangles: Array
    """(T, 3), anticlockwise seen from outside."""
    voxels: Array
    """(V, 3) indices of the mask's voxels that touch the surface."""
    voxel_of_triangle: Array
    """(T,) rows of `voxels`."""

    def at_points(self, values: Array) -> Array:
        """(V,) values of the voxels, averaged over the triangles that meet at each point."""
        corners = self.triangles.ravel()
        return np.asarray(np.bincount(corners, values[self.voxel_of_triangle].repeat(3)) / np.bincount(corners))


def mask_surface(mask: Array, grid: Grid) -> MaskSurface:
    owners, corners = _outer_faces(mask)
    lattice, quads = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    quads = quads.reshape(-1, 4)
    if np.linalg.det(grid.affine) < 0:
        quads = quads[:, ::-1]
    voxels, owner = np.unique(owners, axis=0, return_inverse=True)
    points = grid.to_world(_relaxed(lattice - 0.5, quads, grid))
    return MaskSurface(points, quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3), voxels, owner.ravel().repeat(2))


def _outer_faces(mask: Array) -> tuple[Array, Array]:
    """Each face's (Q, 3) voxel and (Q, 4, 3) corners; corner i lies half a voxel before voxel i."""
    padded = np.pad(mask, 1)
    owners, corners = [], []
    for axis in range(3):
        across, first, second = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        square = np.array([0 * first, first, first + second, second])
        for side, face in ((1, square + across), (-1, square[::-1])):
            voxels = np.argwhere(padded & ~np.roll(padded, -side, axis)) - 1
            owners.append(voxels)
            corners.append(voxels[:, None] + face)
    return np.concatenate(owners), np.concatenate(corners)


def _relaxed(start: Array, quads: Array, grid: Grid) -> Array:
    links = sparse.csr_array((np.ones(quads.size), (quads.ravel(), np.roll(quads, 1, axis=1).ravel())))
    degree = links.sum(axis=1)[:, None]
    slack = _FURTHEST_VOXELS * (np.array(grid.shape) > 1)  # one slice keeps its thickness
    points = start
    for step in (_SHRINK, _SWELL) * _ROUNDS:
        points = points + step * (links @ points / degree - points)
    return np.asarray(points.clip(start - slack, start + slack))
