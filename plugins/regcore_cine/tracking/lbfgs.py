"""Limited-memory BFGS (Nocedal 1980). torch.optim has one, but takes seconds to import."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable

from torch import Tensor

_HISTORY = 12
_SUFFICIENT_DECREASE = 1e-4
_TRIES = 8


def minimise(
    objective: Callable[[Tensor], tuple[float, Tensor]], start: Tensor, steps: Iterable[int]
) -> tuple[Tensor, list[float]]:
    """The best flat vector found, and the value after each step. `objective` gives a value and its gradient.

    The first step is the gradient itself, so the curvature should be near 1.
    """
    here = start
    value, gradient = objective(here)
    history: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=_HISTORY)
    values = []
    for _ in steps:
        direction = _newton_step(gradient, history)
        slope, length = -float(direction @ gradient), 1.0
        if slope > -1e-7 * value:
            break
        for _ in range(_TRIES):
            there = here.add(direction, alpha=-length)
            new_value, new_gradient = objective(there)
            if new_value <= value + _SUFFICIENT_DECREASE * length * slope:
                break
            parabola = -slope * length / (2 * (new_value - value - slope * length))
            length *= min(0.5, max(0.1, parabola))
        else:
            break
        moved, change = there - here, new_gradient - gradient
        if (curvature := moved @ change) > 0:
            history.append((moved, change, curvature))
        here, value, gradient = there, new_value, new_gradient
        values.append(value)
    return here, values


def _newton_step(gradient: Tensor, history: deque[tuple[Tensor, Tensor, Tensor]]) -> Tensor:
    direction, shares = gradient.clone(), []
    for moved, change, curvature in reversed(history):
        shares.append(moved @ direction / curvature)
        direction.addcmul_(change, shares[-1], value=-1)
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / (change @ change)
    for (moved, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction.addcmul_(moved, share - change @ direction / curvature)
    return direction
