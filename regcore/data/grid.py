"""Voxel grids placed in the world. The world is RAS millimetres."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from regcore.errors import InputError

Array = NDArray[Any]
Box = tuple[slice, ...]

SAME_PLACE_MM = 1e-3  # above the rounding of a header's float32


def _as_shape(shape: Any) -> tuple[int, ...]:
    sizes = tuple(int(size) for size in shape)
    return sizes + (1,) * (3 - len(sizes))


def _as_affine(affine: ArrayLike) -> Array:
    return np.array(affine, dtype=np.float64)


@attrs.frozen(eq=False)
class Grid:
    """Three voxel axes and the 4×4 affine from voxel indices to the world. A slice has one axis of length 1.

    Examples:
        >>> grid = Grid((64, 48), np.diag([1.5, 1.5, 8, 1]))
        >>> grid.shape, grid.ndim, grid.to_world([2, 4, 0])
        ((64, 48, 1), 2, array([3., 6., 0.]))
    """

    shape: tuple[int, ...] = attrs.field(converter=_as_shape)
    affine: Array = attrs.field(converter=_as_affine)

    def __attrs_post_init__(self) -> None:
        if len(self.shape) != 3 or min(self.shape) < 1:
            raise InputError(f"an image needs two or three non-empty spatial axes, not shape {self.shape}")
        if self.affine.shape != (4, 4) or not np.isfinite(self.affine).all():
            raise InputError("an image's affine must be a finite 4×4 matrix")
        if np.linalg.matrix_rank(self.affine[:3, :3]) < 3:
            raise InputError("an image's affine is singular: a voxel size is zero, or two axes coincide")

    @cached_property
    def spacing(self) -> Array:
        """Voxel size along each of the three axes, mm."""
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    @cached_property
    def axes(self) -> tuple[int, ...]:
        """The voxel axes that are longer than one voxel: two for a slice, three for a volume."""
        return tuple(axis for axis, size in enumerate(self.shape) if size > 1)

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @cached_property
    def slice_axis(self) -> int:
        """The axis across the slices: the one of length 1, else the coarsest, else the shortest."""
        return max(
            range(3),
            key=lambda axis: (self.shape[axis] == 1, round(float(self.spacing[axis]), 3), -self.shape[axis], axis),
        )

    @property
    def slices_first(self) -> list[int]:
        """The three voxel axes: the one across the slices, then the others in order."""
        return sorted(range(3), key=lambda axis: axis != self.slice_axis)

    @cached_property
    def normal(self) -> Array:
        """Unit normal of the slices, pointing towards higher slice indices."""
        across = self.inverse[self.slice_axis, :3]
        return np.asarray(across / np.linalg.norm(across))

    @cached_property
    def basis(self) -> Array:
        """(ndim, 3) orthonormal world directions along `axes`; exactly those unless the grid is sheared."""
        q, r = np.linalg.qr(self.affine[:3, list(self.axes)])
        return np.asarray((q * np.sign(np.diag(r))).T)

    @cached_property
    def centre(self) -> Array:
        """(3,) world position."""
        return self.to_world((np.array(self.shape) - 1) / 2)

    @cached_property
    def extent(self) -> Array:
        """(ndim,) size along `basis` in mm, out to the voxels' faces."""
        edges = (self.affine[:3, :3] * self.shape)[:, list(self.axes)]
        return np.asarray(np.abs(self.basis @ edges).sum(axis=1))

    @cached_property
    def inverse(self) -> Array:
        """The affine from the world to voxel indices."""
        return np.linalg.inv(self.affine)

    def to_world(self, indices: ArrayLike) -> Array:
        """(..., 3) voxel indices to world points."""
        return np.asarray(np.asarray(indices) @ self.affine[:3, :3].T + self.affine[:3, 3])

    def to_index(self, points: ArrayLike) -> Array:
        """(..., 3) world points to continuous voxel indices."""
        return np.asarray(np.asarray(points) @ self.inverse[:3, :3].T + self.inverse[:3, 3])

    def points(self, dtype: DTypeLike = np.float64) -> Array:
        """(X, Y, Z, 3) world positions of the voxel centres. Transforms take them as float32."""
        first = self.to_world(np.moveaxis(np.indices((1, *self.shape[1:])), 0, -1))[0]
        step, points = np.tile(self.affine[:3, 0], (*self.shape[1:], 1)), np.empty((*self.shape, 3), dtype)
        for index, plane in enumerate(points):  # a plane stays in the cache, and a volume does not
            plane[:] = first + index * step
        return points

    def contains(self, points: ArrayLike) -> Array:
        """Whether each of (..., 3) world points lies within the voxels."""
        half = np.array(self.shape) / 2
        return np.asarray((np.abs(self.to_index(points) + 0.5 - half) <= half).all(axis=-1))

    def crop(self, box: Box) -> Grid:
        """The grid of `array[box]`."""
        kept = [range(size)[part] for size, part in zip(self.shape, box, strict=True)]
        affine = self.affine * [*(part.step for part in kept), 1]
        affine[:3, 3] = self.to_world([part.start for part in kept])
        return Grid([len(part) for part in kept], affine)

    @property
    def whole_box(self) -> Box:
        return tuple(slice(0, size) for size in self.shape)

    def slice_box(self, index: int) -> Box:
        """The box of one slice."""
        return tuple(slice(index, index + 1) if axis == self.slice_axis else slice(None) for axis in range(3))

    def box_around(self, points: ArrayLike, margin_mm: float | Array = 0.0) -> Box:
        """The smallest box of voxels that holds (N, 3) world points and a margin, cut to the grid."""
        indices = np.round(self.to_index(points), 3)
        margin = margin_mm / self.spacing
        first = np.clip(np.floor(indices.min(axis=0) - margin), 0, np.array(self.shape) - 1)
        last = np.clip(np.ceil(indices.max(axis=0) + margin), 0, np.array(self.shape) - 1)
        return tuple(slice(int(low), int(high) + 1) for low, high in zip(first, last, strict=True))

    def matches(self, other: Grid) -> bool:
        """Whether both grids hold the same voxels in the same order."""
        if self.shape != other.shape:
            return False
        corners = np.argwhere(np.ones((2, 2, 2))) * (np.array(self.shape) - 1)
        return bool(np.abs(self.to_world(corners) - other.to_world(corners)).max() < SAME_PLACE_MM)

    def to_json(self) -> dict[str, Any]:
        return {"shape": list(self.shape), "affine": self.affine.tolist()}
