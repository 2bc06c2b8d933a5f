"""How the frames that the user has not drawn follow those that are. Labels are (F, S, X, Y), with the slices first."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import torch

from regcore import Array
from regcore_heart.phases import steady_sizes, steady_slices
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, WALL
from regcore_standard.numerics.boxes import bounding_box
from regcore_standard.numerics.separable import blurred

BORDER_VOXELS = 2.0

_LAYERS = ((RIGHT_VENTRICLE,), (WALL, CAVITY), (CAVITY,))  # solid regions, each painted over those before it
_LEAST_REACH = 0.3  # of the stroke


def followed(before: Array, after: Array, phases: tuple[int, int], filling: Array, spare: Array) -> Array:
    """`after`, with its changes at end-diastole and end-systole passed on to the same slices of the frames nearby.

    A change fades with the (F,) `filling`, and a larger one reaches further, so that the volume still rises and falls
    smoothly. A slice that the user has touched stays as drawn. `spare` has outlines for slices that come to count.
    """
    result, touched = after.copy(), (after != before).any(axis=(2, 3))
    stroke = max(np.ptp((before[list(phases)] == CAVITY).sum(axis=(1, 2, 3))), 1)
    for sign, phase, other in ((1, *phases), (-1, *phases[::-1])):
        change = int((after[phase] == CAVITY).sum()) - int((before[phase] == CAVITY).sum())
        reach = np.clip(2 * abs(change) / stroke, _LEAST_REACH, 1)
        weights = np.nan_to_num(1 - sign * (filling[phase] - filling) / reach).clip(0, 1)
        weights[other] = 0
        for index in np.flatnonzero(touched[phase]):
            own, old, new, free = result[:, index], before[phase, index], after[phase, index], ~touched[:, index]
            if (CAVITY in old) == (counts := CAVITY in new):
                for frame in np.flatnonzero(free & (weights > 0) & ((own == CAVITY).any(axis=(1, 2)) == counts)):
                    own[frame] = _moved(own[frame], old, new, weights[frame])
                continue
            # The ventricle is longest at end-diastole, so a slice that it lacks there, it lacks throughout.
            throughout = counts == (sign < 0) and (CAVITY in after[other, index]) == counts
            for frame in np.flatnonzero(free & (weights >= (0 if throughout else 0.5)) & np.isfinite(filling)):
                if (CAVITY in own[frame]) != counts:
                    outline = spare[frame, index] if CAVITY in spare[frame, index] else new
                    own[frame] = with_ventricle(own[frame], outline * counts)
    return result


def with_ventricle(values: Array, outline: Array) -> Array:
    """Labels with the left ventricle of others."""
    return np.where(outline >= WALL, outline, values * (values < WALL))


def _moved(values: Array, old: Array, new: Array, weight: float) -> Array:
    """One slice's (X, Y) labels, with a share of the change from `old` to `new`."""
    moved = np.zeros_like(values)
    for layer in _LAYERS:
        found, change = _within(values, layer), _within(new, layer).astype(np.float32) - _within(old, layer)
        if change.any():
            found = _fullest(found + weight * change, round(found.sum() + weight * change.sum()))
        moved[found] = layer[0]
    return moved


def aligned(network: Array, users: Mapping[int, Array]) -> Array:
    """The segmenter's labels of every frame, with their borders moved so that volumes run on from the user's.

    Each volume is scaled as the user scaled it in the labelled frames that are nearest in the cavity's size. Labels
    at end-diastole thus set the volumes and leave the ejection fraction alone, whatever the user's way of drawing.
    The scaling fades in fuller frames, where the segmenter is surer and a small cavity's error would be magnified.
    """
    sizes = (network == CAVITY).sum(axis=(1, 2, 3))
    (seen,) = np.nonzero(sizes)
    anchors = [frame for frame in sizes.argsort().tolist() if frame in users and sizes[frame]]
    result = network.copy()
    if not anchors or not (others := [frame for frame in seen.tolist() if frame not in users]):
        return result
    phases = (sizes - sizes[seen].min()) / max(np.ptp(sizes[seen]), 1)
    weights = np.array([np.interp(phases, phases[anchors], row) for row in np.eye(len(anchors))]).T
    nearness = 1 - np.abs(phases - phases.clip(*phases[anchors][[0, -1]]))
    reach = 1 - (phases - phases[anchors[-1]]).clip(0)
    result[others] = 0
    for layer in _LAYERS:
        found = _within(network, layer)
        drawn, counts = _within(np.array([users[frame] for frame in anchors]), layer), found.sum(axis=(1, 2, 3))
        gains = (drawn.sum(axis=(1, 2, 3)) + 1) / (counts[anchors] + 1)
        targets, changes = counts * (1 + (weights @ gains - 1) * reach), drawn.astype(np.float32) - found[anchors]
        for frame in others:
            shares = found[frame] + np.tensordot(nearness[frame] * weights[frame], changes, 1)
            result[frame][_fullest(shares, round(targets[frame]))] = layer[0]
    return result


def make_extreme(labels: Array, phases: tuple[int, int], frames: Array, presence: Array) -> None:
    """Trim or widen the cavity in some frames, so that the labels by themselves show end-diastole and end-systole."""
    areas = (labels == CAVITY).sum(axis=(2, 3))
    sizes = steady_sizes(areas, presence)
    steady = steady_slices(areas, presence)
    for frame in frames:
        target = np.clip(sizes[frame], sizes[phases[1]] + 1, sizes[phases[0]] - 1)
        if abs(target - sizes[frame]) > 0:
            own = labels[frame, steady]
            labels[frame, steady] = np.where(_fullest(own == CAVITY, int(target)), CAVITY, own.clip(max=WALL))


def _within(labels: Array, layer: tuple[int, ...]) -> Array:
    return np.asarray((labels >= layer[0]) & (labels <= layer[-1]))


def _fullest(shares: Array, count: int) -> Array:
    """A mask of the `count` voxels that lie deepest in (..., X, Y) shares of a structure."""
    box = bounding_box(shares > 0, [0] * (shares.ndim - 2) + [3 * BORDER_VOXELS] * 2)
    own = shares[box].astype(np.float32)
    depths = (own + 2 * blurred(torch.from_numpy(own), [BORDER_VOXELS] * 2).numpy()).ravel()
    count = min(max(count, 0), int(np.count_nonzero(depths > 0)))
    chosen, mask = np.zeros(len(depths), bool), np.zeros(shares.shape, bool)
    chosen[np.argpartition(-depths, max(count - 1, 0))[:count]] = True
    mask[box] = chosen.reshape(own.shape)
    return mask
