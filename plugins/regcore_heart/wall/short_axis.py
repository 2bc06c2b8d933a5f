"""The wall in a short-axis slice, a stack of them, or any volume."""

from __future__ import annotations

import numpy as np

from regcore import Array, InputError, Series
from regcore_heart.size import heart_scale
from regcore_heart.wall.coordinates import CAP, USUAL_AXIS, Wall, has_orientation, points_of, right_ventricle_of
from regcore_heart.wall.geometry import angles, circle, in_plane, plane_basis
from regcore_heart.wall.rings import RAYS, Cut, Cutter, WallRing, smoothed
from regcore_heart.wall.segments import level_of
from regcore_heart.wall.septum import HALF_SEPTUM, INSERTION, between_insertions, mirror_image

_CLEAR_TAPER = 0.08  # of the mean radius, from one end to the other
_USUAL_LIE = "how a heart usually lies in the chest"
_NORMAL_SMOOTHING_DEG = 15.0


def short_axis_wall(
    series: Series, slice_level: int = 1, *, slicewise: bool = False, base: tuple[Array, str] | None = None
) -> Wall:
    """As `wall_of`, for a short-axis slice, a stack of them, or a volume that is cut across the ventricle.

    Args:
        series: Its labels name a `wall`.
        slice_level: The third that a lone slice lies in, from 0 at the base.
        slicewise: Take each slice as a short axis, and measure whatever is drawn in it, however little of a ring.
        base: A (3,) RAS direction towards the base and what shows it, where other images have settled that.
    """
    grid, mask = series.grid, series.mask("wall")
    assert mask is not None
    voxels, scale = np.argwhere(mask), heart_scale(mask, grid)
    points = grid.to_world(voxels)
    box = grid.box_around(points, float(grid.spacing.max()))
    cutter = Cutter(mask[box], grid.crop(box), points, points_of(series, "cavity"), scale)
    planes = cutter.across(grid.normal) if slicewise else cutter.short_axis()
    if not planes.rings and not slicewise:
        raise InputError("the wall's label is a ring in no plane; strain needs the left ventricle's myocardium")
    mapped = None if series.labels is None or series.labels.segments is None else series.labels.segments[mask]
    right = right_ventricle_of(series)
    sense, evidence = _towards_base(planes, points, mapped, right[:0] if has_orientation(grid) else right)
    if base is not None:
        sense, evidence = float(planes.normal @ base[0]), base[1]
    if sense < 0:
        planes = cutter.across(-planes.normal)
    axis, rings = planes.normal, planes.rings or planes.parts
    heights = np.array([ring.height for ring in rings])

    def thirds(at: Array) -> Array:
        if len(rings) == 1:
            return np.full(len(at), slice_level)
        return np.where(at < heights[0] - planes.step_mm / 2, CAP, thirds_of(at, heights))

    outlined = planes.parts if slicewise else rings
    depth, radius, radial = _coordinates(outlined, points, axis)
    beside = [in_plane(planes.within(right, ring.height) - ring.centre, axis) for ring in rings]
    mirrored, sure, doubts = mirror_image(series, beside)
    septum = between_insertions(rings, beside, thirds(heights), scale)
    if INSERTION in series.facts:
        bearing = np.angle(_spokes(rings, series.facts[INSERTION][:1], axis)[0][0])
        septum = float(bearing - HALF_SEPTUM * (-1 if mirrored else 1))
    elif septum is None and len(right):
        septum = float(np.angle(_spokes(rings, right, axis)[0].sum()))
    spokes = circle(RAYS) @ plane_basis(axis)
    return Wall(
        view="stack" if len(rings) > 1 else "short-axis",
        voxels=voxels,
        points=points,
        axis=axis,
        normal=axis,
        along=np.cross(axis, radial),
        radial=radial,
        depth=depth,
        radius_mm=radius,
        levels=thirds(points @ axis),
        bearings=np.angle(_spokes(rings, points, axis)[0]),
        outline=np.stack([ring.centre + ring.radii[..., None] * spokes for ring in outlined], axis=1),
        centres=np.array([ring.centre for ring in outlined]),
        drawn=np.array([ring.drawn for ring in outlined]),
        ring_levels=thirds(np.array([ring.height for ring in outlined])),
        plane_mm=planes.step_mm,
        scale=scale,
        septum=septum,
        mirrored=mirrored,
        mirrored_sure=sure,
        notes=(f"The base lies towards RAS {(axis.round(2) + 0).tolist()} from the apex, by {evidence}.", *doubts),
    )


def thirds_of(at: Array, heights: Array) -> Array:
    """(N,) thirds of the ventricle, from 0 at the base.

    Args:
        at: (N,) heights in mm, which grow towards the base.
        heights: Those of two or more slices, rising. The ventricle ends half a gap beyond the first and the last.

    Examples:
        >>> thirds_of(np.array([0, 20, 50]), heights=np.arange(0, 60, 10))
        array([2, 1, 0])
    """
    tip, base = heights[[0, -1]] + np.gradient(heights)[[0, -1]] * (-0.5, 0.5)  # spans slices left unlabelled
    return np.asarray(3 * (base - at) / (base - tip)).clip(0).astype(int)


def _spokes(rings: list[WallRing], points: Array, axis: Array) -> tuple[Array, Array]:
    """(N,) complex offsets of points from the centre of the nearest ring, and which ring that is."""
    heights = np.array([ring.height for ring in rings])
    nearest = np.searchsorted((heights[1:] + heights[:-1]) / 2, points @ axis)
    return in_plane(points - np.array([ring.centre for ring in rings])[nearest], axis), nearest


def _coordinates(rings: list[WallRing], points: Array, axis: Array) -> tuple[Array, Array, Array]:
    """Each point's depth and radius, and the normal of the smoothed midwall, which in an oval is no radius."""
    spokes, nearest = _spokes(rings, points, axis)
    bearings, values = np.angle(spokes), np.empty((3, len(points)))
    for index, ring in enumerate(rings):
        middle = np.log(smoothed(ring.radii.mean(axis=0), _NORMAL_SMOOTHING_DEG).clip(1e-6))
        slope = (np.roll(middle, -1) - np.roll(middle, 1)) * RAYS / (4 * np.pi)
        for row, around in zip(values, (*ring.radii, slope), strict=True):
            row[nearest == index] = np.interp(bearings[nearest == index], angles(RAYS), around, period=2 * np.pi)
    inner, outer, slope = values
    outwards = bearings - np.arctan(slope)
    depth = ((np.abs(spokes) - inner) / np.maximum(outer - inner, 1e-6)).clip(0, 1)
    return depth, np.abs(spokes), np.stack([np.cos(outwards), np.sin(outwards)], axis=-1) @ plane_basis(axis)


def _towards_base(planes: Cut, points: Array, segments: Array | None, right: Array) -> tuple[float, str]:
    """A number that is positive if the planes' normal points to the base, and what shows it."""
    if segments is not None and len(planes.rings) > 1:
        levels = level_of(segments[segments > 0])
        if len(np.unique(levels)) > 1:
            return -np.cov(levels, points[segments > 0] @ planes.normal)[0, 1], "the segment map"
    heights, radii = np.reshape([(ring.height, ring.radii.mean()) for ring in planes.rings], (-1, 2)).T
    sense, evidence = base_by_taper(planes.normal, heights, radii)
    if evidence == _USUAL_LIE and len(right) and len(heights) > 1:
        return float((right.mean(axis=0) - points.mean(axis=0)) @ planes.normal), "the right ventricle"
    return sense, evidence


def base_by_taper(normal: Array, heights: Array, radii: Array) -> tuple[float, str]:
    """A number that is positive if `normal` points to the base, and the words for what shows it.

    Args:
        normal: The slices' (3,) RAS unit normal.
        heights: (K,) mm along it.
        radii: (K,) the wall's mean radius at those heights, in mm.
    """
    if len(heights) > 1:
        taper = np.polyfit(heights, radii, 1)[0] * np.ptp(heights) / radii.mean()
        if abs(taper) > _CLEAR_TAPER:
            return taper, "the ventricle's taper"
    return normal @ USUAL_AXIS, _USUAL_LIE
