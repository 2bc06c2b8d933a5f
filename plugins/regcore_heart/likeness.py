"""What the likeness of a cine's images tells of their order, with no knowledge of what they show.

Neighbouring slices look alike, which gives their order in space. And in every slice or view of one heart the same
frames look alike, such as those of diastasis, which gives its place in the beat.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d

from regcore import Array

FEWEST_FRAMES = 8
"""In fewer, a beat has no rhythm to go by."""
IN_PHASE, CLEARLY_BETTER = 0.55, 0.25
"""A lag is real if two rhythms correlate this well with it undone, and this much better than as they are."""
CLEARLY_SHORTER = 0.35
"""Of the mean step between slices: what another order must save. No stack of `acdc/training` saves over 0.2."""

_LEAST_LAG = 0.07  # of the frames; heart rates differ between breath-holds
_BEATING = 0.4  # of the ventricle's largest area in any slice; the tip's rhythm is faint
_MOST_ORDERED_SLICES = 32  # more are a volume, which is scanned as one
_UNRELATED = 0.8
_THUMBNAIL_SIDE = 32
_BRIGHTEST = 0.97  # a quantile; flow can flash far brighter than blood
_BLOOD_WEIGHT = 0.2


def thumbnails(stacks: Sequence[Array], side: int = _THUMBNAIL_SIDE) -> Array:
    """(F, Z, side²) from F stacks of (Z, X, Y), so that noise and fine detail do not count."""
    small = [adaptive_avg_pool2d(torch.from_numpy(np.array(stack, np.float32)), side).flatten(1) for stack in stacks]
    return torch.stack(small).numpy()


def unlikeness(images: Array) -> Array:
    """(N, N) distances between (N, P) images, from 0 for equal ones to about 1 for unrelated ones."""
    centred = np.sqrt(images - images.min())  # or bright fat would decide
    centred -= centred.mean(axis=1, keepdims=True)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-30
    return np.asarray(np.sqrt((1 - centred @ centred.T).clip(0)))


def slice_distances(stacks: Sequence[Array]) -> Array:
    """(Z, Z) `unlikeness` of the whole slices of F stacks, in two frames."""
    return unlikeness(np.hstack([*thumbnails([stacks[0], stacks[len(stacks) // 2]], 2 * _THUMBNAIL_SIDE)]))


def slice_order(stacks: Sequence[Array]) -> Array:
    """The (Z,) order in which the slices of F stacks change least from one to the next, if it is clearly not theirs.

    A slice that is like no other, as a blank one is, keeps its place.
    """
    order = np.arange(len(stacks[0]))
    if 3 < len(order) <= _MOST_ORDERED_SLICES:
        distances = slice_distances(stacks)
        if len(own := np.flatnonzero(np.sort(distances)[:, 1] < _UNRELATED)) > 3:
            order[own] = own[_shortest_path(distances[np.ix_(own, own)])]
    return order


def _shortest_path(distances: Array) -> Array:
    """By reversing and rolling runs of the given order, for as long as one of these moves clearly shortens it."""
    given = np.arange(count := len(distances))
    runs = np.array([(first, end) for first in range(count) for end in range(first + 2, count + 1)])
    first, end = runs.T[:, :, None]
    rolled = first + (given - first + given[:, None, None]) % (end - first)
    moves = np.where((given >= first) & (given < end), [first + end - 1 - given, *rolled], given).reshape(-1, count)

    def length(orders: Array) -> Array:
        return np.asarray(distances[orders[..., :-1], orders[..., 1:]].sum(axis=-1))

    order = given
    for made in range(count**2):
        best = order[moves[length(order[moves]).argmin()]]
        least = CLEARLY_SHORTER if made < 2 else CLEARLY_SHORTER / 3  # by then, the given order counts for little
        if length(best) * (1 + least / (count - 1)) >= length(order):
            break
        order = best
    return max(order, order[::-1], key=lambda own: ((own == given).sum(), np.sign(np.diff(own)).sum()))


def rhythms(images: Array) -> Array:
    """(Z, F, F + 1) for (F, Z, P) images: how each frame differs from each later one, and how bright it is.

    Each slice's has a length of 1, and rolls along its first axis as the frames do. Blood is bright, so the brightness
    tells systole from diastole where the two last equally long.
    """
    clipped = np.minimum(images, np.quantile(images[0], _BRIGHTEST)).transpose(1, 0, 2)
    slices, frames = torch.from_numpy(clipped - clipped.mean(axis=1, keepdims=True)), np.arange(len(images))
    apart = torch.cdist(slices, slices).numpy()[:, frames[:, None], (frames[:, None] + frames) % len(frames)]
    parts = (1 - _BLOOD_WEIGHT, apart), (_BLOOD_WEIGHT, clipped.mean(axis=2, keepdims=True))
    return np.concatenate([weight**0.5 * _unit(part - part.mean(axis=1, keepdims=True)) for weight, part in parts], 2)


def agreement(own: Array, others: Array) -> Array:
    """(..., F) correlations of (..., F, D) rhythms with another, if they lag behind it by each number of frames."""
    spectra = np.fft.rfft(own, axis=-2) * np.fft.rfft(_unit(others), axis=-2).conj()
    return np.fft.irfft(spectra.sum(axis=-1), own.shape[-2])


def clear_lag(correlations: Array) -> Array:
    """(...,) frames, from the (..., F) `agreement`; 0 unless there clearly is a lag."""
    count, best = correlations.shape[-1], correlations.max(axis=-1)
    lags = _signed(correlations.argmax(axis=-1), count)
    clear = (best >= IN_PHASE) & (best - correlations[..., 0] >= CLEARLY_BETTER)
    return np.asarray(lags * (clear & (np.abs(lags) > _LEAST_LAG * count)))


def beating(areas: Array) -> Array:
    """(Z,) which slices hold enough of the ventricle, by its (Z,) areas, for their rhythm to count."""
    return np.asarray(areas >= _BEATING * areas.max())


def phase_jumps(each: Array, areas: Array) -> Array:
    """The slices that clearly lag behind the one before them, of (Z, F, D) rhythms round a ventricle with (Z,) areas.

    A late wall is late by degrees along the axis, but a wrong trigger makes a jump.
    """
    both = beating(areas)[1:] & beating(areas)[:-1]
    return 1 + np.flatnonzero(clear_lag(agreement(each[1:], each[:-1])) * both)


def slice_lags(stacks: Sequence[Array], areas: Array) -> Array:
    """(Z,) frames by which each slice lags behind most, in F stacks round a ventricle; all 0 unless there is a jump."""
    count = len(stacks)
    if count < FEWEST_FRAMES or not len(phase_jumps(each := rhythms(thumbnails(stacks)), areas)):
        return np.zeros(len(areas), int)
    among = agreement((own := each[beating(areas)])[:, None], own)
    lags = among[:, among.max(axis=2).sum(axis=0).argmax()].argmax(axis=1)
    for _ in range(2):
        common = np.sum([np.roll(rhythm, -lag, axis=0) for rhythm, lag in zip(own, lags, strict=True)], axis=0)
        lags = agreement(own, common).argmax(axis=1)
    usual = (agreement(own, common).clip(0) ** 4).sum(axis=0).argmax()
    # By Viterbi's method: each slice should match the common rhythm and its neighbour, and no shift is made for little.
    frames, unshifted = np.arange(count), CLEARLY_BETTER * (np.arange(count) == 0)
    scores, choices = agreement(each, np.roll(common, usual, axis=0)) + unshifted, []
    for index, pair in enumerate(agreement(each[1:], each[:-1]) + unshifted / 2, 1):
        ways = scores[index - 1] + pair[(frames[:, None] - frames) % count]
        choices.append(ways.argmax(axis=1))
        scores[index] += ways.max(axis=1)
    path = [scores[-1].argmax()]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    return _signed(np.array(path[::-1]), count)


def _signed(lags: Array, count: int) -> Array:
    return np.asarray((lags + count // 2) % count - count // 2)


def _unit(values: Array) -> Array:
    return np.asarray(values / (np.linalg.norm(values, axis=(-2, -1), keepdims=True) + 1e-30))
