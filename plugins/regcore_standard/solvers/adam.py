"""Adam (Kingma and Ba 2015). `torch.optim` imports the compiler on first use, which outlasts a small fit."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _MEMORY, _EPSILON = 0.9, 0.99, 1e-12


class Adam:
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._sizes = [parameter.numel() for parameter in self._parameters]
        self._mean = self._parameters[0].new_zeros(sum(self._sizes))
        self._square = torch.zeros_like(self._mean)
        self._count = 0

    def descend(self, objective: Tensor, rate: float) -> None:
        """Move each parameter downhill by up to about `rate`."""
        gradients = torch.autograd.grad(objective, self._parameters, materialize_grads=True)
        gradient = torch.cat([part.flatten() for part in gradients])
        self._count += 1
        self._mean.lerp_(gradient, 1 - _MOMENTUM)
        self._square.lerp_(gradient.square_(), 1 - _MEMORY)
        change = self._mean / (self._square / (1 - _MEMORY**self._count)).sqrt_().add_(_EPSILON)
        for parameter, part in zip(self._parameters, change.split(self._sizes), strict=True):
            parameter.data.sub_(part.view_as(parameter), alpha=rate / (1 - _MOMENTUM**self._count))
