"""The loop that every fit runs: a minimiser's steps on a sum of terms."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import attrs
import torch
from torch import Tensor

from regcore import Context, Field, InputError, Minimiser, Penalty, RegcoreError, Step, Transform, compose
from regcore_standard.minimisers.annealing import FINAL_RATE, Annealing

REMEDY = "lower its learning_rate, if it has one, or raise its regularizers' weights"


@attrs.frozen(kw_only=True, eq=False)
class Descent:
    """What all levels of one fit share."""

    minimiser: Minimiser
    earlier: Transform | None
    context: Context
    final_rate: float = FINAL_RATE

    def steps(
        self,
        field: Field,
        terms: Sequence[Penalty],
        draw: Samples | Callable[[int], Samples],
        count: int,
        step_size: float,
    ) -> Iterator[int]:
        """Lower the sum of the terms by changing the field's parameters, and yield each step's number after it.

        `draw` is the samples of every step, or gives those for a step's number. The minimiser may stop early.
        """
        transform, samples, started = compose(field, self.earlier), draw(0) if callable(draw) else draw, False
        parameters = [parameter for parameter in field.parameters() if parameter.requires_grad]
        if not parameters:
            raise InputError(f"stage {self.context.stage!r}: its model has nothing to fit; choose one such as bspline")

        def objective() -> Tensor:
            nonlocal started
            step = Step(field=field, transform=transform, **attrs.asdict(samples, recurse=False))
            value = terms[0](step)
            if not started:  # a minimiser may back away from NaN, but it cannot start there
                started = True
                self._check_finite([value], 0)
            return sum((term(step) for term in terms[1:]), value)

        annealing = {"final_rate": self.final_rate} if isinstance(self.minimiser, Annealing) else {}
        values = self.minimiser.steps(objective, parameters, count, step_size, **annealing)
        for number, value in zip(self.context.steps(count), values, strict=False):
            self._check_finite([samples.points.new_tensor(value), *parameters], number)
            self.context.record(value)
            yield number
            if callable(draw) and number + 1 < count:
                samples = draw(number + 1)

    @torch.no_grad()
    def _check_finite(self, tensors: Sequence[Tensor], step: int) -> None:
        if not torch.stack([values.sum() for values in tensors]).isfinite().all():
            raise RegcoreError(f"stage {self.context.stage!r} diverged at step {step + 1}; {REMEDY}")


@attrs.frozen(kw_only=True, eq=False)
class Samples:
    """Where one step of a fit looks. The fields are those of `regcore.Step`."""

    points: Tensor
    frames: Tensor
    progress: float
    weights: Tensor | None = None
