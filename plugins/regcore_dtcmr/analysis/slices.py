"""One slice of a registration, as plain arrays, with how its tissue moved."""

from __future__ import annotations

from collections.abc import Iterator

import attrs
import numpy as np
import torch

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

    @property
    def spacing_mm(self) -> Array:
        return np.delete(self.grid.spacing, self.grid.slice_axis)

    def least_area_ratios(self) -> Array:
        """(F,), zero or less where a frame has a fold."""
        return np.array([(x[0] * y[1] - x[1] * y[0]).min() for x, y in self._tangents()])

    def directions_in_reference(self, directions: Array) -> Array:
        """(F, X·Y, 3): (F, 3) RAS gradient directions turned back with each voxel's tissue to the reference."""
        axes = self.axes.astype(np.float32)
        turned = np.empty((len(directions), 3, self.after[0].size), np.float32)
        for out, direction, tangents in zip(turned, directions.astype(np.float32), self._tangents(), strict=True):
            out[:] = axes.T @ (axes @ direction @ _nearest_rotation(*tangents))
        return turned.swapaxes(1, 2)

    def _tangents(self) -> Iterator[tuple[Array, Array]]:
        """Where each frame takes the slice's two axes: (3, X·Y) components along `axes`.

        A frame at a time stays in the processor's cache.
        """
        spacing_mm = self.spacing_mm.tolist()
        for shifts in np.moveaxis(self.shifts_mm, -1, 1):
            first, second = (slopes.reshape(3, -1) for slopes in np.gradient(shifts, *spacing_mm, axis=(1, 2)))
            first[0] += 1
            second[1] += 1
            yield first, second


@torch.no_grad()
def slice_of(registration: Registration, index: int) -> RegisteredSlice:
    series, whole = registration.series, registration.series.grid
    box, across = whole.slice_box(index), whole.slice_axis
    grid = whole.crop(box)
    axes = np.vstack([grid.basis, np.cross(*grid.basis)])
    moved = registration.transform.map_grid(grid, torch.arange(len(series))).squeeze(1 + across).numpy()
    points = np.moveaxis(grid.points().squeeze(across), -1, 0).astype(np.float32, "C")
    centre = whole.centre.astype(np.float32)[:, None, None]
    to_shares = whole.inverse[:3, :3] / np.array(whole.shape)[:, None]

    def along(rows: Array, vectors: Array) -> Array:
        return np.tensordot(rows.astype(np.float32), vectors, 1)

    shifts, usable = np.empty((len(moved), *points.shape), np.float32), np.empty(moved.shape[:-1], bool)
    for frame, places in enumerate(np.moveaxis(moved, -1, 1)):
        places = np.ascontiguousarray(places)
        shifts[frame] = along(axes, places - points)
        usable[frame] = (np.abs(along(to_shares, places - centre)) <= 0.5).all(axis=0)
    wall = series.mask("wall")
    return RegisteredSlice(
        index=index,
        grid=grid,
        before=np.stack([frame[box].squeeze(across) for frame in series.frames]),
        after=np.ascontiguousarray(registration.registered[:, *box].squeeze(1 + across)),
        gradients=gradients_of(series, index),
        wall=wall[box].squeeze(across) if wall is not None and wall[box].any() else None,
        shifts_mm=np.moveaxis(shifts, 1, -1),
        axes=axes,
        usable=usable,
    )


def _nearest_rotation(first: Array, second: Array) -> Array:
    """The polar decomposition's rotation, in closed form, from the (3, N) images of two orthonormal tangents.

    It is (3, 3, N): for each axis, the components of where it turns to.
    """
    normal = _unit(_cross(first, second))
    turned = _unit(first + _cross(second, normal))
    return np.array([turned, _cross(normal, turned), normal])


def _cross(a: Array, b: Array) -> Array:
    return np.array([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))])


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.sqrt(np.square(vectors).sum(axis=0) + 1e-20))
