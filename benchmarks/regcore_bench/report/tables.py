"""From trials to tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from textwrap import shorten

from regcore_bench.report.sheet import MISSING, Sheet, mean_and_sd, number, span
from regcore_bench.report.targets import target_sheet
from regcore_bench.results import NOT_RUN, Results, Trial, case_means, shared_seeds, values_by_case
from regcore_bench.suite import NO_REGISTRATION, TableLayout, changed

_COSTS = {"wall_s": "Command, s", "peak_mb": "Peak, MB"}
_GROWING = ("megavoxels", "wall_s", "registration_s", "cpu_s", "peak_mb")

Rows = dict[str, list[Trial]]


def sheets(results: Results) -> list[Sheet]:
    """The targets, every table that has cases, and the failures."""
    paired = differences(results) if results.with_differences else []
    found = [target_sheet(results), *_sheets(results, _layouts(results)), *paired, _failures(results)]
    return [sheet for sheet in found if sheet.rows]


def differences(results: Results) -> list[Sheet]:
    """For each table of means, the differences from the baseline."""
    means = (layout for layout in _layouts(results) if layout.view == "means")
    return _sheets(results, (changed(layout, view="differences") for layout in means))


def _sheets(results: Results, layouts: Iterable[TableLayout]) -> list[Sheet]:
    found = []
    for layout in layouts:
        rows = results.of(layout.datasets)
        shown = {name: trials for name, trials in rows.items() if layout.pipelines is None or name in layout.pipelines}
        if not shown:
            continue
        from_nothing = {NO_REGISTRATION: rows[NO_REGISTRATION]} | shown
        if layout.view == "means":
            found.append(_means(results, layout, from_nothing))
        elif layout.view == "differences":
            found.append(_differences(results, layout, from_nothing, rows))
        else:
            found.append(_cases(results, layout, shown, rows[NO_REGISTRATION]))
    return [sheet for sheet in found if sheet.rows]


def _layouts(results: Results) -> Iterator[TableLayout]:
    """The suite's tables. A metric or a data set that none of them shows is added, so that it need not be named."""
    tables = list(results.suite.tables.values())
    named = {score for table in tables for score in table.columns}
    given = [item for trial in results.trials for item in trial.by_metric.items()]
    shown = {metric for metric, scores in given if named.intersection(scores)}

    def columns(datasets: Sequence[str], hidden: set[str]) -> dict[str, str]:
        own = [item for trial in results.trials if trial.dataset in datasets for item in trial.by_metric.items()]
        return {score: score.replace("_", " ") for metric, scores in own if metric not in hidden for score in scores}

    covered: set[str] = set()
    for table in tables:
        extra = columns(table.datasets, shown) if table.view == "means" and covered.isdisjoint(table.datasets) else {}
        covered.update(table.datasets if table.view == "means" else ())
        yield changed(table, columns=table.columns | extra)
    for name in results.suite.datasets:
        tabled = any(name in table.datasets for table in tables)
        tabled |= any(name in target.datasets for target in results.suite.targets)
        extra = columns([name], shown if tabled else set())
        if not tabled or (extra and name not in covered):
            yield TableLayout(title=name, datasets=(name,), columns=extra | _COSTS)


def _means(results: Results, layout: TableLayout, rows: Rows) -> Sheet:
    lines = []
    for name, trials in rows.items():
        cells = [mean_and_sd(case_means(trials, score).values()) for score in layout.columns]
        lines.append(_line(results.title(name), trials, cells))
        ranges = [_means_by_seed(trials, score) for score in layout.columns]
        if (seeds := max(map(len, ranges), default=0)) > 1:
            lines.append([f"… over {seeds} seeds", *map(span, ranges)])
    cases = len(rows[NO_REGISTRATION])
    notes = [f"Mean ± SD over {cases} cases."] if cases > 1 else []
    for mark, quotation in enumerate(layout.quoted, 1):
        notes.append(f"Quoted {mark}: {quotation.source}")
        for method, figures in quotation.rows.items():
            lines.append([f"{method} (quoted {mark})", *(figures.get(score, MISSING) for score in layout.columns)])
    return Sheet(layout.title, ["Method", *layout.columns.values()], lines, notes)


def _means_by_seed(trials: Sequence[Trial], score: str) -> list[float]:
    """The mean over the cases for each seed that all of them have."""
    by_case = values_by_case(trials, score)
    return [fmean(case[seed] for case in by_case.values()) for seed in shared_seeds(by_case)]


def _line(title: str, trials: Sequence[Trial], cells: list[str]) -> list[str]:
    """A row that says so if some of its runs are missing."""
    lacking = [trial.failure for trial in trials if trial.failure]
    failures = [failure for failure in lacking if failure != NOT_RUN]
    if lacking and set(cells) == {MISSING}:
        return [title, shorten(f"failed: {failures[0]}", 60, placeholder=" …") if failures else NOT_RUN, *cells[1:]]
    return [f"{title} ({len(trials) - len(lacking)} of {len(trials)} runs)" if lacking else title, *cells]


def _differences(results: Results, layout: TableLayout, rows: Rows, every_row: Rows) -> Sheet:
    baseline = layout.baseline or results.suite.baseline
    baseline = baseline if baseline in every_row else NO_REGISTRATION
    theirs = {score: case_means(every_row[baseline], score) for score in layout.columns}
    theirs = {score: means for score, means in theirs.items() if means}
    lines = []
    for name, trials in rows.items():
        if name != baseline and theirs:
            cells = []
            for score, base in theirs.items():
                paired = [value - base[case] for case, value in case_means(trials, score).items() if case in base]
                cells.append(mean_and_sd(paired, sign=True))
            lines.append(_line(results.title(name), trials, cells))
    notes = ["Differences are taken case by case: mean ± SD."] if len(every_row[NO_REGISTRATION]) > 1 else []
    title = f"{layout.title}: differences from “{results.title(baseline)}”"
    return Sheet(title, ["Method", *(layout.columns[score] for score in theirs)], lines, notes)


def _cases(results: Results, layout: TableLayout, rows: Rows, unregistered: list[Trial]) -> Sheet:
    cases = [(trial.dataset, trial.case) for trial in unregistered]
    seeded = any(len({trial.seed for trial in trials}) > 1 for trials in rows.values())
    notes = ["Each figure is the mean over the seeds."] if seeded else []
    if len(layout.columns) == 1:
        (score,) = layout.columns
        lines = []
        for name, trials in ({NO_REGISTRATION: unregistered} | rows).items():
            means = case_means(trials, score)
            lines.append(_line(results.title(name), trials, [_cell(means, case) for case in cases]))
        return Sheet(layout.title, [layout.columns[score], *(case for _, case in cases)], lines, notes)
    lines = []
    if NO_REGISTRATION not in rows:
        cells = [mean_and_sd(case_means(unregistered, score).values()) for score in layout.columns]
        lines.append(["all", results.title(NO_REGISTRATION), *cells])
    for case in cases:
        first = next(other for other in cases if other[0] == case[0]) if layout.view == "growth" else case
        for name, trials in rows.items():
            if own := [trial for trial in trials if (trial.dataset, trial.case) == case]:
                cells = [_cell(case_means(trials, s), case, first if s in _GROWING else case) for s in layout.columns]
                lines.append([case[1], *_line(results.title(name), own, cells)])
    return Sheet(layout.title, ["Case", "Method", *layout.columns.values()], lines, notes)


def _cell(means: dict[tuple[str, str], float], case: tuple[str, str], first: tuple[str, str] | None = None) -> str:
    if case not in means:
        return MISSING
    ratio = f" (×{means[case] / means[first]:.1f})" if first and first != case and means.get(first) else ""
    return number(means[case]) + ratio


def _failures(results: Results) -> Sheet:
    lines = [
        [results.title(trial.pipeline), trial.case, MISSING if trial.seed is None else str(trial.seed), trial.failure]
        for trial in results.failures
    ]
    return Sheet("Failed runs", ["Method", "Case", "Seed", "Reason"], lines)
