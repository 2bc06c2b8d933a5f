"""Numbers in a table's cells, as a journal prints them."""

import math
from collections.abc import Callable

from regcore import readable
from regcore_cohort.statistics import Estimate

_LEAST_P = 0.001


def writer(measure: str, *values: float) -> Callable[[float], str]:
    """Writes numbers with the decimals that suit the largest of `values`, so that all in a cell or a row are alike."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0.0)
    digits, _, exponent = readable(math.nextafter(largest or 1.0, math.inf), measure).partition("e")
    places = 2 - int(exponent) if exponent else len(digits.partition(".")[2])
    return lambda value: f"{value:z.{places}f}".replace("-", "−") if math.isfinite(value) else "–"


def interval(estimate: Estimate, measure: str) -> str:
    text = writer(measure, estimate.value, estimate.low, estimate.high)
    return text(estimate.value) + f" ({text(estimate.low)} to {text(estimate.high)})" * math.isfinite(estimate.low)


def p_value(p: float) -> str:
    return "" if math.isnan(p) else f"< {_LEAST_P}" if p < _LEAST_P else f"{p:.3f}"
