"""Which frames show the heart, how they fall into heartbeats, and whether their times can be a heartbeat's."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Array, InputError, Series
from regcore_cine.end_diastole import beats_of, cavity_sizes
from regcore_heart.phases import SAME_PHASE, filling, frames_between
from regcore_heart.wall import Wall

FEWEST_FRAMES_FOR_RATES = 8
REVERSED = "frames_reversed"
"""A series' fact, where the user has said: (F,) booleans."""
LATEST_HALF_EMPTY, LATEST_HALF_EMPTY_S = 0.3, 0.23
"""After end-diastole, as a share of the beat and in seconds. Half of the stroke is usually ejected by 0.2 s."""

_BLANK = 0.05  # of the usual frame's contrast round the heart
_LONGER_REST = 1.5  # from end-diastole to half empty, against from half full to end-diastole
_BEAT_S = (0.25, 2.5)  # in an adult


@attrs.frozen(eq=False)
class Cycle:
    """One heartbeat."""

    frames: Array
    """From end-diastole on, past the series' end if need be, and without blank ones."""
    end_systole: int
    phases: Array
    """Of those frames: the share of the cycle since end-diastole."""
    duration_s: float
    """NaN unless the frames' times can be a heartbeat's."""
    backwards: bool = False
    """Whether the series is stored with its last frame first."""

    def reversed(self) -> Cycle:
        frames, phases = (np.roll(values[::-1], 1) for values in (self.frames, -self.phases % 1))
        return Cycle(frames, self.end_systole, phases, self.duration_s, not self.backwards)

    @property
    def end_diastole(self) -> int:
        return int(self.frames[0])

    @property
    def systole(self) -> Array:
        """The frames from end-diastole to end-systole."""
        return self.frames[: self.frames.tolist().index(self.end_systole) + 1]

    @property
    def has_rates(self) -> bool:
        return bool(np.isfinite(self.duration_s)) and len(self.frames) >= FEWEST_FRAMES_FOR_RATES


def shown_frames(series: Series, wall: Wall) -> Array:
    """(F,) False for a frame that is blank round the heart."""
    around = (
        frame[grid.box_around(wall.outline[1].reshape(-1, 3), 1)]
        for frame, grid in zip(series.frames, series.grids, strict=True)
    )
    contrast = np.array([part.std() for part in around])
    shown = (contrast > _BLANK * np.median(contrast)) | (np.arange(len(series)) == series.reference)
    return np.asarray(shown | (shown.sum() < 2))


def cycles_of(series: Series, tracked: Array, scale: float) -> list[Cycle]:
    """The whole heartbeats, with the measured one first. `tracked` is the cavity's (F,) size, NaN in blank frames."""
    beats, count, times = beats_of(series, tracked), len(series), series.times_s
    if beats[0][0] == beats[0][1]:
        raise InputError(f"end-diastole and end-systole cannot both be frame {beats[0][0]}; set the other one too")
    rising = times is not None and (np.diff(times) > 0).all()
    clock = times if rising and times is not None else np.arange(count)
    period, cycles = np.ptp(clock) * count / (count - 1), list[Cycle]()
    for (start, systole), (end, _) in zip(beats, [*beats[1:], beats[0]], strict=True):
        frames = frames_between(start, end, count)
        if cycles and (np.diff(frames) < 0).any():  # the ends of two beats, which make no whole one
            continue
        frames, length = frames[np.isfinite(tracked[frames])], (clock[end] - clock[start]) % period or period
        if not {start, systole} <= set(frames.tolist()):
            raise InputError(f"frames {start} and {systole} are not two frames of one heartbeat that show the heart")
        possible = rising and _BEAT_S[0] * min(scale, 1) ** 0.75 <= length <= _BEAT_S[1]  # small hearts beat faster
        phases = (clock[frames] - clock[start]) % period / length
        cycles.append(Cycle(frames, systole, phases, length if possible else np.nan))
    guess = len(beats) == 1 and _seems_reversed(cycles[0], cavity_sizes(series, tracked))
    return [cycle.reversed() for cycle in cycles] if series.facts.get(REVERSED, [guess])[0] else cycles


def _seems_reversed(cycle: Cycle, sizes: Array) -> bool:
    """A ventricle empties soon after end-diastole, and rests before the next. Played backwards, it rests first."""
    level = filling(sizes)[cycle.frames]
    if len(level) < FEWEST_FRAMES_FOR_RATES or min(filling(sizes)[[0, -1]]) < 1 - SAME_PHASE:
        return False
    before, after = cycle.phases[level < 0.5][[0, -1]] - np.array([1, -1]) * np.diff(cycle.phases).mean() / 2
    soon = before * cycle.duration_s < LATEST_HALF_EMPTY_S
    return bool(before > LATEST_HALF_EMPTY and before > _LONGER_REST * (1 - after) and not soon)
