"""The steps of a fit."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import attrs
import torch
from torch import Tensor

from regcore import (
    Context,
    Field,
    Minimiser,
    NeedsFixedSamples,
    Penalty,
    RegcoreError,
    Step,
    Transform,
    compose,
    declares,
)
from regcore_standard.minimisers.annealing import Annealing
from regcore_standard.solvers.matching import Matcher

_REMEDY = "lower its learning_rate or raise its regularizers' weights"
_STEPS_PER_OVERLAP = 50
_LEAST_OVERLAP = 0.02


@attrs.frozen(kw_only=True, eq=False)
class Descent:
    """What all levels of one fit share."""

    minimiser: Minimiser
    earlier: Transform | None
    draw_points: Callable[[], Tensor]
    penalties: Sequence[Penalty]
    frames_per_step: int
    final_rate: float
    total_steps: int
    context: Context

    def run(self, field: Field, matcher: Matcher, steps: range, step_size: float, every: int) -> None:
        """Take one level's steps, which are numbered within the whole fit, on one in `every` of the points."""
        transform, device = compose(field, self.earlier), self.context.device
        parameters = [parameter for parameter in field.parameters() if parameter.requires_grad]
        overlaps = torch.zeros(2, field.domain.frame_count, device=device)  # the sum, and the count
        draws = self._draws(field, steps, every)
        points, turn, number = next(draws)

        def objective() -> Tensor:
            frames, progress = turn.to(device, non_blocking=True), number / max(1, self.total_steps - 1)
            step = Step(field=field, transform=transform, points=points, frames=frames, progress=progress)
            value, overlap = matcher(step, turn.tolist())
            if not overlaps.any():  # a minimiser may back away from NaN, but it cannot start there
                self._check_finite([value], number)
            overlaps[:, frames] += torch.stack([overlap, torch.ones_like(overlap)])
            return sum((penalty(step) for penalty in self.penalties), value)

        minimise = self.minimiser.steps
        if isinstance(self.minimiser, Annealing):
            minimise = partial(self.minimiser.steps, final_rate=self.final_rate)
        values = minimise(objective, parameters, len(steps), step_size)
        for index, value in zip(self.context.steps(len(steps)), values, strict=False):
            self._check_finite([points.new_tensor(value), *parameters], steps[index])
            self.context.record(value)
            if (index + 1) % _STEPS_PER_OVERLAP == 0 or index == len(steps) - 1:
                self._check_overlap(overlaps[0] / overlaps[1], steps[index])
                overlaps.zero_()
            points, turn, number = next(draws, (points, turn, number))

    def _draws(self, field: Field, steps: range, every: int) -> Iterator[tuple[Tensor, Tensor, int]]:
        """Each step's points, frames and number, or one set for all. No frame has a turn before all had the last."""
        moving = torch.tensor([frame for frame in range(field.domain.frame_count) if frame != field.domain.reference])
        if declares(self.minimiser, NeedsFixedSamples):
            yield self.draw_points()[::every], moving, steps[-1]
            return
        rounds, turns = math.ceil(len(moving) / self.frames_per_step), list[Tensor]()
        for number in steps:
            if not turns:
                turns += moving[torch.randperm(len(moving), generator=self.context.generator)].tensor_split(rounds)
            yield self.draw_points()[::every], turns.pop(0), number

    @torch.no_grad()
    def _check_finite(self, tensors: Sequence[Tensor], step: int) -> None:
        if not torch.stack([values.sum() for values in tensors]).isfinite().all():
            raise RegcoreError(f"stage {self.context.stage!r} diverged at step {step + 1}; {_REMEDY}")

    def _check_overlap(self, overlaps: Tensor, step: int) -> None:
        if lost := torch.nonzero(overlaps < _LEAST_OVERLAP).flatten().tolist():
            raise RegcoreError(
                f"stage {self.context.stage!r}: by step {step + 1}, frame {lost[0]} hardly overlaps the reference. If "
                f"their headers put them apart, begin with a rigid-search stage; if not, it diverged: {_REMEDY}"
            )
