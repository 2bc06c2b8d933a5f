"""Reading the small pieces of text that come with images."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from regcore import Array, InputError

MAX_TEXT_BYTES = 100_000_000


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path} is larger than the limit for text files, {MAX_TEXT_BYTES // 10**6} MB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it again with that encoding") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error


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
