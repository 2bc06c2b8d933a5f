"""Scans of one slice may differ in gain: the receiver was tuned again, or an export scaled each by itself.

A tensor takes that for diffusion. Frames with the same encoding show it, since they should be equally bright.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.sparse.csgraph import connected_components

from regcore import Array, Check, Series
from regcore_dtcmr.analysis.gradients import gradients_of, repeats_of
from regcore_dtcmr.analysis.tensor import UNKNOWNS
from regcore_standard.formats.assembly import SCAN

LEAST_STEP = 1.05  # breathing changes a whole image's brightness by 1 or 2%
MOST_BACKGROUND_RATIO = 1.25  # between b = 0 and 600 s/mm² at one gain, it is up to 1.1 in simulated slices

_LEAST_STANDARD_ERRORS = 4.0
_NEGLIGIBLE = 0.005  # in the log of the brightness
_LEAST_INFORMATION = 0.25  # one repeat on each side of a step gives 0.5
_MOST_SCANS, _MOST_HIDDEN_STEPS = 100, 12
_FREE_WATER_MM2_S = 3e-3
_ROUNDS = 20
_DARKEST_PERCENT = 5
_BRIGHTEST_BACKGROUND = 0.4  # of the bright tissue; above it, the air has been masked or cropped away
_DARK_PATCH = 5  # voxels across


def with_one_gain(series: Series) -> Series:
    """The series with each run of frames that has another gain scaled to that of the most frames, slice by slice."""
    if gradients_of(series) is None or not series.shares_grid:
        return series
    axis = series.grid.slice_axis
    within = tuple(other for other in range(3) if other != axis)
    brightness = np.array([frame.mean(axis=within, dtype=float) for frame in series.frames])
    gains = np.column_stack([_gains(series, index, own) for index, own in enumerate(brightness.T)])
    if (gains == 1).all():
        return series
    frames = [frame / np.expand_dims(own, within) for frame, own in zip(series.frames, gains, strict=True)]
    return series.with_frames(frames).with_notes(*_notes(gains))


def gain_check(series: Series) -> Check | None:
    """For scans that share no encoding, so that only their background noise can show a change of gain."""
    if (gradients := gradients_of(series)) is None or SCAN not in series.facts:
        return None
    scans = series.facts[SCAN]
    count, groups = connected_components(repeats_of(*gradients) | (scans[:, None] == scans))
    if count == 1:
        return None
    means = [np.mean([series.frames[f] for f in np.flatnonzero(groups == group)], axis=0) for group in range(count)]
    sizes = [1 if axis == series.grid.slice_axis else _DARK_PATCH for axis in range(3)]
    total = np.average(means, axis=0, weights=np.bincount(groups))
    around = uniform_filter(total, sizes) - total / _DARK_PATCH**2  # To choose a voxel by its own noise would bias it.
    measured = total != 0  # Scanners fill what they did not image with 0.
    dark = measured & (around <= np.percentile(around[measured], _DARKEST_PERCENT))
    levels = np.array([mean[dark].mean() for mean in means]).clip(1e-30)
    ratio, (low, high) = levels.max() / levels.min(), (np.argmax(groups == f(levels)) for f in (np.argmin, np.argmax))
    detail = f"the scans that begin at frames {low} and {high} share no b-value and direction to match their gains by"
    if total[dark].mean() > _BRIGHTEST_BACKGROUND * np.percentile(total[measured], 100 - _DARKEST_PERCENT):
        return Check("gains", True, f"{detail}, and have no background to compare. Their gain is taken to be the same")
    detail += f". The second's background is {ratio:.2f} times as bright, and the limit is {MOST_BACKGROUND_RATIO}"
    if ratio > MOST_BACKGROUND_RATIO:
        detail += (
            ", so no tensors are given. Export the scans with one scaling, or each with its b = 0 frames. If their "
            "gain is the same, run regcore analyze DIR --set analyses.diffusion.same_gain=true"
        )
    return Check("gains", bool(ratio <= MOST_BACKGROUND_RATIO), detail)


def _gains(series: Series, index: int, brightness: Array) -> Array:
    """(F,) of one slice: log brightness is fitted by a level for each encoding, and steps from frame to frame."""
    gradients, shown = gradients_of(series, index), brightness > 0
    assert gradients is not None
    if shown.sum() < 2:
        return np.ones(len(series))
    bvalues, directions = (values[shown] for values in gradients)
    scans = np.asarray(series.facts.get(SCAN, np.zeros(len(series))))[shown]
    encodings = _indicators(repeats_of(bvalues, directions).argmax(axis=1))
    logs = np.log(brightness[shown])
    # STEAM's b-values follow the heart rate, so that repeats differ in their weighting.
    slope = np.linalg.lstsq(np.c_[bvalues, _indicators(scans)], logs, rcond=None)[0][0]
    logs += np.clip(-slope, 0, _FREE_WATER_MM2_S) * bvalues
    starts = (np.flatnonzero(np.diff(scans)) + 1).tolist()
    starts = starts if len(starts) <= min(_MOST_SCANS, len(logs) / 3) else []  # A frame by itself is no scan.
    cuts, steps = _clear_steps(logs, encodings, _likely_cuts(logs, encodings, starts), starts)
    levels = _after(cuts, len(logs)) @ steps
    values, counts = np.unique(levels, return_counts=True)
    return np.asarray(np.exp(levels - values[counts.argmax()])[(np.cumsum(shown) - 1).clip(0)])


def _likely_cuts(logs: Array, encodings: Array, starts: list[int]) -> list[int]:
    """The frames at which a step explains the most, one after the other: where a scan starts, or well within one.

    Scans that the user has joined into one file show no start. A tensor's worth of frames must then lie on each side.
    """
    frames = np.arange(len(logs))
    steps, known = _after(frames.tolist(), len(logs)), np.isin(frames, starts)
    steps -= encodings @ np.linalg.lstsq(encodings, steps, rcond=None)[0]
    cuts: list[int] = []
    for _ in range(len(starts) + _MOST_HIDDEN_STEPS):
        information = np.square(steps).sum(axis=0)
        roomy = np.abs(frames[:, None] - [0, *cuts, len(logs)]).min(axis=1) >= UNKNOWNS
        sizes = logs @ steps / information.clip(_LEAST_INFORMATION) * (information > _LEAST_INFORMATION)
        sizes *= (known | roomy) & (np.abs(sizes) > _NEGLIGIBLE)
        if not sizes.any():
            break
        cuts.append(best := int(np.argmax(np.square(sizes) * information * (1 + 1e-3 * known))))
        steps = steps - np.outer(steps[:, best], steps[:, best] @ steps) / information[best]
    return cuts


def _clear_steps(logs: Array, encodings: Array, cuts: list[int], starts: list[int]) -> tuple[list[int], Array]:
    """Those cuts, and their steps, that are left when the least clear has been dropped until all are clear."""
    while cuts:
        design, weights = np.c_[_after(cuts, len(logs)), encodings], np.ones((len(logs), 1))
        for _ in range(_ROUNDS):  # least absolute deviations, as single frames lose signal
            fitted = np.linalg.lstsq(design * weights, logs * weights[:, 0], rcond=None)[0]
            misses = np.abs(logs - design @ fitted)
            weights = misses.clip(_NEGLIGIBLE / 5)[:, None] ** -0.5
        steps, spare = fitted[: len(cuts)], np.sort(misses)[design.shape[1] :]  # The fit passes through the others.
        spread = 1.4826 * np.median(spare) if len(spare) else 0.0
        errors = spread * np.sqrt(np.diag(np.linalg.pinv(design.T @ design))[: len(cuts)])
        clarity = np.abs(steps) / np.maximum(np.log(LEAST_STEP), _LEAST_STANDARD_ERRORS * errors)
        sharp = np.maximum(misses[cuts], misses[np.subtract(cuts, 1)]) < np.abs(steps) / 2
        clarity *= sharp | np.isin(cuts, starts)
        if clarity.min() >= 1:
            return cuts, steps
        cuts = np.delete(cuts, clarity.argmin()).tolist()
    return [], np.zeros(0)


def _after(cuts: list[int], count: int) -> Array:
    """(F, cuts): 1 from each cut on."""
    return (np.arange(count)[:, None] >= np.array(cuts)).astype(float)


def _indicators(classes: Array) -> Array:
    return np.asarray(classes[:, None] == np.unique(classes), float)


def _notes(gains: Array) -> list[str]:
    notes = []
    for index, own in enumerate(gains.T):
        edges = [0, *np.flatnonzero(np.diff(own)) + 1, len(own)]
        runs = [f"{a} to {b - 1} by {own[a]:.3g}" for a, b in pairwise(edges) if own[a] != 1]
        if runs:
            notes.append(
                f"The gain changes from scan to scan{f' in slice {index}' * (gains.shape[1] > 1)}, as repeats differ "
                f"in brightness by over {LEAST_STEP - 1:.0%}. Frames have been divided: {', '.join(runs)}."
            )
    return notes
