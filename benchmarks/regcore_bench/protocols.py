"""What a benchmark plugin can be: a data set, which lists cases, or a metric, which scores one outcome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import attrs
from numpy.typing import ArrayLike
from torch import Tensor

from regcore import Array, Result, Series, Transform, jacobians, load_spec, move_points, read_series, slot

Scores = Mapping[str, "float | Array"]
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
    truth: Mapping[str, Path] = attrs.field(factory=dict)
    """By kind, the files that only metrics see."""

    @cached_property
    def series(self) -> Series:
        """The frames as read, with the heart's structures named if there are labels."""
        spec = load_spec({"labels": "heart"})
        return read_series(spec, self.inputs, labels=self.labels, segments=self.segments, reference=self.reference)

    @property
    def scored_frame(self) -> int:
        """End-systole, or else the last frame that is not the reference."""
        if self.end_systole is not None:
            return self.end_systole
        return max(frame for frame in range(len(self.series)) if frame != self.reference)


class _Identity(Transform):
    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        return points.expand(len(frames), -1, -1) + 0


@attrs.frozen(eq=False)
class Outcome:
    """A case, and what one pipeline made of it. `result` is None in the no-registration row."""

    case: Case
    result: Result | None

    @property
    def transform(self) -> Transform:
        return _Identity() if self.result is None else self.result.transform

    @property
    def measures(self) -> dict[str, Any]:
        """What the pipeline's own analyses reported."""
        return {} if self.result is None else self.result.measures

    def move(self, points: ArrayLike, frames: Sequence[int]) -> Array:
        """(F, N, 3): where (N, 3) RAS points of the reference frame lie in each frame, in mm."""
        return move_points(self.transform, points, frames)

    def gradients(self, points: ArrayLike, frames: Sequence[int]) -> Array:
        """(F, N, 3, 3): the deformation gradient there, in world axes."""
        return jacobians(self.transform, points, frames)


@slot("dataset")
class DataSet(Protocol):
    def cases(self, data: Path | None, workspace: Path) -> Sequence[Case]:
        """The cases under `data`, the user's folder. `workspace` keeps files that are made or converted.

        It is emptied when the data set's options or code change.
        """


@slot("metric")
class Metric(Protocol):
    def score(self, outcome: Outcome) -> Scores:
        """Named scores; none if the case lacks the truth that this needs."""
