"""Reading the small pieces of text that come with images."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from regcore import Array, InputError, read_text


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error


def checked_times(listed: Any, frames: int, where: str) -> Array:
    try:
        times = np.array(listed, dtype=np.float64)
    except (TypeError, ValueError):
        times = np.empty(0)
    if times.shape != (frames,) or not np.isfinite(times).all() or (np.diff(times) < 0).any():
        raise InputError(f"{where} must list {frames} rising times, one for each frame")
    return times
