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
from regcore_cine.end_diastole import moved_to
from regcore_cine.tracking.rebased import seen_from
from regcore_heart.wall import LEVELS, Wall, segments_of, wall_of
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
    """With end-diastole as its reference."""
    transform: Transform
    """From there."""
    wall: Wall
    beat: Heartbeat
    segments: Array | None
    """(N,) AHA segments."""
    regions: dict[str, Array]
    """(N,) masks."""
    stretches: dict[str, Array]
    """(F, N) lengths along each direction, over those at end-diastole."""
    jacobian: Array
    """(F, N) ratios of volume, or in a slice of area."""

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
        means = strain(self.stretches[direction][:, self.regions[region]]).mean(axis=1, dtype=float)
        return np.where(self.beat.shown, 100 * means, np.nan)


def wall_strain(
    series: Series, transform: Transform, wall: Wall | None = None, valve: Array | None = None
) -> Deformation:
    """Measure any transform in the wall at end-diastole. `wall` is the reference's, and `valve` is as in `beat_of`."""
    wall = wall or wall_of(series)
    labels = frame_labels(series, wall)
    beat = beat_of(series, labels, wall, transform, valve)
    if (frame := beat.end_diastole) != series.reference:
        resting, transform = moved_to(series, frame, transform), seen_from(transform, series.reference, frame)
        wall = wall_of(resting, "long-axis" if wall.view == "long-axis" else "short-axis", LEVELS[wall.ring_levels[0]])
        beat, series = beat_of(series, labels, wall, transform, valve, beat.cycles), resting
    lines, segments = directions_of(wall), segments_of(series, wall)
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
        stretches={name: length / length[frame] for name, length in zip(lines, lengths, strict=True)},
        jacobian=volumes / volumes[frame],
    )


def directions_of(wall: Wall) -> dict[str, Array]:
    """(N, 3) unit vectors by name."""
    lines = wall.along, wall.radial, np.broadcast_to(wall.axis, wall.along.shape)
    return dict(zip(_DIRECTIONS[wall.view], lines, strict=False))
