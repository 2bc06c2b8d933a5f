"""What a suite measured."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from statistics import fmean
from typing import Any

import attrs

from regcore import Array
from regcore_bench.suite import NO_REGISTRATION, TRUE_MOTION, Suite

NOT_RUN = "not run"
FLAGGED = "flagged"
"""The score that counts a run's failed quality checks."""
FAILED = "failed"
"""The column that counts the cases that a pipeline refused or failed on."""


@attrs.frozen(eq=False, kw_only=True)
class Trial:
    """One pipeline on one case with one seed."""

    dataset: str
    case: str
    pipeline: str
    seed: int | None
    failure: str = ""
    failed_checks: tuple[str, ...] = ()
    outdated: bool = False
    """Whether it was run by other code than is installed now."""
    scores: dict[str, float] = attrs.field(factory=dict)
    details: dict[str, Array] = attrs.field(factory=dict)
    """Arrays for the figures."""
    by_metric: dict[str, list[str]] = attrs.field(factory=dict)
    """The names of the scores that each metric gave."""
    versions: dict[str, str] = attrs.field(factory=dict)
    hardware: str = ""


@attrs.frozen(eq=False, kw_only=True)
class Results:
    name: str
    suite: Suite
    trials: list[Trial]
    command: str
    """What repeats it, without this machine's paths."""
    threads: int
    device: str
    with_differences: bool = False
    """Whether a baseline was asked for, so that every table of means is followed by its differences."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each trial, as in the CSV file. A score that it lacks is None."""
        names = dict.fromkeys(name for trial in self.trials for name in trial.scores)
        return [
            {key: getattr(trial, key) for key in ("dataset", "case", "pipeline", "seed", "failure")}
            | {"failed_checks": " ".join(trial.failed_checks), "older_code": trial.outdated}
            | {name: value if math.isfinite(value := trial.scores.get(name, math.nan)) else None for name in names}
            for trial in self.trials
        ]

    @property
    def failures(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.failure not in ("", NOT_RUN)]

    @property
    def empty_datasets(self) -> list[str]:
        return [name for name in self.suite.datasets if all(trial.dataset != name for trial in self.trials)]

    def of(self, datasets: Collection[str]) -> dict[str, list[Trial]]:
        """Some data sets' trials by pipeline, from no registration to true motion."""
        found: dict[str, list[Trial]] = {name: [] for name in (NO_REGISTRATION, *self.suite.pipelines, TRUE_MOTION)}
        for trial in self.trials:
            if trial.dataset in datasets:
                found[trial.pipeline].append(trial)
        return {name: trials for name, trials in found.items() if trials}

    def title(self, pipeline: str) -> str:
        return self.suite.title(pipeline)


def values_by_case(trials: Iterable[Trial], score: str) -> dict[tuple[str, str], dict[int | None, float]]:
    """By data set and case, each seed's score, where there is one."""
    found: dict[tuple[str, str], dict[int | None, float]] = {}
    for trial in trials:
        if math.isfinite(value := trial.scores.get(score, math.nan)):
            found.setdefault((trial.dataset, trial.case), {})[trial.seed] = value
    return found


def case_means(trials: Iterable[Trial], score: str) -> dict[tuple[str, str], float]:
    """By data set and case, the mean over the seeds."""
    return {case: fmean(by_seed.values()) for case, by_seed in values_by_case(trials, score).items()}


def shared_seeds(by_case: Mapping[Any, Mapping[int | None, float]]) -> list[int | None]:
    """The seeds that every case has a score for."""
    return [seed for seed in next(iter(by_case.values()), ()) if all(seed in case for case in by_case.values())]
