"""The wall in a short-axis slice, a stack of them, or any volume."""

from __future__ import annotations

import numpy as np

from regcore import Array, InputError, Series
from regcore_cine.analysis.rings import RAYS, Cut, cut, nearest_of, short_axis_cut
from regcore_cine.analysis.segments import level_of
from regcore_cine.analysis.shapes import CAP, Wall, area_vectors, circle, plane_basis, unit

_USUAL_AXIS = np.array([0.6, -0.65, 0.47])  # the base lies to the right of the apex, behind it and above it
_CLEAR_TAPER = 0.08  # of the mean radius, from one end to the other
_SEPTUM_REACH_MM = 6.0


def short_axis_wall(series: Series, mask: Array, slice_level: int) -> Wall:
    """`slice_level` is the third that a lone slice lies in."""
    grid, voxels = series.grid, np.argwhere(mask)
    points, cavity, right = grid.to_world(voxels), _points(series, "cavity"), _points(series, "right_ventricle")
    planes = short_axis_cut(mask, grid, points, cavity)
    if not planes.rings:
        raise InputError("the wall's label is a ring in no plane; strain needs the left ventricle's myocardium")
    sense, evidence = _towards_base(planes, points, series.labels and series.labels.segments, mask)
    if sense < 0:
        planes = cut(mask, grid, points, cavity, -planes.normal)
    axis, normal, rings = planes.axis(), planes.normal, planes.rings
    heights, centres = np.array([ring.height for ring in rings]), np.array([ring.centre for ring in rings])
    thickness = np.gradient(heights) if len(rings) > 1 else np.array([planes.step_mm])
    stack = len(rings) > 1

    def offsets(at: Array) -> Array:
        away = at - centres[nearest_of(heights, at @ normal)]
        return np.asarray(away - np.outer(away @ axis, axis))

    def thirds(at: Array) -> Array:
        if not stack:
            return np.full(len(at), slice_level)
        base, tip = centres[-1] @ axis + thickness[-1] / 2, centres[0] @ axis - thickness[0] / 2
        return np.where(at @ axis < tip, CAP, (3 * (base - at @ axis) / (base - tip)).clip(0, 2).astype(int))

    spokes = circle(RAYS) @ plane_basis(normal)
    outline = centres[:, None] + np.stack([ring.radii for ring in rings], axis=1)[..., None] * spokes
    areas = np.linalg.norm(area_vectors(outline[0]), axis=-1)
    if len(cavity):
        sizes = np.bincount(nearest_of(heights, cavity @ normal), minlength=len(rings))
        areas = sizes * abs(np.linalg.det(grid.affine)) / planes.step_mm
    radial, basis = unit(offsets(points)), plane_basis(axis)
    radial[~radial.any(axis=1)] = basis[0]
    bearings = _bearings(radial, basis)
    return Wall(
        view="stack" if stack else "short-axis",
        voxels=voxels,
        points=points,
        axis=axis,
        normal=normal,
        along=np.cross(axis, radial),
        radial=radial,
        levels=thirds(points),
        bearings=bearings,
        outline=outline,
        drawn=np.array([ring.drawn for ring in rings]),
        ring_levels=thirds(centres),
        cavity=areas * thickness / 1000 if stack else areas / 100,
        septum=_septum(planes, right, thirds(centres)) if len(right) else None,
        notes=(f"The long axis runs from apex to base along RAS {(axis.round(2) + 0).tolist()}, by {evidence}.",),
    )


def _points(series: Series, name: str) -> Array:
    mask = series.mask(name)
    return np.empty((0, 3)) if mask is None else series.grid.to_world(np.argwhere(mask))


def _bearings(offsets: Array, basis: Array) -> Array:
    return np.asarray(np.arctan2(offsets @ basis[1], offsets @ basis[0]))


def _towards_base(planes: Cut, points: Array, segments: Array | None, mask: Array) -> tuple[float, str]:
    """A number that is positive if the planes' normal points to the base, and what shows it."""
    if segments is not None and len(planes.heights) > 1:
        known = segments[mask] > 0
        levels = level_of(segments[mask][known])
        if len(np.unique(levels)) > 1:
            return -np.cov(levels, points[known] @ planes.normal)[0, 1], "the segment map"
    if len(planes.rings) > 1:
        heights, radii = np.array([(ring.height, ring.radii.mean()) for ring in planes.rings]).T
        taper = np.polyfit(heights, radii, 1)[0] * np.ptp(heights) / radii.mean()
        if abs(taper) > _CLEAR_TAPER:
            return taper, "the ventricle's taper"
    return planes.normal @ _USUAL_AXIS, "how a heart usually lies in the chest, since the labels do not show it"


def _septum(planes: Cut, right: Array, ring_levels: Array) -> float | None:
    """Midway between the right ventricle's insertions: in the mid third, else wherever it touches the wall."""
    basis, spokes = plane_basis(planes.normal), circle(RAYS)
    touched = np.zeros((len(planes.rings), RAYS), bool)
    for ring, row in zip(planes.rings, touched, strict=True):
        away = right[np.abs(right @ planes.normal - ring.height) < planes.step_mm / 2] - ring.centre
        ray = np.floor(_bearings(away, basis) * RAYS / (2 * np.pi)).astype(int) % RAYS
        row[ray[np.linalg.norm(away, axis=1) < ring.radii[1, ray] + _SEPTUM_REACH_MM]] = True
    for rows in (touched[ring_levels == 1], touched):
        if rows.any():
            return float(_bearings(rows.sum(axis=0) @ spokes @ basis, plane_basis(planes.axis())))
    return None
