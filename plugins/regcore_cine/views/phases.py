"""Matching the frames of series that differ in frame count and heart rate. Frame 0 of each follows the R wave,
unless the series has the fact `LAG`.
"""

from __future__ import annotations

import numpy as np

from regcore import Array, Series

LAG = "trigger_lag"
"""A series' fact: (F,) the share of its beat that passes before the R wave."""

_SYSTOLE = 0.38  # of a beat, in the series that is matched to
_RATE_RATIOS = (0.6, 1 / 0.6)  # beyond these, one of the two clocks is wrong


def matched_frames(series: Series, other: Series) -> Array:
    """(F,) for each frame of `series`, the fractional frame of `other` in the same phase of the beat.

    A faster heart shortens diastole most: systole lasts about the square root of the beat's length (Bazett, 1920).
    """
    ratio = _beat_s(series) / _beat_s(other)
    stretch = ratio**0.25 if _RATE_RATIOS[0] < ratio < _RATE_RATIOS[1] else 1.0
    phases = (np.arange(len(series)) / len(series) - series.facts.get(LAG, 0)) % 1
    matched = np.interp(phases, (0, _SYSTOLE / stretch, 1), (0, _SYSTOLE * stretch, 1))
    return np.asarray(len(other) * ((matched + other.facts.get(LAG, [0])[0]) % 1))


def in_phase(series: Series, other: Series) -> Array:
    """(F, G) weights that turn values at the G frames of `other` into values at the F frames of `series`."""
    count = len(other)
    apart = np.abs((matched_frames(series, other)[:, None] - np.arange(count) + count / 2) % count - count / 2)
    # Catmull–Rom, round the cycle: straight lines between frames would cut the peak.
    near, far = (1.5 * apart - 2.5) * apart**2 + 1, ((2.5 - 0.5 * apart) * apart - 4) * apart + 2
    return np.where(apart < 1, near, np.where(apart < 2, far, 0))


def nearest_frame(series: Series, frame: int, other: Series) -> int:
    return round(float(matched_frames(series, other)[frame])) % len(other)


def _beat_s(series: Series) -> float:
    span = np.nan if series.times_s is None else float(np.ptp(series.times_s))
    return span * len(series) / (len(series) - 1) if span > 0 else np.nan
