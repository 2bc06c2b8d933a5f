"""Reading the small pieces of text that come with images."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from regcore import Array, InputError, read_text


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error


def for_each_frame(listed: Any, frames: int, where: str, what: str = "numbers") -> Array:
    with suppress(TypeError, ValueError, OverflowError):
        values = np.array(listed, dtype=np.float64)
        if values.shape == (frames,) and np.isfinite(values).all():
            return values
    raise InputError(f"{where} must list {frames} {what}, one for each frame")


def times_of_frames(listed: Any, frames: int, where: str) -> Array:
    """(F,), or (F, Z) where each slice has its own. `null`, for a frame that has no such time, gives NaN."""
    with suppress(TypeError, ValueError, OverflowError):
        values = np.array(listed, dtype=np.float64)
        if values.ndim in (1, 2) and len(values) == frames and not np.isinf(values).any():
            return values
    raise InputError(f"{where} must list {frames} times, one for each frame")


def checked_times(listed: Any, frames: int, where: str) -> Array:
    times = for_each_frame(listed, frames, where, "rising times")
    if (times[1:] < times[:-1]).any():
        raise InputError(f"{where} must list rising times, and frame {np.argmax(times[1:] < times[:-1]) + 1}'s falls")
    return times
