"""Points that keep to the labelled structures and their surroundings."""

from __future__ import annotations

from collections.abc import Callable

from scipy.ndimage import distance_transform_edt
from torch import Tensor

from regcore import Context, Series, component, option
from regcore_standard.numerics.boxes import bounding_box
from regcore_standard.samplers.random_points import MAX_POINTS, check_mask_name, random_points


@component
class NearLabels:
    """In and round the labels, or anywhere if there are none."""

    points: int = option(default=2048, at_least=1, at_most=MAX_POINTS, help="Drawn afresh at each step.")
    mask: str | None = option(default=None, help="A named structure. By default, every label.")
    within_mm: float = option(default=25.0, at_least=0, help="How far from it points may lie.")

    def check(self, series: Series) -> None:
        check_mask_name(series, self.mask)

    def prepare(self, series: Series, context: Context) -> Callable[[], Tensor]:
        mask, grid = series.mask(self.mask), series.grid
        if mask is None or not mask.any():
            return random_points(grid, None, self.points, context)
        box = bounding_box(mask, self.within_mm / grid.spacing)
        near = distance_transform_edt(~mask[box], sampling=grid.spacing) <= self.within_mm
        return random_points(grid.crop(box), near, self.points, context)
