"""The left ventricular wall of one short-axis slice: each voxel's depth, outward direction and sector."""

from __future__ import annotations

import attrs
import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates

from regcore import Array, Grid

SECTORS = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
RAYS = 72

_BASEWARD_RAS = np.array([1.0, -1.0, 1.0])  # the apex points left, forward and down
_NORMAL_SMOOTHING_RAYS = 3.0
_STEPS_PER_PIXEL = 8


@attrs.frozen(eq=False, kw_only=True)
class Wall:
    """Values for the N wall voxels, in the order of `array[mask]`."""

    mask: Array
    """On the slice's grid."""
    centre: Array
    long_axis: Array
    radial: Array
    """(N, 3) unit normals of the wall, in the slice and pointing outward."""
    depth: Array
    """(N,) from 0 at the endocardium to 1 at the epicardium."""
    radius_mm: Array
    """(N,) from the centre."""
    lines: list[Array]
    """For each radial line that meets the wall, the voxels that it crosses."""

    def sectors(self, grid: Grid, right_ventricle: Array) -> Array:
        """(N,) numbers from 1 into `SECTORS`. The septum's middle faces the given world point."""
        septal = right_ventricle - self.centre
        offsets = grid.to_world(np.argwhere(self.mask)) - self.centre
        from_apex = np.arctan2(offsets @ np.cross(septal, self.long_axis), offsets @ _in_plane(septal, self.long_axis))
        return np.asarray((np.floor(np.degrees(from_apex) / 60).astype(int) + 2) % 6 + 1)


def long_axis_of(mask: Array, grid: Grid) -> tuple[Array, str]:
    """The slices' normal, pointing from apex to base, and what decided its sense."""
    slices = [np.argwhere(part) for part in np.moveaxis(mask, grid.slice_axis, 0)]
    widths = {index: np.sqrt(voxels.var(axis=0).sum()) for index, voxels in enumerate(slices) if len(voxels)}
    if len(widths) > 1:
        growth = np.polyfit(list(widths), list(widths.values()), 1)[0] * (max(widths) - min(widths))
        if abs(growth) > 0.1 * max(widths.values()):
            return grid.normal * np.sign(growth), "the wall's widening towards the base"
    return grid.normal * np.copysign(1, grid.normal @ _BASEWARD_RAS), "the heart's usual position in the body"


def wall_of(mask: Array, grid: Grid, long_axis: Array) -> Wall:
    """Describe a wall mask on a one-slice grid. The ring may be open."""
    points = grid.to_world(np.argwhere(mask))
    # Axes tied to the body, not to the voxels, so that the lines do not depend on how the image is stored
    first = _in_plane(np.eye(3)[np.abs(long_axis).argmin()], long_axis)
    first = first / np.linalg.norm(first)
    axes = np.stack([first, np.cross(long_axis, first)])
    centre = points.mean(axis=0) + _circle_centre((points - points.mean(axis=0)) @ axes.T) @ axes
    x, y = axes @ (points - centre).T
    azimuth, radius = np.arctan2(y, x), np.hypot(x, y)

    angles = (np.arange(RAYS) + 0.25) * 2 * np.pi / RAYS
    step = grid.spacing[list(grid.axes)].min() / _STEPS_PER_PIXEL
    radii = np.arange(step / 2, radius.max() + 2 * _STEPS_PER_PIXEL * step, step)
    rays = centre + radii[:, None] * (np.c_[np.cos(angles), np.sin(angles)] @ axes)[:, None]
    indices = np.moveaxis(grid.to_index(rays), -1, 0)
    indices[grid.slice_axis] = 0
    inside = _thickest_runs(map_coordinates(mask.astype(float), indices, order=1, mode="grid-constant") > 0.499)
    numbers = np.zeros(mask.shape, int)
    numbers[mask] = np.arange(1, len(points) + 1)
    crossed = map_coordinates(numbers, indices, order=0, mode="grid-constant") * inside
    meets = inside.any(axis=1)

    def around(values: Array, smoothing: float) -> Array:
        known = np.interp(angles, angles[meets], values[meets], period=2 * np.pi) if meets.any() else values
        return np.asarray(gaussian_filter1d(known, smoothing, mode="wrap"))

    def at_voxels(values: Array) -> Array:
        return np.asarray(np.interp(azimuth, angles, values, period=2 * np.pi))

    inner, thickness = inside.argmax(axis=1) * step, np.maximum(inside.sum(axis=1), 1) * step
    middle = np.log(around(inner + thickness / 2, _NORMAL_SMOOTHING_RAYS))
    outward = azimuth - np.arctan(at_voxels(np.roll(middle, -1) - np.roll(middle, 1)) * RAYS / (4 * np.pi))
    return Wall(
        mask=mask,
        centre=centre,
        long_axis=long_axis,
        radial=np.c_[np.cos(outward), np.sin(outward)] @ axes,
        depth=((radius - at_voxels(around(inner, 1))) / at_voxels(around(thickness, 1))).clip(0, 1),
        radius_mm=radius,
        lines=[np.unique(line[line > 0]) - 1 for line in crossed[meets]],
    )


def _in_plane(vector: Array, normal: Array) -> Array:
    return np.asarray(vector - normal * (vector @ normal))


def _circle_centre(points: Array) -> Array:
    """Of the least-squares circle through (N, 2) points: unlike their mean, it also suits an open or uneven ring."""
    return np.asarray(np.linalg.lstsq(np.c_[2 * points, np.ones(len(points))], (points**2).sum(axis=1))[0][:2])


def _thickest_runs(inside: Array) -> Array:
    """Each row's longest run of True, so that papillary muscle and stray voxels do not count as wall."""
    runs = np.cumsum(~inside, axis=1)
    longest = [np.bincount(run[row], minlength=1).argmax() for run, row in zip(runs, inside, strict=True)]
    return np.asarray(inside & (runs == np.array(longest)[:, None]))
