"""The wall in a short-axis slice, a stack of them, or any volume."""

from __future__ import annotations

import numpy as np

from regcore import Array, Grid, InputError, Series
from regcore_cine.analysis.rings import RAYS, Cut, cut, nearest_of, short_axis_cut
from regcore_cine.analysis.segments import level_of
from regcore_cine.analysis.shapes import (
    CAP,
    USUAL_AXIS,
    Wall,
    area_vectors,
    circle,
    has_orientation,
    in_plane,
    plane_basis,
    points_of,
)

_CLEAR_TAPER = 0.08  # of the mean radius, from one end to the other
_SEPTUM_REACH_MM = 6.0
_CLEAR_LEAN_DEG = 2.0


def short_axis_wall(series: Series, mask: Array, slice_level: int) -> Wall:
    """`slice_level` is the third that a lone slice lies in."""
    grid, voxels = series.grid, np.argwhere(mask)
    points, cavity = grid.to_world(voxels), points_of(series, "cavity")
    planes = short_axis_cut(mask, grid, points, cavity)
    if not planes.rings:
        raise InputError("the wall's label is a ring in no plane; strain needs the left ventricle's myocardium")
    mapped = None if series.labels is None or series.labels.segments is None else series.labels.segments[mask]
    sense, evidence = _towards_base(planes, points, mapped)
    if sense < 0:
        planes = cut(mask, grid, points, cavity, -planes.normal)
    axis, rings, stack = planes.normal, planes.rings, len(planes.rings) > 1
    heights, centres = np.array([ring.height for ring in rings]), np.array([ring.centre for ring in rings])
    thickness = np.gradient(heights) if stack else np.array([planes.step_mm])  # spans any slices left unlabelled

    def thirds(at: Array) -> Array:
        if not stack:
            return np.full(len(at), slice_level)
        base, tip = heights[-1] + thickness[-1] / 2, heights[0] - thickness[0] / 2
        return np.where(at < heights[0] - planes.step_mm / 2, CAP, 3 * (base - at) / (base - tip)).clip(0).astype(int)

    spokes = circle(RAYS) @ plane_basis(axis)
    outline = centres[:, None] + np.stack([ring.radii for ring in rings], axis=1)[..., None] * spokes
    areas = np.linalg.norm(area_vectors(outline[0]), axis=-1)
    sizes = areas * thickness if len(cavity) == 0 else _cavity_mm3(planes, cavity @ axis, grid)
    bearings = np.angle(in_plane(points - centres[nearest_of(heights, points @ axis)], axis))
    radial = np.stack([np.cos(bearings), np.sin(bearings)], axis=-1) @ plane_basis(axis)
    right = points_of(series, "right_ventricle")
    beside = [in_plane(planes.within(right, ring.height) - ring.centre, axis) for ring in rings]
    mirrored, doubts = _mirrored(grid, beside)
    return Wall(
        view="stack" if stack else "short-axis",
        voxels=voxels,
        points=points,
        axis=axis,
        normal=axis,
        along=np.cross(axis, radial),
        radial=radial,
        levels=thirds(points @ axis),
        bearings=bearings,
        outline=outline,
        drawn=np.array([ring.drawn for ring in rings]),
        ring_levels=thirds(heights),
        cavity=sizes / 1000 if stack else sizes / planes.step_mm / 100,
        septum=_septum(planes, beside, thirds(heights)),
        mirrored=mirrored,
        notes=(f"The base lies towards RAS {(axis.round(2) + 0).tolist()} from the apex, by {evidence}.", *doubts),
    )


def _cavity_mm3(planes: Cut, heights: Array, grid: Grid) -> Array:
    """(K,) from the heights of the cavity's voxels, each counted with the nearest ring."""
    levels = np.array([ring.height for ring in planes.rings])
    labelled, plane = np.unique(np.rint((heights - levels[0]) / planes.step_mm), return_inverse=True)
    spans = np.gradient(labelled) if len(labelled) > 1 else np.ones(1)
    return np.asarray(
        np.bincount(nearest_of(levels, heights), spans[plane], len(levels)) * abs(np.linalg.det(grid.affine))
    )


def _towards_base(planes: Cut, points: Array, segments: Array | None) -> tuple[float, str]:
    """A number that is positive if the planes' normal points to the base, and what shows it."""
    if segments is not None and len(planes.rings) > 1:
        levels = level_of(segments[segments > 0])
        if len(np.unique(levels)) > 1:
            return -np.cov(levels, points[segments > 0] @ planes.normal)[0, 1], "the segment map"
    if len(planes.rings) > 1:
        heights, radii = np.array([(ring.height, ring.radii.mean()) for ring in planes.rings]).T
        taper = np.polyfit(heights, radii, 1)[0] * np.ptp(heights) / radii.mean()
        if abs(taper) > _CLEAR_TAPER:
            return taper, "the ventricle's taper"
    return planes.normal @ USUAL_AXIS, "how a heart usually lies in the chest"


def _septum(planes: Cut, beside: list[Array], ring_levels: Array) -> float | None:
    """Midway between the right ventricle's insertions: in the mid third, else wherever it touches the wall."""
    touched = np.zeros((len(planes.rings), RAYS), bool)
    for ring, right, row in zip(planes.rings, beside, touched, strict=True):
        ray = np.floor(np.angle(right) * RAYS / (2 * np.pi)).astype(int) % RAYS
        row[ray[np.abs(right) < ring.radii[1, ray] + _SEPTUM_REACH_MM]] = True
    for rows in (touched[ring_levels == 1], touched):
        if rows.any():
            return float(np.angle(rows.sum(axis=0) @ circle(RAYS) @ (1, 1j)))
    return None


def _mirrored(grid: Grid, beside: list[Array]) -> tuple[bool, tuple[str, ...]]:
    """Whether a header that has lost its orientation shows the heart's mirror image, and a note on it.

    The right ventricle reaches furthest on its inferior side.
    """
    if has_orientation(grid):
        return False, ()
    beside = [right for right in beside if len(right)]
    leans = [right @ np.abs(right) ** 6 / right.sum() for right in beside]  # its far reaches against its bulk
    lean = float(np.average(np.angle(leans, deg=True), weights=[len(right) for right in beside])) if leans else 0.0
    lost = "The header has no true orientation, so anterior, inferior and the sense of rotation"
    if abs(lean) < _CLEAR_LEAN_DEG:
        return False, (f"{lost} hold only if the image is not mirrored.",)
    verdict = ", which shows a mirror image" if lean > 0 else ""
    return lean > 0, (f"{lost} follow the right ventricle's shape{verdict}.",)
