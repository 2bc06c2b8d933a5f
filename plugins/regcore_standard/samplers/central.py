"""Points that crowd round the middle of the image, where a scan is planned to have its subject."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor

from regcore import Context, Series, component, option
from regcore_standard.samplers.random_points import MAX_POINTS


@component
class Central:
    """A Gaussian about the centre of the labels, or of the reference frame if there are none, cut to the frame."""

    points: int = option(default=2048, at_least=1, at_most=MAX_POINTS, help="Drawn afresh at each step.")
    spread: float = option(default=0.2, at_least=0.01, at_most=10, help="Its standard deviation, as a share of a side.")

    def prepare(self, series: Series, context: Context) -> Callable[[], Tensor]:
        grid, mask = series.grid, series.mask()
        affine, last = torch.tensor(grid.affine, dtype=torch.float32), torch.tensor(grid.shape) - 1.0
        centre = last / 2 if mask is None or not mask.any() else torch.tensor(mask).nonzero().float().mean(dim=0)
        width = math.sqrt(2) * self.spread * (last + 1)
        low, high = torch.erf(-centre / width), torch.erf((last - centre) / width)

        def draw() -> Tensor:
            shares = torch.lerp(low, high, torch.rand(self.points, 3, generator=context.generator))
            indices = (centre + width * shares.erfinv()).clamp(0 * last, last)
            return torch.addmm(affine[:3, 3], indices, affine[:3, :3].T).to(context.device, non_blocking=True)

        return draw
