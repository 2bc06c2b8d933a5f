"""End-diastole and end-systole, from the size of the left ventricle's cavity in each frame."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from regcore import Array

NEARLY_FULL = 0.05
"""The share of its largest size by which an end-diastolic cavity may fall short."""
SAME_PHASE = 0.2
"""The share of the stroke by which a frame that the user has drawn may miss an extreme, and still stand for it."""
SURELY_PRESENT = 0.75
"""Of the slices of `acdc/training` with this presence or more, over 99% are drawn."""

_FEWEST_FRAMES_IN_A_BEAT = 5
_LEAST_STROKE = 0.1  # of the cavity; in less, noise could pass for beats
_EMPTY, _FULL = 0.3, 0.7  # of the stroke


def steady_slices(areas: Array, presence: Array) -> Array:
    """(Z,) which slices are in the ventricle throughout, by the cavity's (F, Z) areas.

    A basal slice comes or goes all at once, so it would decide the phases by itself. So would one whose outline
    wavers, which a segmenter's (F, Z) `presence` shows.
    """
    choices = (areas > 0) & (presence >= SURELY_PRESENT), areas > 0, np.ones(areas.shape, bool)
    throughout = (np.asarray(held[areas.any(axis=1)].all(axis=0)) for held in choices)
    return next(slices for slices in throughout if slices.any())


def steady_sizes(areas: Array, presence: Array) -> Array:
    """(F,) sums of the areas over those slices; NaN in a frame that has no cavity."""
    return np.where(areas.any(axis=1), areas[:, steady_slices(areas, presence)].sum(axis=1), np.nan)


def filling(sizes: Array) -> Array:
    """(F,) sizes from 0 in the emptiest frame to 1 in the fullest."""
    return np.asarray((sizes - np.nanmin(sizes)) / max(np.nanmax(sizes) - np.nanmin(sizes), 1e-12))


def beats_in(sizes: Array, drawn: Sequence[int] = (), slack: float = NEARLY_FULL) -> list[tuple[int, int]]:
    """The end-diastole and end-systole of each heartbeat, in order. The last frame leads on to the first.

    Args:
        sizes: (F,) of the cavity, NaN in blank frames.
        drawn: Frames that the user has picked out by drawing them. Near an extreme they are preferred, and after them
            frame 0, which follows the R wave.
        slack: The share of the largest size by which frame 0 may fall short of it.

    Examples:
        >>> beats_in(np.array([98, 80, 50, 40, 70, 90, 100]))
        [(0, 3)]
    """
    (shown,), level = np.nonzero(np.isfinite(sizes)), filling(sizes)
    starts = []
    for frames in (shown[own] for own in _diastoles(sizes[shown])):
        fullest = int(frames[sizes[frames].argmax()])
        full = frames[sizes[frames] >= (1 - slack) * sizes[fullest]].tolist()
        near = [frame for frame in drawn if frame in frames and level[frame] >= 1 - SAME_PHASE]
        preferred = [frame for frame in drawn if frame in full] or near or [0] * (0 in full)
        starts.append(preferred[0] if preferred else fullest)
    beats = []
    for start, end in zip(starts := sorted(starts), np.roll(starts, -1), strict=True):
        frames = frames_between(start, end, len(sizes))[1:]
        frames = frames[np.isin(frames, shown)]
        empty = [frame for frame in drawn if frame in frames and level[frame] <= level[frames].min() + SAME_PHASE]
        beats.append((start, int(min(empty or frames, key=sizes.__getitem__, default=start))))
    return beats


def frames_between(start: int, end: int, count: int) -> Array:
    """From one frame up to another, past the series' end if need be. From a frame to itself, that is all of them."""
    return np.asarray((start + np.arange((end - start) % count or count)) % count)


def _diastoles(sizes: Array) -> list[Array]:
    """The places of the frames from each systole to the next."""
    places = np.roll(np.arange(len(sizes)), -sizes.argmin())
    filled = filling(sizes[places])
    (clear,) = np.nonzero((filled < _EMPTY) | (filled > _FULL))
    emptied = clear[1:][np.diff((filled[clear] < _EMPTY).astype(int)) > 0]
    parts = [part for part in np.split(np.arange(len(sizes)), emptied) if filled[part].max() > _FULL]
    several = len(parts) > 1 and min(map(len, parts)) >= _FEWEST_FRAMES_IN_A_BEAT
    return [places[part] for part in parts] if several and np.ptp(sizes) > _LEAST_STROKE * sizes.max() else [places]
