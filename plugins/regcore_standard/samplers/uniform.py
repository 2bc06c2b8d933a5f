"""Points that are spread evenly over the image."""

from __future__ import annotations

from collections.abc import Callable

from torch import Tensor

from regcore import Context, Series, component, option
from regcore_standard.samplers.random_points import MAX_POINTS, random_points


@component
class Uniform:
    """Anywhere in the reference frame."""

    points: int = option(default=2048, at_least=1, at_most=MAX_POINTS, help="Drawn afresh at each step.")

    def prepare(self, series: Series, context: Context) -> Callable[[], Tensor]:
        return random_points(series.grid, None, self.points, context)
