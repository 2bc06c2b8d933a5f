"""The generic solver: any model, loss, regularizers and sampler, fitted by stochastic gradient descent."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any, Protocol, cast, runtime_checkable

import torch
from torch import Tensor

from regcore import (
    Context,
    Domain,
    HasStepSize,
    HasVelocity,
    Initialises,
    Loss,
    Minimiser,
    Model,
    NeedsFixedSamples,
    NeedsVelocity,
    RegcoreError,
    Regularizer,
    Sampler,
    Series,
    Transform,
    component,
    declares,
    option,
    warped,
)
from regcore_standard.losses.l2 import L2
from regcore_standard.minimisers.adam import Adam
from regcore_standard.minimisers.annealing import FINAL_RATE, Annealing
from regcore_standard.minimisers.soap import Soap
from regcore_standard.models import STEP_VOXELS
from regcore_standard.numerics.boxes import cropped_to_labels
from regcore_standard.samplers.uniform import Uniform
from regcore_standard.solvers.descent import REMEDY, Descent, Samples
from regcore_standard.solvers.matching import Matcher
from regcore_standard.solvers.pyramid import PyramidLevel, Scaling, check_planes, finest_mm, intensity_ranges

_RATE_OF_WEIGHTS = 2e-3
_STEPS_PER_OVERLAP = 50
_PREDICTION_OPTIONS = ("model", "steps", "margin_mm")


@runtime_checkable
class Coarsens(Protocol):
    """Optional for a model: coarse levels fit a coarser one, and its fields have `start_from(coarser_field)`."""

    def coarsened(self, factor: int, domain: Domain) -> Model: ...


def lacking_velocity(model: Model, regularizers: Mapping[str, Regularizer]) -> list[str]:
    """A problem for each regularizer that reads a velocity, if the model has none."""
    return [
        f'the regularizer {name!r} needs a model with a velocity, such as "bspline-velocity"'
        for name, regularizer in regularizers.items()
        if declares(regularizer, NeedsVelocity) and not declares(model, HasVelocity)
    ]


@component
class Optimiser:
    """Gradient descent on points that are drawn afresh at each step, from coarse to fine."""

    model: Model = option(help="The family of transforms.")
    loss: Loss = option(factory=L2, help="What counts as a match. Intensities are scaled to [0, 1] first.")
    regularizers: dict[str, Regularizer] = option(factory=dict, help="Added to the loss.")
    sampler: Sampler = option(factory=Uniform, help="Where the frames are compared.")
    levels: tuple[int, ...] = option(
        default=(4, 2, 1), at_least=1, at_most=256, help="Resolutions, in multiples of the finest voxel size."
    )
    voxels_across: int | None = option(
        default=None,
        at_least=16,
        help="If the longest side has more voxels than this, levels count from a voxel that gives it so many.",
    )
    steps: int | tuple[int, ...] = option(
        default=200,
        at_least=0,
        at_most=10_000_000,
        help="At every level, or a list with one for each. With 0, a model that predicts its parameters only predicts.",
    )
    thin_out: bool = option(
        default=False, help="A level that is k times as coarse as the last takes every k-th of the sampler's points."
    )
    method: Minimiser | None = option(
        default=None, help="By default `soap` for a network, which it fits in far fewer steps, and else `adam`."
    )
    learning_rate: float | None = option(
        default=None,
        above=0,
        at_most=100,
        help="The largest change of a parameter in a step. Where parameters are millimetres (splines and linear "
        f"models) it is in voxels of the level, by default {STEP_VOXELS}; else by default {_RATE_OF_WEIGHTS}.",
    )
    final_rate: float = option(
        default=FINAL_RATE,
        at_least=0,
        at_most=1,
        help="The share of the learning rate that is left at each level's end.",
    )
    frames_per_step: int = option(default=16, at_least=1, help="A longer series takes turns, in random order.")
    scaling: Scaling = option(
        default="series", help="Scale intensities by one range for all frames, or each by its own."
    )
    margin_mm: float | None = option(
        default=None, at_least=0, help="With labels, fit only in the box round them, with this margin."
    )

    def problems(self) -> list[str]:
        found = []
        if not self.levels:
            found.append("levels is empty; [1] fits at full resolution")
        if list(self.levels) != sorted(self.levels, reverse=True):
            found.append(f"levels must run from coarse to fine, such as {sorted(self.levels, reverse=True)}")
        if len(self._steps) != len(self.levels):
            found.append(f"steps has {len(self._steps)} entries and levels {len(self.levels)}; give one for each level")
        elif not any(self._steps) and not isinstance(self.model, Initialises):
            found.append("with steps = 0 nothing would move, as this model does not predict its parameters")
        elif not any(self._steps):
            fitting = [name for name in Optimiser.__annotations__ if name not in _PREDICTION_OPTIONS]
            found += self._idle(fitting, "with steps = 0 the model only predicts; give steps to refine its prediction")
        if not isinstance(self._minimiser, Annealing):
            found += self._idle(["final_rate"], "this method chooses the length of its own steps")
        if declares(self._minimiser, NeedsFixedSamples):
            found += self._idle(["frames_per_step"], "this method needs the same frames at every step")
        return found + lacking_velocity(self.model, self.regularizers)

    def check(self, series: Series) -> None:
        check_planes(series)

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        region = cropped_to_labels(series, self.margin_mm)
        domain = Domain.of(region)
        field = self._model_at(self.levels[0], domain).build(domain).to(context.device)
        if isinstance(self.model, Initialises):
            with torch.no_grad():
                self.model.initialise(field, cropped_to_labels(warped(series, earlier), self.margin_mm), context)
        if not any(self._steps):
            return field
        descent = Descent(minimiser=self._minimiser, earlier=earlier, context=context, final_rate=self.final_rate)
        draw_points = self.sampler.prepare(region, context)
        penalties = [regularizer.prepare(region, context) for regularizer in self.regularizers.values()]
        ranges = intensity_ranges(region, self.scaling)
        oversize = float(region.grid.extent.max()) / (self.voxels_across or math.inf) / finest_mm(region.grid)
        for factor, count, end in zip(self.levels, self._steps, accumulate(self._steps), strict=True):
            if (model := self._model_at(factor, domain)) != field.model:
                field, coarser = model.build(domain).to(context.device), field
                cast(Any, field).start_from(coarser)
            if count:
                level = PyramidLevel(series, ranges, factor * max(1.0, oversize), context.device)
                matcher = Matcher(self.loss, level, series, context.device)
                draw = self._draws(draw_points, domain, range(end - count, end), factor, context)
                for step in descent.steps(field, [matcher, *penalties], draw, count, self._step_size(level.voxel_mm)):
                    if (step + 1) % _STEPS_PER_OVERLAP == 0 or step == count - 1:
                        _check_overlap(matcher, end - count + step, context)
        return field

    def _draws(
        self, draw_points: Callable[[], Tensor], domain: Domain, steps: range, factor: int, context: Context
    ) -> Samples | Callable[[int], Samples]:
        """The samples of each of a level's steps, or one set for all. No frame has a turn before all had the last."""
        moving = torch.tensor([frame for frame in range(domain.frame_count) if frame != domain.reference])
        every, turns = factor // self.levels[-1] if self.thin_out else 1, list[Tensor]()

        def samples(frames: Tensor, number: int) -> Samples:
            progress = steps[number] / max(1, sum(self._steps) - 1)
            frames = frames.to(context.device, non_blocking=True)
            return Samples(points=draw_points()[::every], frames=frames, progress=progress)

        def in_turn(number: int) -> Samples:
            if not turns:
                shuffled = moving[torch.randperm(len(moving), generator=context.generator)]
                turns.extend(shuffled.tensor_split(math.ceil(len(moving) / self.frames_per_step)))
            return samples(turns.pop(0), number)

        return samples(moving, -1) if declares(self._minimiser, NeedsFixedSamples) else in_turn

    @property
    def _steps(self) -> tuple[int, ...]:
        return (self.steps,) * len(self.levels) if isinstance(self.steps, int) else self.steps

    @property
    def _minimiser(self) -> Minimiser:
        return self.method or (Adam() if isinstance(self.model, HasStepSize | Initialises) else Soap())

    def _model_at(self, factor: int, domain: Domain) -> Model:
        coarsening = factor // self.levels[-1]
        if coarsening > 1 and isinstance(self.model, Coarsens) and not isinstance(self.model, Initialises):
            return self.model.coarsened(coarsening, domain)
        return self.model

    def _step_size(self, voxel_mm: float) -> float:
        if isinstance(self.model, HasStepSize):
            return self.model.step_size(voxel_mm) * (self.learning_rate or STEP_VOXELS) / STEP_VOXELS
        return self.learning_rate or _RATE_OF_WEIGHTS

    def _idle(self, names: list[str], reason: str) -> list[str]:
        """A problem if any of these options, which can have no effect, is not at its default."""
        plain = Optimiser(model=self.model)
        defaults = {name: getattr(plain, name) for name in names}
        if "method" in names and self._minimiser == plain._minimiser:
            defaults["method"] = self.method
        idle = [name for name in names if getattr(self, name) != defaults[name]]
        return [f"{', '.join(idle)} would have no effect: {reason}"] if idle else []


def _check_overlap(matcher: Matcher, step: int, context: Context) -> None:
    if lost := matcher.lost_frames():
        raise RegcoreError(
            f"stage {context.stage!r}: by step {step + 1}, frame {lost[0]} hardly overlaps the reference. If their "
            f"headers put them apart, begin with a rigid-search stage; if not, it diverged: {REMEDY}"
        )
