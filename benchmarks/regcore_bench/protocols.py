"""What a benchmark plugin can be: a data set, which lists cases, or a metric, which scores one outcome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import attrs
import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from regcore import (
    Array,
    InputError,
    Result,
    Series,
    Transform,
    jacobians,
    load_spec,
    move_points,
    read_image,
    read_series,
    slot,
)

Scores = Mapping[str, "float | np.number[Any] | Array"]
"""Numbers go in the tables, with units in their names. Arrays are kept for the figures."""


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Case:
    """One series to register, and what it is scored against. Frames count from 0."""

    name: str
    inputs: tuple[Path, ...]
    sidecars: tuple[Path, ...] = ()
    """Files that must lie beside the inputs, such as gradients."""
    labels: Path | None = None
    """Of the reference frame: 1 right ventricle, 2 left ventricular wall, 3 its cavity."""
    segments: Path | None = None
    labelled: bool = True
    """Whether pipelines get the labels and segments. Metrics always do."""
    reference: int = 0
    end_systole: int | None = None
    motion: str = ""
    """The kind of a simulated beat, such as `akinetic`."""
    truth: Mapping[str, Path] = attrs.field(factory=dict)
    """For metrics alone, by kind: `landmarks`, `moved_landmarks`, `labels`, `frame_labels`, `motion`, or your own."""

    @cached_property
    def series(self) -> Series:
        """The frames as read, with the heart's structures named if there are labels."""
        spec = load_spec({"labels": "heart"})
        series = read_series(spec, self.inputs, labels=self.labels, segments=self.segments, reference=self.reference)
        if self.end_systole is not None and (self.end_systole == self.reference or self.end_systole >= len(series)):
            raise InputError(f"end-systole must be one of the frames 0 to {len(series) - 1}, and not the reference")
        return series

    @cached_property
    def true_labels(self) -> Series:
        """The `labels` file, which is of end-systole."""
        if self.end_systole is None and len(self.series) > 2:
            raise InputError("the case has labels of end-systole, so its case.json needs end_systole_frame")
        return read_image(self.truth["labels"])

    @cached_property
    def true_arrays(self) -> dict[str, Array]:
        """What a simulation knows: the contents of the `motion` file, if there is one."""
        if "motion" not in self.truth:
            return {}
        with np.load(self.truth["motion"]) as file:
            return dict(file)

    @property
    def moving_frames(self) -> list[int]:
        return [frame for frame in range(len(self.series)) if frame != self.reference]

    @property
    def scored_frame(self) -> int:
        """End-systole, or else the last frame that is not the reference."""
        return self.moving_frames[-1] if self.end_systole is None else self.end_systole


class _Identity(Transform):
    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        return points.expand(len(frames), -1, -1) + 0


@attrs.frozen(eq=False)
class Outcome:
    """A case, and what one pipeline made of it. `result` is None in the no-registration row."""

    case: Case
    result: Result | None = None
    stand_in: Transform = attrs.field(factory=_Identity)
    """The transform where there is no result."""

    @property
    def transform(self) -> Transform:
        return self.stand_in if self.result is None else self.result.transform

    @property
    def measures(self) -> dict[str, Any]:
        """What the pipeline's own analyses reported."""
        return {} if self.result is None else self.result.measures

    def move(self, points: ArrayLike, frames: Sequence[int]) -> Array:
        """(F, N, 3): where (N, 3) RAS points of the reference frame lie in each frame, in mm."""
        return move_points(self.transform, points, frames)

    @torch.no_grad()
    def move_grid(self, frame: int) -> Array:
        """(X, Y, Z, 3): where the reference frame's voxel centres lie in one frame."""
        return self.transform.map_grid(self.case.series.grid, torch.tensor([frame]))[0].numpy()

    def gradients(self, points: ArrayLike, frames: Sequence[int]) -> Array:
        """(F, N, 3, 3): the deformation gradient there, in world axes."""
        return jacobians(self.transform, points, frames)


@slot("dataset")
class DataSet(Protocol):
    """A source of cases."""

    def cases(self, data: Path | None, workspace: Path) -> Sequence[Case]:
        """The cases under `data`, the user's folder. `workspace` keeps files that are made or converted.

        It is emptied when the data set's options or code change.
        """


@slot("metric")
class Metric(Protocol):
    """A way to score what a pipeline made of a case."""

    def score(self, outcome: Outcome) -> Scores:
        """Named scores; none if the case lacks the truth that this needs."""
