"""SOAP (Vyas et al. 2024): Adam along the principal axes of each weight matrix's gradients.

A network's weights act together, so that plain Adam crawls along narrow valleys. These axes undo much of that.
"""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _MEMORY, _EPSILON = 0.95, 0.99, 1e-12
_STEPS_BETWEEN_AXES = 10
_LONGEST_SIDE = 512  # beyond this, finding the axes costs more than it saves


class Soap:
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._states = [_State(parameter) for parameter in self._parameters]
        self._count = 0

    def descend(self, objective: Tensor, rate: float) -> None:
        """Move the parameters downhill by up to about `rate` along each axis."""
        gradients = torch.autograd.grad(objective, self._parameters, materialize_grads=True)
        self._count += 1
        for parameter, state, gradient in zip(self._parameters, self._states, gradients, strict=True):
            parameter.data.sub_(state.change(gradient, self._count), alpha=rate)


class _State:
    """One parameter's running means. Any but a small matrix keeps its own axes, as in Adam."""

    def __init__(self, parameter: Tensor) -> None:
        self._mean, self._square = torch.zeros_like(parameter), torch.zeros_like(parameter)
        turns = parameter.ndim == 2 and max(parameter.shape) <= _LONGEST_SIDE
        self._covariances = [parameter.new_zeros(side, side) for side in parameter.shape if turns]
        self._axes: list[Tensor] = []

    def change(self, gradient: Tensor, count: int) -> Tensor:
        mean = self._mean.lerp_(gradient, 1 - _MOMENTUM)
        if not self._covariances:
            return self._ratio(mean, gradient, count)
        for covariance, rows in zip(self._covariances, (gradient, gradient.T), strict=True):
            covariance.addmm_(rows, rows.T, beta=_MEMORY)
        if count % _STEPS_BETWEEN_AXES == 1:
            # NaNs would make eigh raise; they reach the parameters anyway, where the fit reports them.
            self._axes = [torch.linalg.eigh(c.nan_to_num(0, 0, 0).double())[1].to(c) for c in self._covariances]
        left, right = self._axes
        return left @ self._ratio(left.T @ mean @ right, left.T @ gradient @ right, count) @ right.T

    def _ratio(self, mean: Tensor, gradient: Tensor, count: int) -> Tensor:
        """Held to ±1, as the mean squares lag behind axes that have just turned."""
        self._square.lerp_(gradient.square(), 1 - _MEMORY)
        unbias = (1 - _MOMENTUM**count) ** 2 / (1 - _MEMORY**count)
        return (mean / (self._square * unbias).sqrt_().add_(_EPSILON)).clamp_(-1, 1)
