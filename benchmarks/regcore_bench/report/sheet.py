"""A table of text, and how numbers are written in it."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from statistics import fmean, stdev

import attrs

MISSING = "–"

_NOISE = 2e-5  # what single precision leaves of a zero


@attrs.frozen
class Sheet:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


def number(value: float, like: float | None = None) -> str:
    """Three significant figures, or as many decimals as `like` gets."""
    size = abs(value if like is None or abs(like) < _NOISE else like)
    if abs(value) < _NOISE:
        return "0"
    if size < 1e-3:
        return f"{value:.2e}".replace("e-0", "e-")
    decimals = max(0, 2 - math.floor(math.log10(float(f"{size:.3g}"))))
    return f"{value:.0f}" if like is None and value == round(value) else f"{value:.{min(decimals, 3 + (size < 0.01))}f}"


def mean_and_sd(values: Collection[float], sign: bool = False) -> str:
    if not values:
        return MISSING
    mean = fmean(values)
    text = "+" * (sign and mean >= _NOISE)
    if len(values) == 1 or (spread := stdev(values)) < _NOISE:
        return text + number(mean)
    like = max(abs(mean), spread)
    return f"{text}{number(mean, like)} ± {number(spread, like)}"


def span(values: Collection[float]) -> str:
    if not values:
        return MISSING
    low, high = number(min(values)), number(max(values))
    return low if low == high else f"{low} to {high}"
