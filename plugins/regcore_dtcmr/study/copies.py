"""Frames that are copies of others. As repeats, they would narrow every interval and raise the SNR."""

from __future__ import annotations

import numpy as np

from regcore import InputError, Series
from regcore_dtcmr.analysis.gradients import gradients_of, repeats_of
from regcore_standard.formats.assembly import SCAN
from regcore_standard.numerics.copies import has_noise, is_scaled_copy

_SAMPLES = 4096  # of a frame, to find the pairs that are worth comparing whole
_LEAST_CORRELATION = 0.999  # rounding to 8 bits leaves 0.9999


def copied_frames(series: Series) -> dict[int, int]:
    """For each frame that is a copy, at any gain, the earlier frame that it repeats."""
    gradients = gradients_of(series)
    if not series.shares_grid or not has_noise(series.frames[gradients[0].argmin() if gradients else 0]):
        return {}
    repeats = repeats_of(*gradients) if gradients else np.ones((len(series),) * 2, bool)
    scans = series.facts.get(SCAN, np.zeros(len(series)))
    some = np.array([frame.ravel()[:: frame.size // _SAMPLES + 1] for frame in series.frames], float)
    some /= np.linalg.norm(some, axis=1, keepdims=True).clip(1e-30)
    likeness, copies = some @ some.T, {}
    for frame, image in enumerate(series.frames[1:], 1):
        first = int(likeness[frame, :frame].argmax())
        if likeness[frame, first] < _LEAST_CORRELATION:
            continue
        if repeats[frame, first] and is_scaled_copy(series.frames[first], image):
            copies[frame] = first
        elif scans[frame] != scans[first] and np.array_equal(series.frames[first], image):
            raise InputError(
                f"frames {first} and {frame} are the same image with different b-values or directions, so a gradient "
                "table is not that of its images. Give each scan once, with the table that was made with it"
            )
    return copies
