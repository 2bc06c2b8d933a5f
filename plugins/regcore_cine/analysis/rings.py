"""The wall cut into parallel planes, and the ring that it makes in each."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Array, Grid
from regcore_cine.analysis.shapes import THICKEST_WALL_MM, circle, first_rise, in_plane, plane_basis, unit, values_at

RAYS = 48
CLOSED = 0.9
"""The share of rays that a closed ring stops. Half is enough for an open one, as in clinical volumetry."""

_THICK_SLICES = 1.5  # times the finest spacing
_RINGED_SHARE = 0.3
_THINNEST_SLAB_MM = 3.0
_SHORTEST_FIT_MM = 25.0
_OBLIQUE_DEG = 10.0


@attrs.frozen(eq=False)
class Ring:
    height: float
    """Of its plane, along the normal."""
    centre: Array
    radii: Array
    """(2, RAYS) mm to the endocardium and epicardium, bridged across gaps."""
    drawn: Array
    voxel_count: int

    @property
    def closed(self) -> bool:
        return bool(self.drawn.mean() >= CLOSED)


@attrs.frozen(eq=False)
class Cut:
    normal: Array
    step_mm: float
    rings: list[Ring]

    def within(self, points: Array, height: float) -> Array:
        """Those of (N, 3) points that belong to the plane at a height."""
        return np.asarray(points[np.abs(points @ self.normal - height) < self.step_mm / 2])

    @property
    def closed_voxels(self) -> int:
        return sum(ring.voxel_count for ring in self.rings if ring.closed)

    def axis(self) -> Array:
        """The line through the closed rings' centres, or the normal if they are too few to show one."""
        closed = [ring for ring in self.rings if ring.closed]
        if len(closed) < 3 or closed[-1].height - closed[0].height < _SHORTEST_FIT_MM:
            return self.normal
        return unit(np.polyfit([ring.height for ring in closed], [ring.centre for ring in closed], 1)[0])

    def is_oblique(self) -> bool:
        """Whether the planes are well off the short axis. Slices that only slid sideways keep their rings round."""
        axis = self.axis()
        radii = np.array([ring.radii.mean(axis=0) for ring in self.rings if ring.closed])
        spokes = (radii[..., None] * circle(RAYS)) @ plane_basis(self.normal)
        seen = [in_plane(spokes, direction) for direction in (axis, self.normal)]
        ovalness = [abs((flat**2).sum()) / (np.abs(flat) ** 2).sum() for flat in seen]
        return bool(axis @ self.normal < np.cos(np.radians(_OBLIQUE_DEG)) and ovalness[0] < ovalness[1])


def nearest_of(rising: Array, values: Array) -> Array:
    return np.searchsorted((rising[1:] + rising[:-1]) / 2, values)


def short_axis_cut(wall: Array, grid: Grid, points: Array, cavity: Array) -> Cut:
    """The slices, if they are short-axis slices; else planes across the ventricle, however it lies."""

    def across(normal: Array) -> Cut:
        return cut(wall, grid, points, cavity, normal)

    def aligned(start: Cut) -> Cut:
        return across(across(start.axis()).axis())

    enough = _RINGED_SHARE * len(points)
    if grid.ndim == 2:
        return across(grid.normal)
    if _has_thick_slices(grid) and (slices := across(grid.normal)).closed_voxels > enough:
        return recut if slices.is_oblique() and (recut := aligned(slices)).closed_voxels > enough else slices
    principal = np.linalg.eigh(np.cov(points.T))[1].T
    return aligned(max(map(across, principal), key=lambda planes: planes.closed_voxels))


def _has_thick_slices(grid: Grid) -> bool:
    return bool(grid.ndim == 2 or grid.spacing.max() > _THICK_SLICES * grid.spacing.min())


def cut(wall: Array, grid: Grid, points: Array, cavity: Array, normal: Array) -> Cut:
    """Cut a wall mask across `normal`. `points` and `cavity` are the (N, 3) centres of its voxels and the cavity's."""
    heights = points @ normal
    step = float(np.abs(normal @ grid.affine[:3, :3]).max())
    if abs(normal @ grid.normal) < 1 - 1e-9 or not _has_thick_slices(grid):
        step = max(step, _THINNEST_SLAB_MM)
    levels = np.linspace(heights.min(), heights.max(), round(np.ptp(heights) / step) + 1)
    planes = Cut(normal, float(levels[1] - levels[0]) if len(levels) > 1 else step, [])
    for height in levels:
        own = planes.within(points, height)
        if len(own) and (ring := _ring(wall, grid, own, planes.within(cavity, height), normal, height)):
            planes.rings.append(ring)
    return planes


def _ring(wall: Array, grid: Grid, points: Array, blood: Array, normal: Array, height: float) -> Ring | None:
    basis, rays, step = plane_basis(normal), circle(RAYS), float(grid.spacing.min()) / 2
    flat = points @ basis.T
    centre = (blood @ basis.T).mean(axis=0) if len(blood) else circle_centre(flat)
    if np.linalg.norm(centre - flat.mean(axis=0)) > np.ptp(flat, axis=0).max():
        return None
    found = None
    for _ in range(2):  # the second fan starts from the middle of the endocardium that the first one met
        distances = np.arange(0, np.linalg.norm(flat - centre, axis=1).max() + 6 * step, step)
        fan = (centre + rays[:, None] * distances[:, None]) @ basis + height * normal
        profiles = values_at(wall, grid, fan) * grid.contains(fan)
        inner = first_rise(profiles, step)
        profiles[distances > inner[:, None] + THICKEST_WALL_MM] = 0  # stray voxels, as networks leave them
        outer = distances[-1] - first_rise(profiles[:, ::-1], step)
        drawn = np.isfinite(inner + outer)
        if profiles[0, 0] >= 0.5 or drawn.mean() < 0.5:
            break
        radii = np.stack([_bridged(inner, drawn), _bridged(outer, drawn)])
        found = Ring(height, centre @ basis + height * normal, radii, drawn, len(points))
        centre = circle_centre(centre + rays[drawn] * inner[drawn, None])
    return found


def circle_centre(points: Array) -> Array:
    """Of the circle that best fits (N, 2) points, which may cover only an arc of it."""
    mean = points.mean(axis=0)
    return np.asarray(mean + np.linalg.lstsq(2 * (points - mean), ((points - mean) ** 2).sum(axis=1))[0])


def _bridged(radii: Array, drawn: Array) -> Array:
    """Gaps filled, and the voxels' staircase smoothed."""
    filled = np.interp(np.arange(RAYS), np.flatnonzero(drawn), radii[drawn], period=RAYS)
    return np.asarray((np.roll(filled, 1) + 2 * filled + np.roll(filled, -1)) / 4)
