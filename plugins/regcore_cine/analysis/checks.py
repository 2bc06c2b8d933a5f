"""Signs that the labels or the tracking, and so the measures, cannot be trusted.

Lengths are an adult's, and scale with the heart.
"""

from __future__ import annotations

import numpy as np
import torch

from regcore import Array, Check, Series, Transform, jacobians, move_points, resample
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.corrections import corrects_segmenter, drawn_frames
from regcore_heart.structures import CAVITY
from regcore_heart.structures.fit import LabelFit
from regcore_heart.wall.geometry import unit, values_at
from regcore_standard.numerics.determinants import determinant

_VOLUME_CHANGE = 0.1
_LEAST_MOTION_MM = 0.5
_POSSIBLE_STRETCH, _IMPOSSIBLE_SHARE = (0.4, 1.4), 0.03
_LEAST_MATCH_GAINED = 0.1
_AGREED_MM, _LEAST_AGREED = 3.0, 0.55
_MOST_LINING, _LINING_SAMPLES = 0.4, 4  # of the wall's thickness, as in the simulator
_LATTICE_POINTS = 200_000  # over all frames

CRITERIA = {
    "ventricle_found": "there are no labels and the segmenter declines the images, so nothing is measured",
    "labels_frame": "your labels fit another frame clearly better than the `--reference`",
    "labels_fit": "your labels miss the wall, or fit clearly better when flipped, moved by a slice, or shifted",
    "tracking_agrees": f"at end-systole, under {_LEAST_AGREED:.0%} of the tracked endocardium lies within "
    f"{_AGREED_MM:g} mm of the counted one, allowing for trabeculae",
    "folds": "J = det F is 0 or less, in the wall or on a lattice over the whole field",
    "wall_volume": f"in a stack, the tracked wall's volume changes by more than {_VOLUME_CHANGE:.0%}",
    "strain_range": f"over {_IMPOSSIBLE_SHARE:.0%} of the wall shortens by over {1 - _POSSIBLE_STRETCH[0]:.0%}, or "
    f"lengthens by over {_POSSIBLE_STRETCH[1] - 1:.0%}",
    "motion": f"the wall never moves by {_LEAST_MOTION_MM} mm on average",
    "image_match": f"tracking removes under {_LEAST_MATCH_GAINED:.0%} of the difference between end-systole and "
    "end-diastole at the wall",
}


def folds(series: Series, transform: Transform, in_wall: Array | None = None) -> Check:
    """On a lattice over all that moves, and from (F, N) determinants in every voxel of the wall."""
    moving = series.grid.crop(transform.support(series.grid))
    gap_mm = (moving.extent.prod() * len(series) / _LATTICE_POINTS) ** (1 / moving.ndim)
    lattice = moving.crop(tuple(slice(None, None, max(1, round(gap_mm / size))) for size in moving.spacing))
    jacobian = determinant(jacobians(transform, lattice.points(), range(len(series))))
    for where, values in (("in the wall, where strain then means nothing", in_wall), ("of the field", jacobian)):
        if values is not None and (folded := ~(values > 0)).any():
            share, worst = folded.any(axis=0).mean(), folded.sum(axis=1).argmax()
            return Check("folds", False, f"J ≤ 0 at {share:.2%} of points {where}; most in frame {worst}")
    return Check("folds", True, f"none in any frame: the least J is {jacobian.min():.2f}")


def motion(distances_mm: Array, what: str, scale: float = 1.0) -> Check:
    """From (F,) distances."""
    moves = distances_mm.max() >= _LEAST_MOTION_MM * scale
    detail = f"{what} moves by up to {distances_mm.max():.1f} mm"
    return Check("motion", moves, detail if moves else f"{detail}: the frames are alike, or the fit found no motion")


def wall_checks(deformation: Deformation, series: Series) -> list[Check]:
    """`series` has the user's own reference."""
    beat, stack = deformation.beat, deformation.wall.view == "stack"
    drawn = series.shares_grid and drawn_frames(series) and not corrects_segmenter(series)
    travel = np.linalg.norm(beat.outlines - beat.outlines[beat.end_diastole], axis=-1).mean(axis=(1, 2, 3))
    return [
        *(_labels(series) if drawn else []),
        *([_wall_volume(deformation)] if stack else []),
        folds(deformation.series, deformation.transform, deformation.jacobian[beat.shown]),
        _strain_range(deformation),
        motion(travel[beat.shown], "on average, the wall", deformation.wall.scale),
        _image_match(deformation),
        *_agreement(deformation),
    ]


def view_checks(view: str, deformation: Deformation) -> list[Check]:
    """Of one long-axis view of a study."""
    own = _strain_range(deformation), _image_match(deformation)
    return [Check(f"{view}_{check.name}", check.passed, check.detail) for check in own]


def _labels(series: Series) -> list[Check]:
    fit, reference = LabelFit(series), series.reference
    if (frame := fit.frame()) != reference:
        detail = f"the labels fit frame {frame} much better than the reference, frame {reference}"
        return [Check("labels_frame", False, f"{detail}; give the frame that they were drawn on with --reference")]
    slip, given, best = fit.slip(reference)
    detail = (
        f"their fit to {'the wall that the segmenter found' if fit.found else 'the edges in the image'} is {given:.2f}"
    )
    if slip:
        detail = f"the labels seem to be {slip}: {detail}" + f", and {best:.2f} with that undone" * (best > given)
    return [
        Check("labels_frame", True, f"no frame fits the labels clearly better than the reference, frame {reference}"),
        Check("labels_fit", not slip, detail if slip else f"the labels lie on the wall: {detail}"),
    ]


def _wall_volume(deformation: Deformation) -> Check:
    change = (deformation.jacobian.mean(axis=1) - 1) * deformation.beat.shown
    worst = np.abs(change).argmax()
    detail = f"it changes most in frame {worst}, by {change[worst]:+.0%}; the limit for muscle is {_VOLUME_CHANGE:.0%}"
    return Check("wall_volume", abs(change[worst]) <= _VOLUME_CHANGE, detail)


def _strain_range(deformation: Deformation) -> Check:
    """Where the tracker loses the wall, it tears or crushes it along its length."""
    direction, (low, high) = deformation.along, _POSSIBLE_STRETCH
    stretches = deformation.stretches[direction][deformation.beat.shown][:, deformation.regions["global"]]
    share = ((stretches < low) | (stretches > high)).mean(axis=1).max()
    detail = f"up to {share:.1%} of the wall has {direction} strain beyond {low - 1:+.0%} or {high - 1:+.0%}"
    possible = share <= _IMPOSSIBLE_SHARE
    return Check("strain_range", possible, detail if possible else f"{detail}; the tracking has lost part of it")


def _image_match(deformation: Deformation) -> Check:
    """Whether following the wall makes end-systole look more like end-diastole than standing still does."""
    series, beat, (inner, outer) = deformation.series, deformation.beat, deformation.wall.outline
    band = (inner + np.linspace(-0.5, 1.5, 9)[:, None, None, None] * (outer - inner)).reshape(-1, 3)
    rest, moved = move_points(deformation.transform, band, [beat.end_diastole, beat.end_systole])
    seen = series.grids[beat.end_diastole].contains(rest) & series.grids[beat.end_systole].contains(moved)
    target = values_at(series.frames[beat.end_diastole], series.grids[beat.end_diastole], rest)
    before, after = (
        np.abs(values_at(series.frames[beat.end_systole], series.grids[beat.end_systole], at) - target) @ seen
        for at in (rest, moved)
    )
    if before == 0:
        return Check("image_match", after == 0, "end-systole and end-diastole are the same image round the wall")
    detail = f"tracking leaves {after / before:.0%} of the difference between end-systole and end-diastole at the wall"
    return Check("image_match", after <= (1 - _LEAST_MATCH_GAINED) * before, detail)


def _agreement(deformation: Deformation) -> list[Check]:
    """Two opinions on end-systole: the tracked endocardium, and that frame's own labels.

    The labels may lie further in than the tissue, by the trabeculae that have packed against the wall.
    """
    beat, wall = deformation.beat, deformation.wall
    values, grid = beat.labels.in_frame(frame := beat.end_systole)
    if CAVITY not in values:
        return []
    rings, across = beat.outlines[frame, 0], beat.outlines[frame, 1] - beat.outlines[frame, 0]
    reach_mm = max(_AGREED_MM * wall.scale, grid.spacing.min())
    normals = unit(np.cross(np.gradient(rings, axis=1), wall.normal))
    normals *= np.sign((normals * across).sum())
    lining_mm = _MOST_LINING * np.linalg.norm(across, axis=-1, keepdims=True)
    inwards = -np.linspace(0, 1, _LINING_SAMPLES)[:, None, None, None] * (reach_mm + lining_mm)
    sides = torch.from_numpy((rings + np.concatenate([0 * inwards[:1] + reach_mm, inwards]) * normals)[:, wall.drawn])
    in_slice = (values == CAVITY).any(axis=tuple({0, 1, 2} - {grid.slice_axis}), keepdims=True)
    in_cavity = resample(values == CAVITY, grid, sides, "nearest")
    judged = resample(np.broadcast_to(in_slice, grid.shape), grid, sides[1], "nearest")
    share = (in_cavity[1:].any(axis=0) & ~in_cavity[0] & judged).sum() / max(judged.sum(), 1)
    detail = (
        f"in frame {frame}, {share:.0%} of the tracked endocardium is within {reach_mm:.2g} mm of the counted one, "
        "allowing for trabeculae"
    )
    agrees = share >= _LEAST_AGREED
    return [Check("tracking_agrees", agrees, detail if agrees else f"{detail}; see the film and the counted outlines")]
