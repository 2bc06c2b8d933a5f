"""The ventricles in a long-axis view: carried from the stack's slices, and completed from the view's own image.

The wall is sought along rays that never cross: level ones up both sides, and a fan round the apex. A place in the view
is a complex number, across the ventricle + i · towards the base, in an adult's millimetres.
"""

from __future__ import annotations

import attrs
import numpy as np
import torch

from regcore import Array, Labels, Series, sample
from regcore_cine.views.planes import LongAxis
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, STRUCTURES, WALL
from regcore_heart.wall.geometry import crossings, unit, values_at

_STEP_MM, _REACH_MM, _RIGHT_REACH_MM = 0.5, 60.0, 110.0
_RAY_GAP_MM, _FAN_MM, _FAN_RAYS = 1.5, 25.0, 33
_FEWEST_RINGS = 3
_APEX_WALL_MM, _THINNEST_MM = 6.0, 3.0
_SURE_MM, _DOUBT_PER_MM = 2.0, 0.35  # how far the wall may be from the carried one: at a slice, and beyond the last
_EDGE_MM = 2.5
_PRIOR, _STIFFNESS_PER_MM2 = 0.1, 0.12
_BEYOND_BASE_MM = 6.0  # past the first slice without wall
_MOST_MISSING_MM = 35.0  # of a ventricle whose stack stops short of the base
_VALVE_PRIOR = 0.4
_STILL_MUSCLE = 0.25  # between muscle, 0, and blood, 1


@attrs.frozen(eq=False, kw_only=True)
class Outline:
    labels: Labels
    free_wall: Array | None
    """(N, 3) along the right ventricle's free wall, from apex to base, where the view cuts it."""


@attrs.frozen(eq=False)
class _Plane:
    origin: Array
    across: Array
    up: Array
    scale: float

    def world(self, places: Array) -> Array:
        return np.asarray(
            self.origin + self.scale * (places.real[..., None] * self.across + places.imag[..., None] * self.up)
        )

    def places(self, points: Array) -> Array:
        return np.asarray((points - self.origin) @ (self.across + 1j * self.up) / self.scale)


def carried(stack: Series, frame: int, view: Series, shift: Array, axis: LongAxis) -> Outline | None:
    """From an aligned stack's labels in a frame, for a view that lies off by `shift`. None if too few slices cross."""
    normal, grid = view.grid.normal, stack.grid
    level = unit(np.cross(grid.normal, normal))
    origin = axis.centre - normal * ((axis.centre - view.grid.centre - shift) @ normal)
    up = np.cross(normal, level)
    plane = _Plane(origin, level, up * np.sign(up @ axis.direction), axis.scale)
    middles, radii, right = _cuts(stack, frame, plane, axis)
    ringed = np.asarray(np.isfinite(radii).all(axis=(1, 2)))
    if ringed.sum() < _FEWEST_RINGS:
        return None
    plane = attrs.evolve(plane, origin=origin - shift)
    gap = float(np.diff(middles.imag).mean())
    missing = _MOST_MISSING_MM if ringed[-1] and _stays_in_last_slice(stack, axis) else 0.0
    starts, directions, prior, doubt, tops = _rays(middles, radii, gap, missing)
    distances = np.arange(0, _REACH_MM, _STEP_MM)
    points = torch.tensor(plane.world(starts[:, None] + directions[:, None] * distances), dtype=torch.float32)
    profiles = sample(torch.from_numpy(np.array(view.frames[view.reference]))[None], view.grid, points[None])[0].numpy()
    inner, outer, brightness = _borders(profiles, distances, prior, doubt)
    kept = _up_to_valve(starts.imag, brightness, tops, gap, missing)
    inner, outer = ((starts + directions * side)[kept] for side in (inner, outer))
    places = plane.places(view.grid.points())
    values = np.zeros(view.grid.shape, np.int32)
    free_wall = None
    side = int(np.isfinite(right).sum(axis=0).argmax())
    if (seen := np.isfinite(right[:, side]) & (middles.imag < inner.imag.max())).sum() >= _FEWEST_RINGS:
        edge = _smooth_line(middles[seen] + (2 * side - 1) * right[seen, side], gap / 2, inner.imag.max())
        values[_within(np.r_[edge, middles[seen].real.mean() + 1j * edge.imag[[-1, 0]]], places)] = RIGHT_VENTRICLE
        free_wall = plane.world(edge)
    values[_within(inner, places)] = CAVITY
    values[_within(np.r_[inner, outer[::-1]], places)] = WALL
    names = {name: value for name, value in STRUCTURES.items() if value in values}
    return Outline(labels=Labels(values, names), free_wall=free_wall)


def _stays_in_last_slice(stack: Series, axis: LongAxis) -> bool:
    """Whether the stack's basal slice cuts the cavity in every labelled frame, and so shows no end of it."""
    grid = stack.grid
    last = grid.shape[grid.slice_axis] - 1 if grid.normal @ axis.direction > 0 else 0
    slab = stack.crop(grid.slice_box(last))
    return all(mask.any() for frame in range(len(stack)) if (mask := slab.mask("cavity", frame)) is not None)


def _cuts(stack: Series, frame: int, plane: _Plane, axis: LongAxis) -> tuple[Array, Array, Array]:
    """Where each of Z slices crosses the plane, from apex to base. NaN for what a slice does not show.

    The (Z,) middle of the cavity, the (Z, side, border) distances from it to the endocardium and the epicardium, and
    the (Z, side) distance to the right ventricle's far edge.
    """
    grid, wall, right = stack.grid, stack.mask("wall", frame), stack.mask("right_ventricle", frame)
    assert wall is not None
    centres = np.array([grid.crop(grid.slice_box(index)).centre for index in range(grid.shape[grid.slice_axis])])
    heights = np.sort((centres - plane.origin) @ grid.normal / (plane.up @ grid.normal) / plane.scale)
    middles = 1j * heights + heights * (axis.direction @ plane.across) / (axis.direction @ plane.up)
    distances = np.arange(0, _RIGHT_REACH_MM, _STEP_MM)

    def borders(mask: Array) -> Array:
        rays = plane.world(middles[:, None, None] + np.outer((-1, 1), distances))
        found = crossings(values_at(mask, grid, rays).reshape(-1, len(distances)), _STEP_MM)
        return np.asarray(found.T.reshape(-1, 2, 2))

    radii = borders(wall)
    radii[(radii[..., 0] < _STEP_MM).any(axis=1)] = np.nan  # the line meets no cavity, as in the cap
    off_centre = np.nan_to_num(radii[:, 1, 0] - radii[:, 0, 0]) / 2
    middles, radii = middles + off_centre, radii + np.outer(off_centre, (1, -1))[..., None]
    return middles, radii, np.full((len(heights), 2), np.nan) if right is None else borders(right)[..., 1]


def _rays(middles: Array, radii: Array, gap: float, missing: float) -> tuple[Array, Array, Array, Array, Array]:
    """From one side's base to the other's: (R,) starts and directions, (2, R) carried borders and their (R,) doubt.

    Last, the height of each side's most basal slice.
    """
    heights, seen = middles.imag, np.asarray(np.isfinite(radii).all(axis=2))
    (rings,) = np.nonzero(seen.all(axis=1))
    tops = np.array([heights[side].max() for side in seen.T])
    lowest = radii[rings[0], :, 0].mean()
    tip = middles[rings[0]] - 1j * min(0.6 * gap, 1.2 * lowest)
    centre_line = np.polyfit(heights[rings], middles.real[rings], 1)
    hub = tip.imag + min(_FAN_MM, (tops.min() - tip.imag) / 2)
    levels = [np.arange(hub + _RAY_GAP_MM, top + gap + _BEYOND_BASE_MM + missing, _RAY_GAP_MM) for top in tops]
    rows = np.r_[levels[0][::-1], np.full(_FAN_RAYS, hub), levels[1]]
    starts = np.polyval(centre_line, rows) + 1j * rows
    directions = np.r_[
        -np.ones(len(levels[0])), -np.exp(1j * np.linspace(0, np.pi, _FAN_RAYS)), np.ones(len(levels[1]))
    ]
    fan_start, centre = len(levels[0]), starts[len(levels[0])]

    def on_rays(places: Array, side: Array) -> tuple[Array, Array]:
        """The fractional ray through each place, and the distance along it."""
        above = places.imag > hub
        in_fan = np.angle((centre - places) * -1j) / np.pi + 0.5
        beside = np.where(side > 0, _FAN_RAYS - 1, 0) + side * (places.imag - hub) / _RAY_GAP_MM
        along = np.where(above, np.abs(places.real - np.polyval(centre_line, places.imag)), np.abs(places - centre))
        return fan_start + np.where(above, beside, in_fan * (_FAN_RAYS - 1)), along

    seen[: rings[0]] = False
    sides, prior = np.broadcast_to((-1, 1), seen.shape), []
    for border in (0, 1):
        known = np.r_[(middles[:, None] + sides * radii[..., border])[seen], tip - 1j * _APEX_WALL_MM * border]
        rays, along = on_rays(known, np.r_[sides[seen], 1])
        prior.append(np.interp(np.arange(len(rows)), np.sort(rays), along[rays.argsort()]))
    at = starts + directions * prior[0]
    beyond = np.maximum(at.imag - np.where(directions.real < 0, *tops), 2 * (heights[rings[0]] - at.imag)).clip(0)
    return starts, directions, np.array(prior), _SURE_MM + _DOUBT_PER_MM * beyond, tops


def _borders(profiles: Array, distances: Array, prior: Array, doubt: Array) -> tuple[Array, Array, Array]:
    """(R,) endocardium and epicardium along (R, S) profiles, and the brightness between them."""
    sure = (doubt <= _SURE_MM)[:, None]
    share = (distances - prior[0, :, None]) / np.maximum(prior[1] - prior[0], _THINNEST_MM)[:, None]
    muscle = np.quantile(profiles[sure & (share > 0.2) & (share < 0.8)], 0.35)
    blood = np.quantile(profiles[sure & (share < 0)], 0.6)
    sums = np.cumsum(((profiles - muscle) / ((blood - muscle) or 1)).clip(0, 1), axis=1) * _STEP_MM

    def mean(low: Array, high: Array) -> Array:
        ends = [
            np.rint(end / _STEP_MM).astype(int).clip(0, len(distances) - 1) for end in np.broadcast_arrays(low, high)
        ]
        first, last = (np.take_along_axis(sums, end, axis=1) for end in ends)
        return np.asarray((last - first) / (np.maximum(ends[1] - ends[0], 1) * _STEP_MM))

    offsets, thickness = np.arange(-14, 14.1, _STEP_MM), np.maximum(prior[1] - prior[0], _THINNEST_MM)[:, None]
    at = prior[0, :, None] + offsets
    edge = mean(at - _EDGE_MM, at) - (mean(at, at + _EDGE_MM) + mean(at, at + 0.7 * thickness)) / 2
    inner = prior[0] + _best_path(edge - _PRIOR * (offsets / doubt[:, None]) ** 2 - (at < 1), offsets)
    at = (prior[1] + (inner - prior[0]) * (1 - _SURE_MM / doubt / 2))[:, None] + offsets
    edge = mean(at, at + _EDGE_MM) - mean(at - _EDGE_MM, at) - mean(inner[:, None], at) / 2
    thin = at < inner[:, None] + _THINNEST_MM
    outer = at[:, 0] - offsets[0] + _best_path(edge - _PRIOR * (offsets / _SURE_MM) ** 2 - 10 * thin, offsets)
    rim = np.maximum(outer - inner, 0.7 * thickness[:, 0])
    return inner, outer, mean((inner + 0.2 * rim)[:, None], (inner + 0.8 * rim)[:, None])[:, 0]


def _best_path(scores: Array, offsets: Array) -> Array:
    """(R,) offsets with the highest sum of (R, S) scores less the squares of their steps, by dynamic programming."""
    steps = _STIFFNESS_PER_MM2 * (offsets[:, None] - offsets) ** 2
    total, choices = scores[0], []
    for row in scores[1:]:
        choices.append((total - steps).argmax(axis=1))
        total = row + (total - steps).max(axis=1)
    path = [int(total.argmax())]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    return np.asarray(offsets[path[::-1]])


def _up_to_valve(heights: Array, brightness: Array, tops: Array, gap: float, missing: float) -> slice:
    """The rays that cross muscle. Each side ends where its dark band does, which is sought near its last slice.

    It may lie as much further as may be `missing` from the stack.
    """
    apex, usual, ends = int(heights.argmin()) + _FAN_RAYS // 2, tops.mean() + gap / 2, []
    for top, rays in zip(tops, (np.arange(apex, -1, -1), np.arange(apex, len(heights))), strict=True):
        rays = rays[heights[rays] > top - gap]
        own = np.pad(brightness[rays], (1, 2), "edge")
        rise = (own[2:-1] + own[3:] - own[1:-2] - own[:-3]) / 2
        unlike = np.cumsum((own[1:-2] - _STILL_MUSCLE).clip(0))  # darkness alone proves nothing: lung is dark too
        unusual = heights[rays] - heights[rays].clip(usual, usual + missing)
        ends.append(int(rays[(rise - unlike - _VALVE_PRIOR * (unusual / gap) ** 2).argmax()]))
    return slice(ends[0], ends[1] + 1)


def _smooth_line(places: Array, beyond: float, most: float) -> Array:
    """A curve of low degree through places that rise, which runs on past the last one up to a height."""
    heights = np.linspace(places.imag[0], min(places.imag[-1] + beyond, most), 32)
    curve = np.polynomial.Polynomial.fit(places.imag, places.real, min(3, len(places) - 2))
    return np.asarray(curve(heights) + 1j * heights)


def _within(polygon: Array, places: Array) -> Array:
    """By the parity of the edges to the right of each place."""
    inside = np.zeros(places.shape, bool)
    near = np.abs(places - polygon.mean()) <= np.abs(polygon - polygon.mean()).max()
    first, second, own = polygon, np.roll(polygon, -1), places[near][:, None]
    spans = (first.imag > own.imag) != (second.imag > own.imag)
    rise = np.where(first.imag == second.imag, 1, second.imag - first.imag)
    inside[near] = (spans & (own.real < first.real + (own.imag - first.imag) / rise * (second - first).real)).sum(1) % 2
    return inside
