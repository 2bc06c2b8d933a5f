"""Which frames show the heart, how they fall into heartbeats, and whether their times can be a heartbeat's."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Array, Series
from regcore_cine.end_diastole import fullest
from regcore_heart.wall import Wall

FEWEST_FRAMES_FOR_RATES = 8

_BLANK = 0.05  # of the usual frame's contrast round the heart
_FEWEST_FRAMES_IN_A_BEAT = 5
_LEAST_STROKE = 0.1  # of the cavity; in less, noise could pass for beats
_EMPTY, _FULL = 0.3, 0.7  # of the stroke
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


def cycles_of(series: Series, size: Array, slack: float, scale: float) -> list[Cycle]:
    """The heartbeats in the cavity's (F,) size, which is NaN in blank frames. The reference's, or the next, is first.

    A beat starts in its fullest frame, give or take `slack`.
    """
    count, (shown,) = len(size), np.nonzero(np.isfinite(size))
    starts = sorted(fullest(series, shown[own], size, slack) for own in _diastoles(size[shown]))
    times = series.times_s
    rising = times is not None and (np.diff(times) > 0).all()
    clock = times if rising and times is not None else np.arange(count)
    period = np.ptp(clock) * count / (count - 1)
    cycles = []
    for start, end in zip(starts, [*starts[1:], starts[0] + count], strict=True):
        frames = np.arange(start, end) % count
        frames = frames[np.isin(frames, shown)]
        length = (clock[end % count] - clock[start]) % period or period
        possible = rising and _BEAT_S[0] * min(scale, 1) ** 0.75 <= length <= _BEAT_S[1]  # small hearts beat faster
        phases = (clock[frames] - clock[start]) % period / length
        cycles.append(Cycle(frames, int(frames[1 + size[frames[1:]].argmin()]), phases, length if possible else np.nan))
    if len(cycles) > 1 and (np.diff(cycles[-1].frames) < 0).any():  # the ends of two beats, which make no whole one
        cycles.pop()
    return sorted(cycles, key=lambda cycle: series.reference not in cycle.frames)


def _diastoles(size: Array) -> list[Array]:
    """The places of the frames from each systole to the next. A series runs on from its last frame to its first."""
    places = np.roll(np.arange(len(size)), -size.argmin())
    filled = (size[places] - size.min()) / max(np.ptp(size), 1e-12)
    (clear,) = np.nonzero((filled < _EMPTY) | (filled > _FULL))
    emptied = clear[1:][np.diff((filled[clear] < _EMPTY).astype(int)) > 0]
    parts = [part for part in np.split(np.arange(len(size)), emptied) if filled[part].max() > _FULL]
    several = len(parts) > 1 and min(map(len, parts)) >= _FEWEST_FRAMES_IN_A_BEAT
    return [places[part] for part in parts] if several and np.ptp(size) > _LEAST_STROKE * size.max() else [places]
