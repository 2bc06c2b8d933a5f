"""Where a fit looks. Positions are continuous: voxel centres alone would bias it against motion through slices."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from regcore import Array, Context, Grid, InputError, Series, suggest

MAX_POINTS = 1_000_000


def check_mask_name(series: Series, name: str | None) -> None:
    """Refuse a structure's name that the labels, if there are any, do not have."""
    if series.labels is None or series.mask(name) is not None:
        return
    names = series.labels.names
    remedy = suggest(str(name), names) if names else "name them with the spec's `labels`, or set mask = false for all"
    raise InputError(f"the labels have no structure called {name!r}; {remedy}")


def random_points(grid: Grid, mask: Array | None, count: int, context: Context) -> Callable[[], Tensor]:
    """A function that draws (count, 3) world points, evenly over the voxels of a mask or of the whole grid."""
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
