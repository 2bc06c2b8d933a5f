"""One slice of a registration, as plain arrays, with how its tissue moved."""

from __future__ import annotations

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Grid, Registration
from regcore_dtcmr.analysis.gradients import gradients_of


@attrs.frozen(eq=False, kw_only=True)
class RegisteredSlice:
    """X and Y are the slice's two voxel axes, in stored order."""

    index: int
    grid: Grid
    before: Array
    """(F, X, Y) as acquired."""
    after: Array
    """(F, X, Y) registered."""
    gradients: tuple[Array, Array] | None
    """(F,) b-values in s/mm² and (F, 3) RAS directions."""
    wall: Array | None
    """(X, Y), or None where none is labelled."""
    shifts_mm: Array
    """(F, X, Y, 3) along `axes`."""
    axes: Array
    """(3, 3) right-handed RAS rows: along X, along Y, and across the slice."""
    usable: Array
    """(F, X, Y): whether the tissue stayed within the image."""
    area_ratio: Array
    """(F, X, Y), zero or less in a fold."""
    turned_axes: tuple[Tensor, Tensor, Tensor]
    """Where the local rotation takes each of `axes`: (3, F, X, Y) components along `axes`."""

    @property
    def spacing_mm(self) -> Array:
        return in_plane_spacing(self.grid)

    def directions_in_reference(self, directions: Array) -> Array:
        """(F, X·Y, 3): (F, 3) RAS gradient directions turned back with each voxel's tissue to the reference."""
        local = torch.tensor(self.axes @ directions.T, dtype=torch.float32)[..., None, None]
        turned = torch.stack([(axis * local).sum(dim=0) for axis in self.turned_axes], dim=-1)
        return (turned.flatten(1, 2) @ torch.tensor(self.axes, dtype=torch.float32)).numpy()


def in_plane_spacing(grid: Grid) -> Array:
    return np.delete(grid.spacing, grid.slice_axis)


@torch.no_grad()
def slice_of(registration: Registration, index: int) -> RegisteredSlice:
    series = registration.series
    box, across = series.grid.slice_box(index), series.grid.slice_axis
    grid = series.grid.crop(box)
    axes = np.vstack([grid.basis, np.cross(*grid.basis)])
    moved = registration.transform.map_grid(grid, torch.arange(len(series))).squeeze(1 + across)

    def along(rows: Array, vectors: Tensor) -> Tensor:
        return torch.einsum("ij,...j->i...", vectors.new_tensor(rows), vectors)

    shifts = along(axes, moved - moved.new_tensor(grid.points().squeeze(across)))
    whole = series.grid
    indices = along(whole.inverse[:3, :3] / np.array(whole.shape)[:, None], moved - moved.new_tensor(whole.centre))
    first, second = torch.gradient(shifts, spacing=in_plane_spacing(grid).tolist(), dim=(2, 3))
    first[0] += 1
    second[1] += 1
    normal = _cross(first, second)
    wall = series.mask("wall")
    return RegisteredSlice(
        index=index,
        grid=grid,
        before=np.stack([frame[box].squeeze(across) for frame in series.frames]),
        after=np.ascontiguousarray(registration.registered[:, *box].squeeze(1 + across)),
        gradients=gradients_of(series, index),
        wall=wall[box].squeeze(across) if wall is not None and wall[box].any() else None,
        shifts_mm=shifts.movedim(0, -1).numpy(),
        axes=axes,
        usable=(indices.abs().amax(dim=0) <= 0.5).numpy(),
        area_ratio=normal[2].numpy(),
        turned_axes=_nearest_rotation(first, second, _unit(normal)),
    )


def _nearest_rotation(first: Tensor, second: Tensor, normal: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The polar decomposition's rotation, in closed form, from the images of two orthonormal tangents."""
    turned = _unit(first + _cross(second, normal))
    return turned, _cross(normal, turned), normal


def _cross(a: Tensor, b: Tensor) -> Tensor:
    return torch.stack([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))])


def _unit(vectors: Tensor) -> Tensor:
    return vectors * (vectors.square().sum(dim=0) + 1e-20).rsqrt()
