"""The wall cut into parallel planes, and the ring that it makes in each."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Array, Grid
from regcore_heart.wall.geometry import circle, circle_centre, crossings, in_plane, plane_basis, unit, values_at

RAYS = 72
CLOSED = 0.9
"""The share of rays that a closed ring stops. Half is enough for an open one, as in clinical volumetry."""

_STAIRCASE_DEG = 5.0  # the smoothing that takes the voxels' steps out of an outline
_THICK_SLICES = 1.5  # times the finest spacing
_RINGED_SHARE = 0.3
_OBLIQUE_DEG = 10.0
_THINNEST_SLAB_MM, _SHORTEST_FIT_MM = 3.0, 25.0  # in an adult


@attrs.frozen(eq=False)
class WallRing:
    height: float
    """Of its plane, along the normal."""
    centre: Array
    radii: Array
    """(2, RAYS) mm to the endocardium and epicardium, bridged across gaps."""
    drawn: Array
    voxel_count: int
    is_piece: bool
    """Whether it is less than half a ring, or has no hollow, as at the valve and the tip."""

    @property
    def closed(self) -> bool:
        return bool(self.drawn.mean() >= CLOSED)


@attrs.frozen(eq=False)
class Cut:
    normal: Array
    step_mm: float
    parts: list[WallRing]
    """One for each plane that holds any wall."""

    @property
    def rings(self) -> list[WallRing]:
        return [ring for ring in self.parts if not ring.is_piece]

    @property
    def closed_voxels(self) -> int:
        return sum(ring.voxel_count for ring in self.rings if ring.closed)

    def within(self, points: Array, height: float) -> Array:
        """Those of (N, 3) points that belong to the plane at a height."""
        return np.asarray(points[np.abs(points @ self.normal - height) < self.step_mm / 2])


@attrs.frozen(eq=False)
class Cutter:
    mask: Array
    grid: Grid
    points: Array
    cavity: Array
    """(N, 3) centres of the wall's voxels, and of the cavity's."""
    scale: float

    def short_axis(self) -> Cut:
        """The slices, if they are short-axis slices; else planes across the ventricle, however it lies."""
        enough = _RINGED_SHARE * len(self.points)
        if self.grid.ndim == 2:
            return self.across(self.grid.normal)
        if self._has_thick_slices and (slices := self.across(self.grid.normal)).closed_voxels > enough:
            recut = self._aligned(slices) if self._is_oblique(slices) else slices
            return recut if recut.closed_voxels > enough else slices
        principal = np.linalg.eigh(np.cov(self.points.T))[1].T
        return self._aligned(max(map(self.across, principal), key=lambda planes: planes.closed_voxels))

    def across(self, normal: Array) -> Cut:
        heights = self.points @ normal
        step = float(np.abs(normal @ self.grid.affine[:3, :3]).max())
        if abs(normal @ self.grid.normal) < 1 - 1e-9 or not self._has_thick_slices:
            step = max(step, _THINNEST_SLAB_MM * self.scale)
        levels = np.linspace(heights.min(), heights.max(), round(np.ptp(heights) / step) + 1)
        planes = Cut(normal, float(levels[1] - levels[0]) if len(levels) > 1 else step, [])
        for height in levels:
            if len(own := planes.within(self.points, height)):
                planes.parts.append(self._ring(own, planes.within(self.cavity, height), normal, height))
        return planes

    @property
    def _has_thick_slices(self) -> bool:
        return bool(self.grid.ndim == 2 or self.grid.spacing.max() > _THICK_SLICES * self.grid.spacing.min())

    def _aligned(self, start: Cut) -> Cut:
        return self.across(self._axis(self.across(self._axis(start))))

    def _axis(self, planes: Cut) -> Array:
        """The line through the closed rings' centres, or the normal if they are too few to show one."""
        closed = [ring for ring in planes.rings if ring.closed]
        if len(closed) < 3 or closed[-1].height - closed[0].height < _SHORTEST_FIT_MM * self.scale:
            return planes.normal
        return unit(np.polyfit([ring.height for ring in closed], [ring.centre for ring in closed], 1)[0])

    def _is_oblique(self, planes: Cut) -> bool:
        """Whether the planes are well off the short axis. Slices that only slid sideways keep their rings round."""
        axis = self._axis(planes)
        radii = np.array([ring.radii.mean(axis=0) for ring in planes.rings if ring.closed])
        spokes = (radii[..., None] * circle(RAYS)) @ plane_basis(planes.normal)
        seen = [in_plane(spokes, direction) for direction in (axis, planes.normal)]
        ovalness = [abs((flat**2).sum()) / (np.abs(flat) ** 2).sum() for flat in seen]
        return bool(axis @ planes.normal < np.cos(np.radians(_OBLIQUE_DEG)) and ovalness[0] < ovalness[1])

    def _ring(self, points: Array, blood: Array, normal: Array, height: float) -> WallRing:
        basis, rays, step = plane_basis(normal), circle(RAYS), float(self.grid.spacing.min()) / 2
        flat = points @ basis.T

        def seen_from(centre: Array) -> WallRing:
            if np.linalg.norm(centre - flat.mean(axis=0)) > np.ptp(flat, axis=0).max():  # as of a straight piece
                centre = flat.mean(axis=0)
            distances = np.arange(0, np.linalg.norm(flat - centre, axis=1).max() + 6 * step, step)
            fan = (centre + rays[:, None] * distances[:, None]) @ basis + height * normal
            profiles = values_at(self.mask, self.grid, fan)
            radii = crossings(profiles, step)
            drawn = np.isfinite(radii[0])
            is_piece = bool(profiles[0, 0] >= 0.5 or drawn.mean() < 0.5)
            radii = _bridged(radii, drawn) if drawn.any() else np.outer((0, distances[-1]), np.ones(RAYS))
            return WallRing(height, centre @ basis + height * normal, radii, drawn, len(points), is_piece)

        first = seen_from((blood @ basis.T).mean(axis=0) if len(blood) else circle_centre(flat))
        if first.is_piece:
            return first
        second = seen_from(circle_centre((basis @ first.centre + rays * first.radii[0, :, None])[first.drawn]))
        return first if second.is_piece else second


def smoothed(values: Array, degrees: float) -> Array:
    """(..., RAYS) values after a Gaussian round the ring."""
    gains = np.exp(-0.5 * (np.arange(RAYS // 2 + 1) * np.radians(degrees)) ** 2)
    return np.fft.irfft(np.fft.rfft(values) * gains)


def _bridged(radii: Array, drawn: Array) -> Array:
    filled = [np.interp(np.arange(RAYS), np.flatnonzero(drawn), side[drawn], period=RAYS) for side in radii]
    return smoothed(np.array(filled), _STAIRCASE_DEG)
