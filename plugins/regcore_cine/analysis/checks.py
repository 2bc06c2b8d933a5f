"""Signs that the tracking, and so the strain, cannot be trusted."""

from __future__ import annotations

import numpy as np

from regcore import Array, Check, Registration, Series, move_points
from regcore_cine.analysis.deformation import Deformation
from regcore_heart.wall.geometry import values_at

_VOLUME_CHANGE = 0.1
_LEAST_MOTION_MM = 0.5
_POSSIBLE_STRETCH, _IMPOSSIBLE_SHARE = (0.4, 1.4), 0.03
_LEAST_MATCH_GAINED = 0.1
_LEAST_EDGE = 0.7  # of the sharpest frame's
_SHORTEST_VENTRICLE = 0.6  # times its width


def folds(jacobian: Array, where: str) -> Check:
    """From (F, N) determinants."""
    folded = ~(jacobian > 0)
    if not folded.any():
        return Check("folds", True, f"none {where} in any frame: the least J is {jacobian.min():.2f}")
    detail = f"J ≤ 0 at {folded.any(axis=0).mean():.2%} of points {where}, most in frame {folded.sum(axis=1).argmax()}"
    return Check("folds", False, f"{detail}; strain there means nothing")


def motion(distances_mm: Array, what: str) -> Check:
    """From (F,) distances."""
    moves = distances_mm.max() >= _LEAST_MOTION_MM
    detail = f"{what} moves by up to {distances_mm.max():.1f} mm"
    return Check("motion", moves, detail if moves else f"{detail}: the frames are alike, or the fit found no motion")


def wall_checks(deformation: Deformation, registration: Registration) -> list[Check]:
    outlines, stack = deformation.beat.outlines, deformation.wall.view == "stack"
    travel = np.linalg.norm(outlines - outlines[deformation.beat.end_diastole], axis=-1).mean(axis=(1, 2, 3))
    return [
        folds(deformation.jacobian, "in the wall"),
        *([_wall_volume(deformation), _coverage(deformation)] if stack else []),
        _strain_range(deformation),
        motion(travel, "on average, the wall"),
        _image_match(deformation, registration),
        _labels_frame(deformation, registration.series),
    ]


def _wall_volume(deformation: Deformation) -> Check:
    change = deformation.jacobian.mean(axis=1) - 1
    worst = np.abs(change).argmax()
    detail = f"it changes most in frame {worst}, by {change[worst]:+.1%}; the limit for muscle is {_VOLUME_CHANGE:.0%}"
    return Check("wall_volume", abs(change[worst]) <= _VOLUME_CHANGE, detail)


def _strain_range(deformation: Deformation) -> Check:
    """Where the tracker loses the wall, it tears or crushes it along its length."""
    direction, (low, high) = deformation.along, _POSSIBLE_STRETCH
    stretches = deformation.stretches[direction][:, deformation.regions["global"]]
    share = ((stretches < low) | (stretches > high)).mean(axis=1).max()
    detail = f"up to {share:.1%} of the wall has {direction} strain beyond {low - 1:+.0%} or {high - 1:+.0%}"
    possible = share <= _IMPOSSIBLE_SHARE
    return Check("strain_range", possible, detail if possible else f"{detail}; the tracking has lost part of it")


def _coverage(deformation: Deformation) -> Check:
    rings = deformation.wall.outline[1]
    centres = rings.mean(axis=1, keepdims=True)
    length = np.ptp(centres @ deformation.wall.normal) * len(rings) / (len(rings) - 1)
    width = 2 * np.linalg.norm(rings - centres, axis=-1).mean(axis=1).max()
    whole = length >= _SHORTEST_VENTRICLE * width and len(rings) >= 3
    detail = f"the labels show {len(rings)} rings over {length:.0f} mm, in a ventricle {width:.0f} mm wide"
    return Check("coverage", whole, detail if whole else f"{detail}: too few for its volume, thirds and twist")


def _image_match(deformation: Deformation, registration: Registration) -> Check:
    """Whether following the wall makes end-systole look more like end-diastole than standing still does."""
    series, beat, (inner, outer) = registration.series, deformation.beat, deformation.wall.outline
    band = (inner + np.linspace(-0.5, 1.5, 9)[:, None, None, None] * (outer - inner)).reshape(-1, 3)
    rest, moved = move_points(registration.transform, band, [beat.end_diastole, beat.end_systole])
    target = values_at(series.frames[beat.end_diastole], series.grids[beat.end_diastole], rest)
    before, after = (
        np.abs(values_at(series.frames[beat.end_systole], series.grids[beat.end_systole], at) - target).mean()
        for at in (rest, moved)
    )
    if before == 0:
        return Check("image_match", after == 0, "end-systole and end-diastole are the same image round the wall")
    detail = f"tracking leaves {after / before:.0%} of the difference between end-systole and end-diastole at the wall"
    return Check("image_match", after <= (1 - _LEAST_MATCH_GAINED) * before, detail)


def _labels_frame(deformation: Deformation, series: Series) -> Check:
    """Labels that were drawn on another frame meet the edge between blood and muscle in that one."""
    inner, outer = (surface.reshape(-1, 3) for surface in deformation.wall.outline)
    step = (outer - inner) / np.linalg.norm(outer - inner, axis=1, keepdims=True).clip(1e-6) * series.grid.spacing.min()
    sides = np.concatenate([inner - step, inner + step])
    values = np.array([values_at(frame, grid, sides) for frame, grid in zip(series.frames, series.grids, strict=True)])
    edges = np.abs(np.diff(values.reshape(len(series), 2, -1).mean(axis=2)))[:, 0]
    if edges[series.reference] >= _LEAST_EDGE * edges.max():
        return Check("labels_frame", True, f"the labels fit the reference, frame {series.reference}")
    best = edges.argmax()
    detail = f"the labels fit frame {best} much better than the reference, frame {series.reference}"
    return Check("labels_frame", False, f"{detail}; give the frame that they were drawn on with --reference")
