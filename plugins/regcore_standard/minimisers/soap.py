"""SOAP, a minimiser for networks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from torch import Tensor
from torch.linalg import eigh

from regcore import component
from regcore_standard.minimisers.annealing import Annealing, Update

_MOMENTUM, _MEMORY, _EPSILON = 0.95, 0.99, 1e-12
_STEPS_BETWEEN_AXES = 10
_LONGEST_SIDE = 512  # beyond this, finding the axes costs more than it saves


@component
class Soap(Annealing):
    """Adam along the principal axes of each weight matrix's gradients (Vyas et al. 2024).

    A network's weights act together, so that plain Adam crawls along narrow valleys. These axes undo much of that.
    """

    least_warm_up_steps: ClassVar[int] = 2 * _STEPS_BETWEEN_AXES  # the first axes come from a single gradient

    def start(self, parameters: Sequence[Tensor]) -> Update:
        states = [_State(parameter) for parameter in parameters]

        def update(gradients: Sequence[Tensor], step_size: float) -> None:
            for parameter, state, gradient in zip(parameters, states, gradients, strict=True):
                parameter.sub_(state.change(gradient), alpha=step_size)

        return update


class _State:
    """One parameter's running means. Any but a small matrix keeps its own axes, as in Adam."""

    def __init__(self, parameter: Tensor) -> None:
        self._mean, self._square = parameter.new_zeros(parameter.shape), parameter.new_zeros(parameter.shape)
        turns = parameter.ndim == 2 and max(parameter.shape) <= _LONGEST_SIDE
        self._covariances = [parameter.new_zeros(side, side) for side in parameter.shape if turns]
        self._axes: list[Tensor] = []
        self._count = 0

    def change(self, gradient: Tensor) -> Tensor:
        self._count += 1
        mean = self._mean.lerp_(gradient, 1 - _MOMENTUM)
        if not self._covariances:
            return self._ratio(mean, gradient)
        for covariance, rows in zip(self._covariances, (gradient, gradient.T), strict=True):
            covariance.addmm_(rows, rows.T, beta=_MEMORY)
        if self._count % _STEPS_BETWEEN_AXES == 1:
            # NaNs would make eigh raise; they reach the parameters anyway, where the fit reports them.
            self._axes = [eigh(c.nan_to_num(0, 0, 0).double())[1].to(c) for c in self._covariances]
        left, right = self._axes
        return left @ self._ratio(left.T @ mean @ right, left.T @ gradient @ right) @ right.T

    def _ratio(self, mean: Tensor, gradient: Tensor) -> Tensor:
        """Held to ±1, as the mean squares lag behind axes that have just turned."""
        self._square.lerp_(gradient.square(), 1 - _MEMORY)
        unbias = (1 - _MOMENTUM**self._count) ** 2 / (1 - _MEMORY**self._count)
        return (mean / (self._square * unbias).sqrt_().add_(_EPSILON)).clamp_(-1, 1)
