"""The wall in a two- or four-chamber slice: a U, followed from one side of the valve round the apex to the other."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Array, InputError, Series
from regcore_heart.size import heart_scale
from regcore_heart.wall.coordinates import CAP, Wall, right_ventricle_of
from regcore_heart.wall.geometry import circle, crossings, plane_basis, unit, values_at

_SECTORS = 36
_THIN = 0.3  # of the usual thickness: a line that only closes the drawing across the valve
_NODES = 64
_SMOOTHING_MM, _THICKEST_WALL_MM = 5.0, 35.0  # in an adult


@attrs.frozen(eq=False)
class Opening:
    """Where a slice's wall is missing or very thin."""

    direction: Array
    """From the wall's centre."""
    elongation: float
    """The wall's length that way over its width."""
    is_gap: bool
    beside: Array
    """(N,) the voxels that are not in it."""


def opening_of(points: Array, normal: Array) -> Opening | None:
    basis, away = plane_basis(normal), points - points.mean(axis=0)
    sector = np.floor(np.arctan2(away @ basis[1], away @ basis[0]) * _SECTORS / (2 * np.pi)).astype(int) % _SECTORS
    thickness = np.bincount(sector, 1 / np.linalg.norm(away, axis=1).clip(away.std() / 20), _SECTORS)
    thin = thickness < _THIN * np.median(thickness[thickness > 0])
    run = np.roll(np.cumsum(np.roll(~thin, -thin.argmin())), thin.argmin())  # equal along each stretch of thin sectors
    if not thin.any() or (widest := thin & (run == np.bincount(run[thin]).argmax())).sum() < 2:
        return None
    direction = unit(circle(_SECTORS)[widest].sum(axis=0)) @ basis
    elongation = np.ptp(away @ direction) / max(np.ptp(away @ np.cross(normal, direction)), 1e-6)
    return Opening(direction, float(elongation), bool((thickness[widest] == 0).any()), ~widest[sector])


def long_axis_wall(series: Series, mask: Array) -> Wall:
    grid, voxels, scale = series.grid, np.argwhere(mask), heart_scale(mask, series.grid)
    opening = opening_of(grid.to_world(voxels), grid.normal)
    if opening is None:
        raise InputError("the wall is a closed ring, so its base is unknown; in a long-axis slice, leave it open there")
    voxels = voxels[opening.beside]
    points = grid.to_world(voxels)
    normal = grid.normal * np.sign(grid.normal @ (1, 0.1, 0.01))  # the same whichever way the slice is stored
    away = points - points.mean(axis=0)
    across = np.cross(opening.direction, normal)
    start = np.arctan2(away @ across, -away @ opening.direction) * np.linalg.norm(away, axis=1).mean()
    nodes, tangents, node_places, places = _midline(points, start, _SMOOTHING_MM * scale)
    outwards = np.cross(tangents, normal)
    outline, drawn = _outline(mask, series, nodes, outwards, _THICKEST_WALL_MM * scale)
    valve = (nodes[0] + nodes[-1]) / 2
    apex = _apex(np.linalg.norm(nodes - valve, axis=1), node_places)
    tip = np.array([np.interp(apex, node_places, column) for column in outline[0].T])
    axis = unit(valve - tip)
    bearings = places - apex
    tangent = unit(np.stack([np.interp(places, node_places, column) for column in tangents.T], axis=-1))
    side_height = np.where(bearings < 0, (nodes[0] - tip) @ axis, (nodes[-1] - tip) @ axis)
    height = (points - tip) @ axis / side_height
    right = right_ventricle_of(series)
    septum = float(np.sign((right.mean(axis=0) - points.mean(axis=0)) @ across)) if len(right) else None
    inner, outer = outline[:, np.abs(places[:, None] - node_places).argmin(axis=1)]
    return Wall(
        view="long-axis",
        voxels=voxels,
        points=points,
        axis=axis,
        normal=normal,
        along=tangent * np.where(bearings < 0, -1, 1)[:, None],
        radial=np.cross(tangent, normal),
        depth=(((points - inner) * (outer - inner)).sum(axis=1) / ((outer - inner) ** 2).sum(axis=1)).clip(0, 1),
        radius_mm=np.abs((points - tip) @ np.cross(axis, normal)),
        levels=np.where(height < 0, CAP, (3 * (1 - height)).clip(0, 2).astype(int)),
        bearings=bearings,
        outline=outline[:, None],
        centres=nodes.mean(axis=0)[None],
        drawn=drawn[None],
        ring_levels=np.array([1]),
        plane_mm=float(grid.spacing[grid.slice_axis]),
        scale=scale,
        septum=septum,
    )


def _midline(points: Array, places: Array, smoothing_mm: float) -> tuple[Array, Array, Array, Array]:
    """A principal curve (Hastie and Stuetzle, 1989): its nodes and tangents, and their and the points' mm along it."""
    for _ in range(4):
        offsets = places - np.linspace(places.min(), places.max(), _NODES)[:, None]
        weights = np.exp(-0.5 * (offsets / smoothing_mm) ** 2) + 1e-12
        weights /= weights.sum(axis=1, keepdims=True)
        lag = (weights * offsets).sum(axis=1, keepdims=True)
        slopes = (weights * (offsets - lag)) @ points / (weights * (offsets - lag) ** 2).sum(axis=1, keepdims=True)
        nodes, tangents = weights @ points - lag * slopes, unit(slopes)
        node_places = np.r_[0, np.linalg.norm(np.diff(nodes, axis=0), axis=1).cumsum()]
        nearest = np.linalg.norm(points[:, None] - nodes, axis=-1).argmin(axis=1)
        places = node_places[nearest] + ((points - nodes[nearest]) * tangents[nearest]).sum(axis=1)
    return nodes, tangents, node_places, places


def _outline(mask: Array, series: Series, nodes: Array, outwards: Array, reach_mm: float) -> tuple[Array, Array]:
    """(2, A, 3) where the wall ends on either side of its midline, and (A,) whether it was found there."""
    step = float(series.grid.spacing.min()) / 2
    sides = np.stack([-outwards, outwards])
    rays = nodes[:, None] + sides[:, :, None] * np.arange(0, reach_mm, step)[:, None]
    inside = np.minimum.accumulate(values_at(mask, series.grid, rays), axis=-1)  # and not the wall across the cavity
    depths = np.stack([crossings(side, step)[1] for side in inside])
    drawn = np.isfinite(depths).all(axis=0) & (inside[..., -1] < 0.5).all(axis=0)
    if drawn.mean() < 0.5:
        raise InputError("the wall's label is not one U; draw the myocardium from the valve round the apex and back")
    depths = np.stack([np.interp(np.arange(-1, _NODES + 1), np.flatnonzero(drawn), side[drawn]) for side in depths])
    return nodes + sides * ((depths[:, :-2] + 2 * depths[:, 1:-1] + depths[:, 2:]) / 4)[..., None], drawn


def _apex(distances: Array, places: Array) -> float:
    """The middle of the stretch of wall that lies furthest from the valve; the very furthest node is unsteady."""
    return float(np.average(places, weights=np.maximum(distances - 0.95 * distances.max(), 0)))
