"""What minimisers that follow noisy gradients share: a step size that falls."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

import torch
from torch import Tensor

FINAL_RATE = 0.05
_WARM_UP_SHARE, _MOST_WARM_UP_SHARE = 0.05, 0.25

Update = Callable[[Sequence[Tensor], float], None]
"""Moves the parameters downhill in place, given their gradients and a step size."""


class Annealing:
    """The step size rises briefly, while the gradients' scale is learnt, and falls along a cosine to `final_rate`."""

    least_warm_up_steps: ClassVar[int] = 0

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
        update = self.start([parameter.detach() for parameter in parameters])
        for index in range(count):
            with torch.enable_grad():
                value = objective()
            if value.isfinite():  # going back through grid_sample at NaN can crash the process
                done = (index + 1) / count
                rising = done / min(max(_WARM_UP_SHARE, self.least_warm_up_steps / count), _MOST_WARM_UP_SHARE)
                falling = final_rate + (1 - final_rate) * (1 + math.cos(math.pi * done)) / 2
                gradients = torch.autograd.grad(value, parameters, materialize_grads=True)
                update(gradients, step_size * min(1.0, rising) * falling)
            yield value.item()
