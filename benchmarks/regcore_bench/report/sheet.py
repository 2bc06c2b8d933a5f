"""A table of text, and how numbers are written in it."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from statistics import fmean, stdev

import attrs

from regcore_bench.report.intervals import NOISE, interval, range_of

MISSING = "–"
LEGEND = (
    "Brackets hold a mean's 95% confidence interval over cases (Student's t), cut to the measure's range. Differences "
    "are paired by case, and are between sizes where errors have a sign. Bold leads every other method, or among "
    "differences the baseline, by a paired interval that excludes 0."
)


class Bold(str):
    """A cell that holds a lead."""


@attrs.frozen
class Sheet:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


def number(value: float, like: float | None = None) -> str:
    """Three significant figures, or as many decimals as `like` gets."""
    size = abs(value if like is None or abs(like) < NOISE else like)
    if abs(value) < NOISE:
        return "0"
    if size < 1e-3:
        return f"{value:.2e}".replace("e-0", "e-")
    decimals = max(0, 2 - math.floor(math.log10(float(f"{size:.3g}"))))
    return f"{value:.0f}" if like is None and value == round(value) else f"{value:.{min(decimals, 3 + (size < 0.01))}f}"


def mean_and_interval(values: Collection[float], score: str, *, sign: bool = False, sd: bool = False) -> str:
    """Of a score, or with `sign` of differences in it. No mean lies outside its range, so the interval ends there."""
    if not values:
        return MISSING
    mean = fmean(values)
    text = "+" * (sign and mean >= NOISE)
    if len(values) == 1 or (spread := stdev(values)) < NOISE:
        return text + number(mean)
    (low, high), (least, most) = interval(values), range_of(score, difference=sign)
    low, high = max(low, min(least, *values)), min(high, max(most, *values))  # a plugin's namesake may go further
    like = max(abs(mean), spread)
    text += f"{number(mean, like)} ({number(low, like)}, {number(high, like)})"
    return f"{text}, SD {number(spread, like)}" if sd else text


def span(values: Collection[float]) -> str:
    if not values:
        return MISSING
    low, high = number(min(values)), number(max(values))
    return low if low == high else f"{low} to {high}"
