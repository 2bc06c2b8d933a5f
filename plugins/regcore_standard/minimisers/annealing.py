"""What minimisers that follow noisy gradients share: a step size that falls."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


FINAL_RATE = 0.05
_WARM_UP_SHARE = 0.05

Update = Callable[[Sequence["Tensor"], float], None]
"""Moves the parameters downhill in place, given their gradients and a step size."""


class Annealing:
    """The step size rises briefly, while the gradients' scale is learnt, and falls along a cosine to `final_rate`."""

    def start(self, parameters: Sequence[Tensor]) -> Update:
        raise NotImplementedError

    def steps(
        self,
        objective: Callable[[], Tensor],
        parameters: Sequence[Tensor],
        count: int,
        step_size: float,
        final_rate: float = FINAL_RATE,
    ) -> Iterator[float]:
        import torch

        update = self.start([parameter.detach() for parameter in parameters])
        for index in range(count):
            with torch.enable_grad():
                value = objective()
            if value.isfinite():  # going back through grid_sample at NaN can crash the process
                done = (index + 1) / count
                falling = final_rate + (1 - final_rate) * (1 + math.cos(math.pi * done)) / 2
                gradients = torch.autograd.grad(value, parameters, materialize_grads=True)
                update(gradients, step_size * min(1.0, done / _WARM_UP_SHARE) * falling)
            yield value.item()
