"""A suite: data sets × pipelines × metrics × seeds, and the tables to show."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Literal, TypeVar, cast

import attrs

from regcore import component, option, suggest
from regcore_bench.protocols import DataSet, Metric

T = TypeVar("T")
Better = Literal["higher", "lower", "zero"]

NO_REGISTRATION = "none"
"""The row that every suite has."""
TRUE_MOTION = "truth"
"""The row of a perfect registration, where that is known."""


@component
class Pipeline:
    spec: str = option(help="A preset's name or a TOML file; by default the pipeline's own name.")
    title: str = option(default="", help="What the tables call it; by default its name.")
    set: dict[str, Any] = option(factory=dict, help="Changes to the spec, by dotted key, as with --set.")
    sweep: dict[str, Any] = option(factory=dict, help="Likewise, with lists of values: a row for each combination.")
    datasets: tuple[str, ...] | None = option(default=None, help="Run it on these alone.")
    seeds: tuple[int, ...] | None = option(default=None, help="In place of the suite's.", at_least=0)
    labels: bool = option(default=False, help="Give it the labels even where the data set withholds them.")
    unlabelled: bool = option(default=False, help="Withhold the labels even where the data set gives them.")
    gradients: bool = option(default=True, help="Give it the diffusion gradients.")
    two_frames: bool = option(default=False, help="Give it only the reference and end-systole, to save time.")

    def problems(self) -> Iterator[str]:
        if self.labels and self.unlabelled:
            yield "give only one of labels and unlabelled"


@component
class Quotation:
    """Figures that were measured elsewhere."""

    source: str = option(help="Where they come from, and what they were measured on.")
    rows: dict[str, dict[str, str]] = option(help="By method, each score as it was published.")


@component
class TableLayout:
    """One table."""

    title: str = option(help="Its heading.")
    datasets: tuple[str, ...] = option(help="Whose cases it covers.")
    columns: dict[str, str] = option(help="The heading of each score.")
    view: Literal["means", "differences", "cases", "growth"] = option(
        default="means", help="Means over cases, their differences from the baseline, each case, or costs by case."
    )
    split: bool = option(default=False, help="Give each data set rows of its own, in place of pooling their cases.")
    sd: tuple[str, ...] = option(default=(), help="The scores whose SD over cases is given too.")
    pipelines: tuple[str, ...] | None = option(default=None, help="Show these alone.")
    baseline: str | None = option(default=None, help="In place of the suite's.")
    quoted: tuple[Quotation, ...] = ()

    def problems(self) -> Iterator[str]:
        if (self.split or self.sd) and self.view in ("cases", "growth"):
            yield f"split and sd are for tables that pool the cases, not for the view {self.view!r}"
        yield from _unknown("sd", "column", self.sd, self.columns)


@component
class Bound:
    """On a score. It has to hold for every seed."""

    text: str = option(help="What the table calls it.")
    score: str
    over: Literal["mean", "sum", "sd", "each", "seeds"] = option(
        default="mean", help="The mean, sum or SD over cases, each case, or each case's range over the seeds."
    )
    at_least: float | None = None
    at_most: float | None = None
    minus: str | None = option(default=None, help="Take away this pipeline's score.")
    where_scored: bool = option(default=False, help="Leave out the cases that the score does not apply to.")
    faster_than: str | None = option(default=None, help="Divide this pipeline's registration time by the score.")

    def problems(self) -> Iterator[str]:
        if self.at_least is None and self.at_most is None:
            yield "give at_least, at_most or both"
        if self.minus and self.faster_than:
            yield "give only one of minus and faster_than"


@component
class Target:
    """What a pipeline should reach on some data sets."""

    pipeline: str
    datasets: tuple[str, ...]
    bounds: tuple[Bound, ...]


@component
class Suite:
    description: str = ""
    datasets: dict[str, DataSet]
    pipelines: dict[str, Pipeline]
    metrics: dict[str, Metric]
    seeds: tuple[int, ...] = option(default=(0,), at_least=0)
    baseline: str = option(default=NO_REGISTRATION, help="The pipeline that differences are taken from.")
    true_motion: tuple[str, ...] = option(default=(), help="The metrics that also score the wall's true motion.")
    better: dict[str, Better] = option(factory=dict, help="Which way a plugin's score improves, so that it can lead.")
    timeout_s: float = option(default=3600.0, help="A run that takes longer is stopped, and fails.", above=0)
    tables: dict[str, TableLayout] = option(factory=dict)
    targets: tuple[Target, ...] = ()

    def title(self, pipeline: str) -> str:
        if pipeline in self.pipelines:
            return self.pipelines[pipeline].title or pipeline
        return "No registration" if pipeline == NO_REGISTRATION else "True motion"

    def faults(self) -> Iterator[str]:
        """Names that stand for nothing. Not `problems`, as these count only once removed entries are gone."""
        rows = [NO_REGISTRATION, TRUE_MOTION, *self.pipelines]
        for name, pipeline in self.pipelines.items():
            if name in rows[:2] or not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name):
                yield f"pipelines: {name!r} cannot be used; use letters, digits, - and _, and not none or truth"
            yield from _unknown(f"pipelines.{name}", "data set", pipeline.datasets, self.datasets)
        if () in (self.seeds, *(pipeline.seeds for pipeline in self.pipelines.values())):
            yield "seeds: give at least one"
        yield from _unknown("baseline", "pipeline", [self.baseline], rows)
        yield from _unknown("true_motion", "metric", self.true_motion, self.metrics)
        for name, table in self.tables.items():
            yield from _unknown(f"tables.{name}", "data set", table.datasets, self.datasets)
            yield from _unknown(f"tables.{name}", "pipeline", [*(table.pipelines or ()), table.baseline], rows)
        for index, target in enumerate(self.targets):
            peers = [bound.minus or bound.faster_than for bound in target.bounds]
            yield from _unknown(f"targets[{index}]", "data set", target.datasets, self.datasets)
            yield from _unknown(f"targets[{index}]", "pipeline", [target.pipeline, *peers], rows)


def _unknown(place: str, kind: str, names: Iterable[str | None] | None, known: Collection[str]) -> Iterator[str]:
    for name in names or ():
        if name is not None and name not in known:
            yield f"{place}: there is no {kind} {name!r}; {suggest(name, known)}"


def changed(part: T, **changes: Any) -> T:
    """`attrs.evolve`, which type checkers do not accept for a component."""
    return cast(T, attrs.evolve(cast(Any, part), **changes))
