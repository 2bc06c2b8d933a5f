"""Limited-memory BFGS (Nocedal 1980).

`torch.optim.LBFGS` needs as many evaluations on a cine, but making one imports torch's compiler, which would add most
of a second to every run.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

import torch
from torch import Tensor

from regcore import component, option

_SUFFICIENT_DECREASE = 1e-4  # Armijo's constant, as Nocedal and Wright choose it
_TRIES = 8
_CONVERGED = 1e-7  # of the value: about float32's resolution

_Curvatures = deque[tuple[Tensor, Tensor, Tensor]]


@component
class LBFGS:
    """Quasi-Newton steps with a backtracking line search. The first changes no parameter by more than the step size."""

    history: int = option(default=12, at_least=1, at_most=200, help="Past steps that estimate the curvature.")

    needs_fixed_samples: ClassVar[bool] = True

    def steps(
        self, objective: Callable[[], Tensor], parameters: Sequence[Tensor], count: int, step_size: float
    ) -> Iterator[float]:
        def go_to(place: Tensor) -> None:
            for parameter, part in zip(parameters, place.split([p.numel() for p in parameters]), strict=True):
                parameter.detach().copy_(part.view(parameter.shape))

        def evaluate(place: Tensor) -> tuple[float, Tensor]:
            go_to(place)
            with torch.enable_grad():
                value = objective()
            if not value.isfinite():  # going back through grid_sample at NaN can crash the process
                return torch.inf, torch.zeros_like(place)
            gradients = torch.autograd.grad(value, parameters, materialize_grads=True)
            return value.item(), torch.cat([gradient.flatten() for gradient in gradients])

        here = torch.cat([parameter.detach().flatten() for parameter in parameters])
        value, gradient = evaluate(here)
        pairs: _Curvatures = deque(maxlen=self.history)
        for _ in range(count):
            direction = _newton_step(gradient, pairs)
            slope = -float(direction @ gradient)
            if slope >= -_CONVERGED * abs(value) * bool(pairs):
                return
            length = 1.0 if pairs else step_size / float(direction.abs().max())
            for _ in range(_TRIES):
                there = here.add(direction, alpha=-length)
                new_value, new_gradient = evaluate(there)
                if new_value <= value + _SUFFICIENT_DECREASE * length * slope:
                    break
                parabola = -slope * length / (2 * (new_value - value - slope * length))
                length *= min(0.5, max(0.1, parabola))
            else:
                go_to(here)
                return
            moved, change = there - here, new_gradient - gradient
            if (curvature := moved @ change) > 0:
                pairs.append((moved, change, curvature))
            here, value, gradient = there, new_value, new_gradient
            yield value


def _newton_step(gradient: Tensor, pairs: _Curvatures) -> Tensor:
    """The two-loop recursion."""
    direction, shares = gradient.clone(), []
    for moved, change, curvature in reversed(pairs):
        shares.append(moved @ direction / curvature)
        direction.addcmul_(change, shares[-1], value=-1)
    if pairs:
        _, change, curvature = pairs[-1]
        direction *= curvature / (change @ change)
    for (moved, change, curvature), share in zip(pairs, reversed(shares), strict=True):
        direction.addcmul_(moved, share - change @ direction / curvature)
    return direction
