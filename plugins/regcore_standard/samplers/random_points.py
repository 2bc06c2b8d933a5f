"""Where a fit looks. Positions are continuous: voxel centres alone would bias it against motion through slices."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from regcore import InputError, component, option, suggest

if TYPE_CHECKING:
    from torch import Tensor

    from regcore import Array, Context, Grid, Series

MAX_POINTS = 1_000_000


@component
class Uniform:
    """Anywhere in the reference frame."""

    points: int = option(default=2048, at_least=1, at_most=MAX_POINTS, help="Drawn afresh at each step.")

    def prepare(self, series: Series, context: Context) -> Callable[[], Tensor]:
        return random_points(series.grid, None, self.points, context)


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
        from scipy.ndimage import distance_transform_edt

        from regcore_standard.numerics.boxes import bounding_box

        box = bounding_box(mask, self.within_mm / grid.spacing)
        near = distance_transform_edt(~mask[box], sampling=grid.spacing) <= self.within_mm
        return random_points(grid.crop(box), near, self.points, context)


def check_mask_name(series: Series, name: str | None) -> None:
    """Refuse a structure's name that the labels, if there are any, do not have."""
    if series.labels is None or series.mask(name) is not None:
        return
    names = series.labels.names
    remedy = suggest(str(name), names) if names else "name them with the spec's `labels`, or set mask = false for all"
    raise InputError(f"the labels have no structure called {name!r}; {remedy}")


def random_points(grid: Grid, mask: Array | None, count: int, context: Context) -> Callable[[], Tensor]:
    """A function that draws (count, 3) world points, evenly over the voxels of a mask or of the whole grid."""
    import numpy as np
    import torch

    affine = torch.tensor(grid.affine, dtype=torch.float32)
    last = torch.tensor(grid.shape, dtype=torch.float32) - 1
    voxels = None if mask is None else torch.from_numpy(np.argwhere(mask).astype(np.float32))

    def draw() -> Tensor:
        fractions = torch.rand(count, 3, generator=context.generator)
        if voxels is None:
            indices = fractions * last
        else:
            chosen = voxels[torch.randint(len(voxels), (count,), generator=context.generator)]
            # Past the outermost centres nothing was measured, so points are mirrored back in.
            indices = (last - (last - (chosen + fractions - 0.5).abs()).abs()).clamp(min=0)
        return torch.addmm(affine[:3, 3], indices, affine[:3, :3].T).to(context.device, non_blocking=True)

    return draw
