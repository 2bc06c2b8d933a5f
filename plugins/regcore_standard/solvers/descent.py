"""The steps of a fit."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import attrs
import torch
from torch import Tensor

from regcore import Context, Field, Penalty, RegcoreError, Step, Transform, compose
from regcore_standard.solvers.adam import Adam
from regcore_standard.solvers.matching import Matcher
from regcore_standard.solvers.soap import Soap

_REMEDY = "lower its learning_rate or raise its regularizers' weights"
_STEPS_PER_OVERLAP = 50
_WARM_UP_SHARE = 0.05
_LEAST_OVERLAP = 0.02


@attrs.frozen(kw_only=True, eq=False)
class Descent:
    """What all levels of one fit share."""

    method: type[Adam | Soap]
    earlier: Transform | None
    draw_points: Callable[[], Tensor]
    penalties: Sequence[Penalty]
    frames_per_step: int
    final_rate: float
    total_steps: int
    context: Context

    @torch.enable_grad()
    def run(self, field: Field, matcher: Matcher, steps: range, rate: float, every: int) -> None:
        """Take one level's steps, which are numbered within the whole fit, on one in `every` of the points."""
        transform, stepper = compose(field, self.earlier), self.method(field.parameters())
        overlaps = torch.zeros(2, field.domain.frame_count, device=self.context.device)  # the sum, and the count
        for index, turn in zip(self.context.steps(len(steps)), self._turns(field), strict=False):
            points, frames = self.draw_points()[::every], turn.to(self.context.device, non_blocking=True)
            objective, overlap = matcher(transform, points, turn)
            progress = steps[index] / max(1, self.total_steps - 1)
            step = Step(field=field, transform=transform, points=points, frames=frames, progress=progress)
            for penalty in self.penalties:
                objective = objective + penalty(step)
            stepper.descend(objective, rate * self._schedule((index + 1) / len(steps)))
            self._check_finite(field, objective, steps[index])
            self.context.record(objective.item())
            overlaps[:, frames] += torch.stack([overlap, torch.ones_like(overlap)])
            if (index + 1) % _STEPS_PER_OVERLAP == 0 or index == len(steps) - 1:
                self._check_overlap(overlaps[0] / overlaps[1], steps[index])
                overlaps.zero_()

    def _turns(self, field: Field) -> Iterator[Tensor]:
        """The frames of each step. All take their turn before any has another."""
        moving = torch.tensor([frame for frame in range(field.domain.frame_count) if frame != field.domain.reference])
        turns = math.ceil(len(moving) / self.frames_per_step)
        while True:
            yield from moving[torch.randperm(len(moving), generator=self.context.generator)].tensor_split(turns)

    def _schedule(self, done: float) -> float:
        """A short rise, while Adam learns the gradients' scale, and then a cosine down to `final_rate`."""
        falling = self.final_rate + (1 - self.final_rate) * (1 + math.cos(math.pi * done)) / 2
        return min(1.0, done / _WARM_UP_SHARE) * falling

    @torch.no_grad()
    def _check_finite(self, field: Field, objective: Tensor, step: int) -> None:
        """After every step: the gradient of `grid_sample` at a NaN position can crash the process."""
        if not torch.stack([objective, *(values.sum() for values in field.parameters())]).isfinite().all():
            raise RegcoreError(f"stage {self.context.stage!r} diverged at step {step + 1}; {_REMEDY}")

    def _check_overlap(self, overlaps: Tensor, step: int) -> None:
        if lost := torch.nonzero(overlaps < _LEAST_OVERLAP).flatten().tolist():
            raise RegcoreError(
                f"stage {self.context.stage!r}: by step {step + 1}, frame {lost[0]} hardly overlaps the reference. If "
                f"their headers put them apart, begin with a rigid-search stage; if not, it diverged: {_REMEDY}"
            )
