"""Strain and the Jacobian in every voxel of the wall, from the transform's exact derivatives."""

from __future__ import annotations

from collections.abc import Callable

import attrs
import numpy as np

from regcore import Array, Series, Transform, jacobians
from regcore_cine.analysis.beat import Heartbeat, beat_of
from regcore_cine.analysis.counting import frame_labels
from regcore_cine.analysis.cycles import Cycle
from regcore_cine.analysis.regions import regions_of
from regcore_cine.end_diastole import has_own_wall, moved_to
from regcore_cine.tracking.rebased import seen_from
from regcore_heart.wall import LEVELS, Wall, segments_of, wall_of
from regcore_heart.wall.geometry import unit
from regcore_standard.numerics.determinants import determinant
from regcore_standard.numerics.strain import engineering_strain, green_lagrange_strain, stretch

_GRADIENTS_AT_ONCE = 2**17
_DIRECTIONS = {
    "stack": ("circumferential", "radial", "longitudinal"),
    "short-axis": ("circumferential", "radial"),
    "long-axis": ("longitudinal", "radial"),
}


@attrs.frozen(eq=False, kw_only=True)
class Deformation:
    """Of N wall voxels in F frames, from end-diastole."""

    series: Series
    """Its reference is the frame that `wall` lies in: end-diastole, unless that has no labels."""
    transform: Transform
    """From that frame."""
    wall: Wall
    beat: Heartbeat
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
    weights: Array
    """(N,) each voxel's volume at end-diastole, so that a mean does not depend on the frame that was labelled."""

    @property
    def reported(self) -> list[str]:
        """The directions that the images show. A stack's slices are too thick to show how the ventricle shortens."""
        return list(self.stretches)[:2]

    def in_cycle(self, cycle: Cycle) -> Deformation:
        """The same motion from the end-diastole of another heartbeat."""
        stretches = {name: own / own[cycle.end_diastole] for name, own in self.stretches.items()}
        return attrs.evolve(self, beat=attrs.evolve(self.beat, cycles=[cycle]), stretches=stretches)

    @property
    def along(self) -> str:
        """The direction along the wall within the slices."""
        return next(iter(self.stretches))

    def engineering(self, direction: str, region: str = "global") -> Array:
        """(F,) mean engineering strain, percent."""
        return self._mean(engineering_strain, direction, region)

    def green_lagrange(self, direction: str, region: str = "global") -> Array:
        """(F,) mean Green–Lagrange strain, percent."""
        return self._mean(green_lagrange_strain, direction, region)

    def at_end_systole(self, direction: str) -> Array:
        """(N,) engineering strain, percent."""
        return 100 * engineering_strain(self.stretches[direction][self.beat.end_systole])

    def _mean(self, strain: Callable[[Array], Array], direction: str, region: str) -> Array:
        own = self.regions[region]
        means = strain(self.stretches[direction][:, own]) @ self.weights[own] / self.weights[own].sum()
        return np.where(self.beat.shown, 100 * means, np.nan)


def wall_strain(
    series: Series, transform: Transform, wall: Wall | None = None, valve: Array | None = None
) -> Deformation:
    """Measure any transform in a series' wall. `wall` is the reference's, and `valve` is as in `beat_of`."""
    wall = wall or wall_of(series)
    labels = frame_labels(series, wall)
    beat = beat_of(series, labels, wall, transform, valve)
    if (frame := beat.end_diastole) != series.reference and has_own_wall(series, frame):
        resting, transform = moved_to(series, frame), seen_from(transform, series.reference, frame)
        wall = wall_of(resting, "long-axis" if wall.view == "long-axis" else "short-axis", LEVELS[wall.ring_levels[0]])
        beat, series = beat_of(series, labels, wall, transform, valve, beat.cycles), resting
    segments = segments_of(series, wall)
    at_rest = jacobians(transform, wall.points, [beat.end_diastole])[0].astype(float)
    lines = _material_lines(wall, at_rest)
    lengths = np.empty((len(lines), len(series), len(wall.points)), np.float32)
    volumes = np.empty(lengths.shape[1:], np.float32)
    step = max(1, _GRADIENTS_AT_ONCE // len(series))
    for first in range(0, len(wall.points), step):
        part = slice(first, first + step)
        gradients = jacobians(transform, wall.points[part], range(len(series)))
        lengths[..., part] = [stretch(gradients, line[part].astype(np.float32)) for line in lines.values()]
        volumes[:, part] = determinant(gradients)
    return Deformation(
        series=series,
        transform=transform,
        wall=wall,
        beat=beat,
        segments=segments,
        regions=regions_of(wall, segments),
        directions=lines,
        stretches={name: length / length[beat.end_diastole] for name, length in zip(lines, lengths, strict=True)},
        jacobian=volumes / volumes[beat.end_diastole],
        weights=volumes[beat.end_diastole].astype(float).clip(1e-9),
    )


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
    lines = zip(_DIRECTIONS[wall.view], (along, radial, np.broadcast_to(normal, along.shape)), strict=False)
    return {name: unit(np.einsum("nij,nj->ni", back, line)) for name, line in lines}
