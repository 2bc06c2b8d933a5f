"""End-diastole and end-systole, from the size of the left ventricle's cavity in each frame."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from regcore import Array

NEARLY_FULL = 0.05
"""The share of its largest size by which an end-diastolic cavity may fall short."""
NEARLY_EMPTY = 0.2
"""The share of the stroke by which a frame that the user has drawn may be fuller than the emptiest, as end-systole."""
SURELY_PRESENT = 0.75
"""Of the slices of `acdc/training` with this presence or more, over 99% are drawn."""

_FEWEST_FRAMES_IN_A_BEAT = 5
_LEAST_STROKE = 0.1  # of the cavity; in less, noise could pass for beats
_EMPTY, _FULL = 0.3, 0.7  # of the stroke


def steady_sizes(areas: Array, presence: Array | float = 1.0) -> Array:
    """(F,) sums of (F, Z) areas over the slices that are in the ventricle throughout; NaN in a frame that has none.

    A basal slice comes or goes all at once, so it would decide the phases by itself. So would one whose outline
    wavers, which a segmenter's (F, Z) `presence` shows.
    """
    seen = areas.any(axis=1)
    choices = (areas > 0) & (presence >= SURELY_PRESENT), areas > 0, np.ones(areas.shape, bool)
    steady = next(slices for held in choices if (slices := held[seen].all(axis=0)).any())
    return np.where(seen, areas[:, steady].sum(axis=1), np.nan)


def filling(sizes: Array) -> Array:
    """(F,) sizes from 0 in the emptiest frame to 1 in the fullest."""
    return np.asarray((sizes - np.nanmin(sizes)) / max(np.nanmax(sizes) - np.nanmin(sizes), 1e-12))


def beats_in(sizes: Array, drawn: Sequence[int] = (), slack: float = 0.0) -> list[tuple[int, int]]:
    """The end-diastole and end-systole of each heartbeat, in order. The series runs on from its last frame to its first.

    Args:
        sizes: (F,) of the cavity, NaN in blank frames.
        drawn: Frames that the user has picked out by drawing them. Near an extreme they are preferred, and after them
            frame 0, which follows the R wave.
        slack: By how much end-diastole may fall short of the largest size, if that is more than `NEARLY_FULL`.

    Examples:
        >>> beats_in(np.array([98, 80, 50, 40, 70, 90, 100]))
        [(0, 3)]
    """
    (shown,), level = np.nonzero(np.isfinite(sizes)), filling(sizes)
    slack = max(slack, NEARLY_FULL * sizes[shown].max())
    starts = []
    for frames in (shown[own] for own in _diastoles(sizes[shown])):
        full = frames[sizes[frames] >= sizes[frames].max() - slack]
        starts.append(next((frame for frame in (*drawn, 0) if frame in full), int(frames[sizes[frames].argmax()])))
    beats = []
    for start, end in zip(starts := sorted(starts), np.roll(starts, -1), strict=True):
        frames = frames_between(start, end, len(sizes))[1:]
        frames = frames[np.isin(frames, shown)]
        empty = [frame for frame in drawn if frame in frames and level[frame] <= level[frames].min() + NEARLY_EMPTY]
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
