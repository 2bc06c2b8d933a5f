"""Whether a suite's targets were met."""

from __future__ import annotations

import math
from collections.abc import Callable
from statistics import fmean, stdev
from typing import Any

import numpy as np

from regcore_bench.report.sheet import MISSING, Sheet, span
from regcore_bench.results import NOT_RUN, Results, case_means, shared_seeds, values_by_case
from regcore_bench.suite import NO_REGISTRATION, Bound, Target

_POOLS: dict[str, Callable[[Any], float]] = {"mean": fmean, "sum": math.fsum, "sd": stdev}


def target_sheets(results: Results) -> list[Sheet]:
    """One, if there is any target to judge."""
    rows = []
    for target in results.suite.targets:
        for bound in target.bounds if results.of(target.datasets) else ():
            values, verdict = judge(results, target, bound)
            rows.append([results.title(target.pipeline), bound.text, _limits(bound), span(values), verdict])
    notes = ["A range covers every seed, and every case where the target is for each."]
    return [Sheet("Targets", ["Method", "Measure", "Target", "Measured", "Met"], rows, notes)] if rows else []


def judge(results: Results, target: Target, bound: Bound) -> tuple[list[float], str]:
    """The figures that have to lie within the bounds, and whether they do. Missing runs never count as met."""
    rows, peer = results.of(target.datasets), bound.minus or bound.faster_than
    own, theirs = rows.get(target.pipeline, []), rows.get(peer or "", [])
    if any(trial.failure not in ("", NOT_RUN) for trial in own + theirs):
        return [], "no: a run failed"
    cases = rows[NO_REGISTRATION]
    if bound.where_scored:
        scored = values_by_case(cases, bound.score)
        own, cases = ([trial for trial in part if (trial.dataset, trial.case) in scored] for part in (own, cases))
    by_case = values_by_case(own, bound.score)
    base = case_means(theirs, "registration_s" if bound.faster_than else bound.score)
    lacking = any(trial.failure for trial in own + theirs)
    seeds = shared_seeds(by_case)
    if not seeds or len(by_case) < len(cases) or (peer and not set(by_case) <= set(base)):
        return [], NOT_RUN if lacking else MISSING
    if not lacking and len(seeds) * len(by_case) < len(own):  # a run ended well, and has no such score
        return [], MISSING
    ours = np.array([[by_seed[seed] for seed in seeds] for by_seed in by_case.values()])
    other = np.array([[base.get(case, 0.0)] for case in by_case])
    if bound.over == "sd" and len(by_case) < 2:
        return [], MISSING
    if pool := _POOLS.get(bound.over):
        ours, other = (np.array([[pool(column) for column in table.T]]) for table in (ours, other))
    figures = other / ours if bound.faster_than else ours - other
    if bound.over == "seeds" and len(seeds) < 2:
        return [], NOT_RUN if lacking else MISSING
    values = (np.ptp(figures, axis=1) if bound.over == "seeds" else figures.ravel()).tolist()
    low = -math.inf if bound.at_least is None else bound.at_least
    high = math.inf if bound.at_most is None else bound.at_most
    if not low <= min(values) <= max(values) <= high:
        return values, "no"
    return values, "so far" if lacking else "yes"


def _limits(bound: Bound) -> str:
    if bound.at_least is None or bound.at_most is None:
        return f"≤ {bound.at_most:g}" if bound.at_least is None else f"≥ {bound.at_least:g}"
    return f"{bound.at_least:g} to {bound.at_most:g}"
