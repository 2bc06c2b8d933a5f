"""The wall as the measures see it, and the bits of geometry that both views need. Points are RAS millimetres."""

from __future__ import annotations

from typing import Literal

import attrs
import numpy as np
import torch

from regcore import Array, Grid, Series, sample

View = Literal["stack", "short-axis", "long-axis"]
USUAL_AXIS = np.array([0.6, -0.65, 0.47])  # the base lies to the right of the apex, behind it and above it
THICKEST_WALL_MM = 35.0
CAP = 3
"""The level of the apical cap, after base 0, mid 1 and apex 2."""


@attrs.frozen(eq=False, kw_only=True)
class Wall:
    """The left ventricle's wall in the reference frame: N voxels, outlined in K planes at A places each."""

    view: View
    voxels: Array
    """(N, 3) indices."""
    points: Array
    """(N, 3)."""
    axis: Array
    """The unit vector from apex to base."""
    normal: Array
    """The unit normal of the outline's planes. In short-axis views it is `axis`."""
    along: Array
    """(N, 3) unit vectors along the wall: circumferential, or longitudinal in a long-axis view."""
    radial: Array
    """(N, 3) unit vectors, outwards."""
    levels: Array
    """(N,) thirds of the long axis, and `CAP`."""
    bearings: Array
    """(N,) radians about `axis`, or in a long-axis view signed millimetres along the wall from the apex."""
    outline: Array
    """(2, K, A, 3): endocardium and epicardium. Rings run anticlockwise about `normal`, and from apex to base."""
    drawn: Array
    """(K, A): where the outline follows the labels. Elsewhere it bridges a gap."""
    ring_levels: Array
    """(K,) thirds of the long axis."""
    cavity: Array
    """(K,) the cavity in each plane: mL in a stack, else cm²."""
    septum: float | None
    """The bearing of the septum's middle, or in a long-axis view its sign, if the right ventricle shows it."""
    mirrored: bool = False
    """Whether the image is a mirror image of the heart."""
    notes: tuple[str, ...] = ()

    @property
    def directions(self) -> tuple[str, ...]:
        """Those in which this view shows strain, starting with `along`."""
        along = "longitudinal" if self.view == "long-axis" else "circumferential"
        return (along, "radial", "longitudinal") if self.view == "stack" else (along, "radial")


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def has_orientation(grid: Grid) -> bool:
    """No view of the heart lies exactly along the scanner's axes: such a header has lost its orientation."""
    return bool(np.abs(unit(grid.affine[:3, :3].T)).max(axis=1).min() < 1 - 1e-8)


def plane_basis(normal: Array) -> Array:
    """(2, 3) directions that are right-handed with `normal`, whatever order the voxels are stored in."""
    first = unit(np.cross(normal, np.eye(3)[np.abs(normal).round(3).argmin()]))
    return np.stack([first, np.cross(normal, first)])


def in_plane(vectors: Array, normal: Array) -> Array:
    """(..., 3) vectors as complex numbers, whose angles grow anticlockwise about `normal`."""
    return np.asarray(vectors @ plane_basis(normal).T @ (1, 1j))


def points_of(series: Series, name: str) -> Array:
    """(N, 3) centres of a structure's voxels; none if it is not labelled."""
    mask = series.mask(name)
    return np.empty((0, 3)) if mask is None else series.grid.to_world(np.argwhere(mask))


def circle(count: int) -> Array:
    """(count, 2) evenly spaced unit vectors, anticlockwise."""
    angles = (np.arange(count) + 0.5) * 2 * np.pi / count
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def values_at(image: Array, grid: Grid, points: Array) -> Array:
    """An (X, Y, Z) image or mask at (..., 3) points, interpolated linearly."""
    indices = grid.inverse[:3, :3] @ points.reshape(-1, 3).T  # as rows, whose ends numpy finds far faster
    corners = np.stack([indices.min(axis=1) - 1, indices.max(axis=1) + 1]) + grid.inverse[:3, 3]
    box = grid.box_around(grid.to_world(corners.clip([-1, -1, -1], grid.shape)), float(grid.spacing.max()))
    part = torch.from_numpy(np.array(image[box], np.float32, order="C"))
    return sample(part[None], grid.crop(box), torch.from_numpy(points.astype(np.float32))[None])[0].numpy()


def first_rise(profiles: Array, step_mm: float) -> Array:
    """How far along (..., S) profiles each first rises through 0.5, in mm; NaN if it never does."""
    rises = (profiles[..., :-1] < 0.5) & (profiles[..., 1:] >= 0.5)
    index = rises.argmax(axis=-1)
    before, after = (np.take_along_axis(profiles, index[..., None] + side, -1)[..., 0] for side in (0, 1))
    return np.where(rises.any(axis=-1), step_mm * (index + (0.5 - before) / np.maximum(after - before, 1e-6)), np.nan)


def area_vectors(loops: Array) -> Array:
    """(..., 3) normals of (..., A, 3) closed polygons, as long as their areas."""
    centred = loops - loops.mean(axis=-2, keepdims=True)
    return np.asarray(np.cross(centred, np.roll(centred, -1, axis=-2)).sum(axis=-2) / 2)
