"""Strain and the Jacobian in every voxel of the wall, from the transform's exact derivatives."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Array, Series, Transform, jacobians
from regcore_cine.analysis.beat import Beat, beat_of
from regcore_cine.analysis.segments import from_map, from_right_ventricle, regions_of
from regcore_cine.analysis.shapes import Wall, unit
from regcore_cine.analysis.wall import wall_of

_GRADIENTS_AT_ONCE = 2**17


@attrs.frozen(eq=False, kw_only=True)
class Deformation:
    """Of N wall voxels in F frames, from end-diastole."""

    wall: Wall
    beat: Beat
    segments: Array | None
    """(N,) AHA segments."""
    regions: dict[str, Array]
    """(N,) masks."""
    directions: dict[str, Array]
    """(N, 3) unit vectors in the reference frame."""
    stretches: dict[str, Array]
    """(F, N) lengths along each direction, over those at end-diastole."""
    jacobian: Array
    """(F, N) ratios of volume, or in a slice of area."""

    def engineering(self, direction: str, region: str = "global") -> Array:
        """(F,) mean engineering strain, percent."""
        return np.asarray(100 * (self.stretches[direction][:, self.regions[region]].mean(axis=1, dtype=float) - 1))

    def green_lagrange(self, direction: str, region: str = "global") -> Array:
        """(F,) mean Green–Lagrange strain, percent."""
        squares = self.stretches[direction][:, self.regions[region]] ** 2
        return np.asarray(50 * (squares.mean(axis=1, dtype=float) - 1))

    def at_end_systole(self, direction: str) -> Array:
        """(N,) engineering strain, percent."""
        return np.asarray(100 * (self.stretches[direction][self.beat.end_systole] - 1))


def wall_strain(series: Series, transform: Transform, wall: Wall | None = None) -> Deformation:
    """Measure any transform in the wall that a series' labels name."""
    wall = wall or wall_of(series)
    beat = beat_of(wall, transform, len(series), series.reference)
    segments = segments_of(series, wall)
    at_rest = jacobians(transform, wall.points, [beat.end_diastole])[0].astype(float)
    names = wall.directions
    lines = _material_lines(wall, at_rest)
    columns = np.stack([lines[name] for name in names], axis=-1).astype(np.float32)
    lengths = np.empty((len(names), len(series), len(wall.points)), np.float32)
    volumes = np.empty(lengths.shape[1:], np.float32)
    step = max(1, _GRADIENTS_AT_ONCE // len(series))
    for first in range(0, len(wall.points), step):
        part = slice(first, first + step)
        gradients = jacobians(transform, wall.points[part], range(len(series))).swapaxes(0, 1)
        moved = (gradients.reshape(len(gradients), -1, 3) @ columns[part]).reshape(*gradients.shape[:3], -1)
        lengths[..., part] = np.sqrt(np.einsum("nfid,nfid->dfn", moved, moved))
        volumes[:, part] = _determinants(gradients).T
    return Deformation(
        wall=wall,
        beat=beat,
        segments=segments,
        regions=regions_of(wall, segments),
        directions=lines,
        stretches={name: length / length[beat.end_diastole] for name, length in zip(names, lengths, strict=True)},
        jacobian=volumes / volumes[beat.end_diastole],
    )


def segments_of(series: Series, wall: Wall) -> Array | None:
    if series.labels is not None and series.labels.segments is not None:
        return from_map(wall, series.labels.segments, series.grid)
    return from_right_ventricle(wall)


def _material_lines(wall: Wall, at_rest: Array) -> dict[str, Array]:
    """The reference frame's directions along the tissue that is radial, circumferential and longitudinal at rest.

    These are the wall's own directions when the reference is end-diastole, where `at_rest` is the identity.
    """
    back = np.linalg.inv(at_rest)
    normal = wall.normal if wall.view == "long-axis" else unit((wall.axis @ back).mean(axis=0))
    along = np.einsum("nij,nj->ni", at_rest, wall.along)
    along = unit(along - np.outer(along @ normal, normal))
    radial = np.cross(along, normal)
    radial *= np.sign(np.einsum("ni,nij,nj->n", radial, at_rest, wall.radial))[:, None]
    lines = zip(wall.directions, (along, radial, np.broadcast_to(normal, along.shape)), strict=False)
    return {name: unit(np.einsum("nij,nj->ni", back, line)) for name, line in lines}


def _determinants(matrices: Array) -> Array:
    """Several times faster than LAPACK on many 3×3 matrices."""
    (a, b, c), (d, e, f), (g, h, i) = np.moveaxis(matrices, (-2, -1), (0, 1))
    return np.asarray(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g))
