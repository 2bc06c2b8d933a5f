"""torch's Adam, as a function: its class imports the compiler on first use, which outlasts a small fit."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam

from regcore import component
from regcore_standard.minimisers.annealing import Annealing, Update

_MOMENTUM, _MEMORY = 0.9, 0.99  # a shorter memory than the paper's 0.999, as a fit has only hundreds of steps
_EPSILON = 1e-12  # a mean over thousands of samples has tiny gradients


@component
class Adam(Annealing):
    """Each parameter moves by the running mean of its gradient over that of its size (Kingma and Ba 2015)."""

    def start(self, parameters: Sequence[Tensor]) -> Update:
        means, squares = ([torch.zeros_like(parameter) for parameter in parameters] for _ in range(2))
        counts = [torch.zeros(()) for _ in parameters]

        def update(gradients: Sequence[Tensor], step_size: float) -> None:
            adam(
                list(parameters),
                list(gradients),
                means,
                squares,
                [],
                counts,
                amsgrad=False,
                beta1=_MOMENTUM,
                beta2=_MEMORY,
                lr=step_size,
                weight_decay=0,
                eps=_EPSILON,
                maximize=False,
            )

        return update
