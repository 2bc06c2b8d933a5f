"""Which slices a ventricle spans in each frame. It shortens once in a beat, and lengthens once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from regcore import Array
from regcore_heart.phases import frames_between

# The network learnt from end-diastole and end-systole alone, so the frames round them count most.
_PHASE_WEIGHT, _PHASE_WIDTH = 20.0, 0.035  # against another frame's; of a beat


def spanned_slices(evidence: Array, middle: int, beats: Sequence[tuple[int, int]]) -> Array:
    """(F, Z) booleans: in each frame one run of slices round `middle`, which agrees best with the evidence.

    Neither end of the run moves outwards between end-diastole and end-systole, nor inwards on the way back.

    Args:
        evidence: (F, Z), positive for a slice that seems to be in the ventricle, and negative for one that does not.
        middle: A slice that is in it throughout.
        beats: Each heartbeat's end-diastole and end-systole.

    Examples:
        >>> flickering = np.array([[1, 1], [1, -1], [1, 0.2], [1, -1], [1, -1], [1, 1]])
        >>> spanned_slices(flickering, 0, [(0, 3)])[:, 1]
        array([ True, False, False, False, False,  True])
    """
    count, emptying, spanned = len(evidence), np.zeros(len(evidence), bool), np.ones(evidence.shape, bool)
    apart = np.abs((np.arange(count)[:, None] - np.ravel(beats) + count / 2) % count - count / 2).min(axis=1)
    weighted = evidence * (1 + _PHASE_WEIGHT * np.exp(-((apart * len(beats) / count / _PHASE_WIDTH) ** 2)))[:, None]
    for beat in beats:
        emptying[frames_between(*beat, count)] = True
    for outwards in (np.arange(middle + 1, evidence.shape[1]), np.arange(middle - 1, -1, -1)):
        reach = _best_cycle(np.pad(weighted[:, outwards].cumsum(axis=1), ((0, 0), (1, 0))), emptying)
        spanned[:, outwards] = np.arange(len(outwards)) < reach[:, None]
    return spanned


def _best_cycle(scores: Array, falling: Array) -> Array:
    """By Viterbi's method, the (F,) states with the highest sum of (F, K) scores that return to where they began.

    From a frame that is `falling` to the next, the state may not rise, and from any other it may not fall.
    """
    states = np.arange(scores.shape[1])
    down = np.where(states[:, None] >= states, 0, -np.inf)
    totals, choices = np.where(np.eye(len(states)), 0, -np.inf), []  # by the first state and the latest
    for own, falls in zip(scores, falling, strict=True):
        ways = (totals + own)[:, :, None] + (down if falls else down.T)
        choices.append(ways.argmax(axis=1))
        totals = ways.max(axis=1)
    path = [first := int(totals.diagonal().argmax())]
    for choice in reversed(choices):
        path.append(choice[first, path[-1]])
    return np.array(path[:0:-1])
