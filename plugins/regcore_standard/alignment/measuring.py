"""The numbers of an alignment, for one frame at a time."""

from __future__ import annotations

import math

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Grid, Series, Transform, move_points, resample
from regcore_standard.numerics.determinants import determinant
from regcore_standard.numerics.information import entropies, joint_histogram
from regcore_standard.solvers.pyramid import lands_in

_VOXELS_PER_SLAB = 2**20
_POINTS, _BINS = 2**15, 32


@attrs.frozen(kw_only=True)
class FrameAlignment:
    """All but the overlap are taken where the frame covers the reference."""

    frame: int
    nmi_before: float
    nmi_after: float
    overlap_percent: float
    mean_displacement_mm: float
    jacobian_min: float
    jacobian_max: float
    folded_percent: float


@torch.no_grad()
def volume_change(transform: Transform, series: Series, frame: int) -> tuple[Array, Array]:
    """(X, Y, Z): J from the moved positions of each voxel's neighbours, and whether the voxel lands in the frame."""
    grid, axes = series.grid, list(series.grid.axes)
    volumes, covered = (np.empty(grid.shape, kind, order="F") for kind in (np.float32, bool))
    cut = max(reversed(axes), key=lambda axis: grid.shape[axis])
    size = grid.shape[cut]
    thickness = max(2, _VOXELS_PER_SLAB * size // math.prod(grid.shape))
    for start in range(0, size, thickness):
        first = max(0, start - 1)
        slab = grid.crop(_along(cut, first, start + thickness + 1))
        moved = transform.map_grid(slab, torch.tensor([frame]))[0]
        own, place = _along(cut, start - first, start - first + thickness), _along(cut, start, start + thickness)
        volumes[place] = _volume_ratios(moved.numpy(), grid)[own]
        covered[place] = lands_in(series.grids[frame], moved.transpose(0, 2)).numpy().T[own]
    return volumes, covered


def measure(transform: Transform, series: Series, frame: int, volumes: Array) -> FrameAlignment:
    """`volumes` holds J at the voxels that land in the frame."""
    grid, other = series.grid, series.grids[frame]
    points = grid.to_world(np.random.default_rng(0).random((_POINTS, 3)) * (np.array(grid.shape) - 1))
    start, end = torch.tensor(points, dtype=torch.float32), torch.from_numpy(move_points(transform, points, [frame])[0])
    fixed = resample(series.frames[series.reference], grid, start)

    def shared(where: Tensor) -> float:
        inside = lands_in(other, where)
        return normalised_information(
            fixed[inside.numpy()], resample(series.frames[frame], other, where)[inside.numpy()]
        )

    known = volumes if len(volumes) else np.array([np.nan])
    return FrameAlignment(
        frame=frame,
        nmi_before=shared(start),
        nmi_after=shared(end),
        overlap_percent=100 * len(volumes) / math.prod(grid.shape),
        mean_displacement_mm=float((end - start).norm(dim=-1)[lands_in(other, end)].mean()),
        jacobian_min=float(known.min()),
        jacobian_max=float(known.max()),
        folded_percent=100 * float(np.mean(known <= 0)),
    )


def normalised_information(first: Array, second: Array) -> float:
    """(H(F) + H(M)) / H(F, M): 1 for unrelated intensities, or too few to tell, and 2 for equal ones."""
    if len(first) < _BINS**2:
        return 1.0
    rows, columns = (np.interp(values, np.percentile(values, (0.5, 99.5)), (0, 1)) for values in (first, second))
    apart, together = entropies(joint_histogram(torch.from_numpy(rows), torch.from_numpy(columns), _BINS))
    return float(apart / together) if together > 0 else 1.0


def _along(axis: int, start: int, stop: int) -> tuple[slice, ...]:
    return tuple(slice(start, stop) if index == axis else slice(None) for index in range(3))


def _volume_ratios(moved: Array, grid: Grid) -> Array:
    """J of (X, Y, Z, 3) moved voxel centres, by central differences."""
    edges = np.empty((*moved.shape, 3), np.float32, order="F")  # each spans two voxels
    for axis in range(3):
        lines, edge = moved.swapaxes(0, axis), edges[..., axis].swapaxes(0, axis)
        if axis in grid.axes:
            np.subtract(lines[2:], lines[:-2], out=edge[1:-1])
            edge[0], edge[-1] = 2 * (lines[1] - lines[0]), 2 * (lines[-1] - lines[-2])
        else:
            edge[:] = 2 * grid.affine[:3, axis]
    unmoved = float(determinant(2 * grid.affine[:3, :3]))
    # Plane by plane, so that the products stay in the processor's cache.
    return np.array([determinant(plane).T / unmoved for plane in np.moveaxis(edges, 2, 0)]).T
