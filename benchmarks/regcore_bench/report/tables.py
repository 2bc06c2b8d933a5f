"""From trials to tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from regcore_bench.report.means import Rows, pooled_sheet, row_title, shown_rows, was_run
from regcore_bench.report.sheet import MISSING, Sheet, mean_and_interval, number
from regcore_bench.results import FAILED, FLAGGED, Results, case_means
from regcore_bench.suite import NO_REGISTRATION, TableLayout, changed

_COSTS = {"wall_s": "Command, s", "peak_mb": "Peak, MB"}
_GROWING = ("megavoxels", "wall_s", "registration_s", "cpu_s", "peak_mb")


def sheets(results: Results) -> list[Sheet]:
    """Every table that has cases, and the failures."""
    paired = differences(results) if results.with_differences else []
    return [sheet for sheet in (*_sheets(results, _layouts(results)), *paired, _failures(results)) if sheet.rows]


def differences(results: Results) -> list[Sheet]:
    """For each table of means, the differences from the baseline."""
    means = (layout for layout in _layouts(results) if layout.view == "means")
    return _sheets(results, (changed(layout, view="differences") for layout in means))


def _sheets(results: Results, layouts: Iterable[TableLayout]) -> list[Sheet]:
    found = []
    for layout in layouts:
        rows = results.of(layout.datasets)
        if rows and (layout.pipelines is None or rows.keys() & set(layout.pipelines)):
            pooled = layout.view in ("means", "differences")
            found.append(pooled_sheet(results, layout) if pooled else _cases(results, layout, shown_rows(rows, layout)))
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
        first = table.view == "means" and not covered.issuperset(table.datasets)
        extra = columns(table.datasets, shown) if first and covered.isdisjoint(table.datasets) else {}
        extra |= _troubles(results, table.datasets) if first else {}
        covered.update(table.datasets if table.view == "means" else ())
        yield changed(table, columns=table.columns | extra | table.columns)
    for name in results.suite.datasets:
        tabled = any(name in table.datasets for table in tables)
        tabled |= any(name in target.datasets for target in results.suite.targets)
        extra = columns([name], shown if tabled else set())
        if not tabled or (extra and name not in covered):
            yield TableLayout(title=name, datasets=(name,), columns=extra | _COSTS | _troubles(results, [name]))


def _troubles(results: Results, datasets: Sequence[str]) -> dict[str, str]:
    """Columns for the cases that were flagged, and for those that were refused, if there are any."""
    flagged = any(trial.failed_checks for trial in results.trials if trial.dataset in datasets)
    failed = any(trial.dataset in datasets for trial in results.failures)
    return ({FLAGGED: "Flagged"} if flagged else {}) | ({FAILED: "Refused or failed"} if failed else {})


def _cases(results: Results, layout: TableLayout, rows: Rows) -> Sheet:
    cases = [(trial.dataset, trial.case) for trial in rows[NO_REGISTRATION] if was_run([trial])]
    seeded = any(len({trial.seed for trial in trials if not trial.failure}) > 1 for trials in rows.values())
    notes = ["Each figure is the mean over the seeds."] if seeded else []
    lines = []
    if len(layout.columns) == 1:
        (score,) = layout.columns
        for trials in rows.values():
            lines.append([row_title(results, trials), *(_cell(case_means(trials, score), case) for case in cases)])
        return Sheet(layout.title, [layout.columns[score], *(case for _, case in cases)], lines, notes)
    if layout.pipelines is not None and NO_REGISTRATION not in layout.pipelines:
        unregistered = rows.pop(NO_REGISTRATION)
        cells = [mean_and_interval(case_means(unregistered, score).values(), score) for score in layout.columns]
        lines.append(["all", results.title(NO_REGISTRATION), *cells])
    for case in cases:
        first = next(other for other in cases if other[0] == case[0]) if layout.view == "growth" else case
        for trials in filter(was_run, rows.values()):
            if own := [trial for trial in trials if (trial.dataset, trial.case) == case]:
                cells = [_cell(case_means(trials, s), case, first if s in _GROWING else case) for s in layout.columns]
                lines.append([case[1], row_title(results, own), *cells])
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
