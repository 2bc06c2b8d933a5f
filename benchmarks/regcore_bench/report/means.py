"""Tables that pool the cases: each method's means, or its paired differences from a baseline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from regcore_bench.report.intervals import better, leads, paired
from regcore_bench.report.sheet import MISSING, Bold, Sheet, mean_and_interval, span
from regcore_bench.results import FAILED, FLAGGED, NOT_RUN, Results, Trial, case_means, shared_seeds, values_by_case
from regcore_bench.suite import NO_REGISTRATION, TRUE_MOTION, TableLayout, changed

_OF_A_PROCESS = ("wall_s", "cpu_s", "peak_mb")

Rows = dict[str, list[Trial]]


def pooled_sheet(results: Results, layout: TableLayout) -> Sheet:
    every_row = results.of(layout.datasets)
    baseline = layout.baseline or results.suite.baseline
    baseline = baseline if baseline in every_row else NO_REGISTRATION
    timed = any("wall_s" in trial.scores for trials in every_row.values() for trial in trials)
    layout = changed(layout, columns={s: text for s, text in layout.columns.items() if timed or s not in _OF_A_PROCESS})
    title, columns = layout.title, layout.columns
    if layout.view == "differences":
        title += f": differences from “{results.title(baseline)}”"
        columns = {s: text for s, text in columns.items() if s != FLAGGED and case_means(every_row[baseline], s)}
    lines: list[list[str]] = []
    for datasets in [(name,) for name in layout.datasets] if layout.split else [layout.datasets]:
        rows = results.of(datasets)
        shown = {name: trials for name, trials in shown_rows(rows, layout).items() if was_run(trials)}
        if layout.view == "means":
            block = list(_means(results, layout, shown))
        else:
            shown.pop(baseline, None)
            block = list(_differences(results, list(columns), shown, rows.get(baseline, [])))
        size = f" (n = {len(rows.get(NO_REGISTRATION, ()))})"
        if layout.split:
            block = [["" if index else datasets[0] + size, *line] for index, line in enumerate(block)]
        elif len(rows[NO_REGISTRATION]) > 1:
            title += size
        lines += block
    notes = list(_notes(results, shown_rows(every_row, layout), FLAGGED in columns))
    for mark, quotation in enumerate(layout.quoted if layout.view == "means" and lines else (), 1):
        notes.append(f"Quoted {mark}: {quotation.source}")
        for method, figures in quotation.rows.items():
            cells = (figures.get(score, MISSING) for score in columns)
            lines.append([*[""] * layout.split, f"{method} (quoted {mark})", *cells])
    return Sheet(title, [*["Cases"] * layout.split, "Method", *columns.values()], lines, notes)


def shown_rows(rows: Rows, layout: TableLayout) -> Rows:
    wanted = rows if layout.pipelines is None else (NO_REGISTRATION, *layout.pipelines)
    return {name: trials for name, trials in rows.items() if name in wanted}


def was_run(trials: Sequence[Trial]) -> bool:
    return any(trial.failure != NOT_RUN for trial in trials)


def row_title(results: Results, trials: Sequence[Trial]) -> str:
    """It says so if some cases are still to run, or were run by other code."""
    run = _cases([trial for trial in trials if trial.failure != NOT_RUN])
    remarks = [f"{run} of {_cases(trials)} cases"] if 0 < run < _cases(trials) else [NOT_RUN] * (not run)
    remarks += ["older code"] * any(trial.outdated for trial in trials)
    return results.title(trials[0].pipeline) + (f" ({', '.join(remarks)})" if remarks else "")


def _cases(trials: Sequence[Trial]) -> int:
    return len({(trial.dataset, trial.case) for trial in trials})


def _means(results: Results, layout: TableLayout, rows: Rows) -> Iterator[list[str]]:
    def cell(name: str, score: str) -> str:
        own = case_means(rows[name], score)
        if score == FLAGGED:
            return f"{sum(count > 0 for count in own.values())} of {len(own)}" if own else MISSING
        if score == FAILED:
            failed = _cases([trial for trial in rows[name] if trial.failure not in ("", NOT_RUN)])
            return str(failed) if failed or rows[name][0].seed is not None else MISSING
        text = mean_and_interval(own.values(), score, sd=score in layout.sd)
        rivals = [found for other in rows.keys() - {name, TRUE_MOTION} if (found := case_means(rows[other], score))]
        way = better(score, results.suite.better)
        return Bold(text) if name != TRUE_MOTION and rivals and all(leads(own, one, way) for one in rivals) else text

    for name, trials in rows.items():
        cells = [cell(name, score) for score in layout.columns]
        if name != NO_REGISTRATION or set(cells) != {MISSING}:
            yield [row_title(results, trials), *cells]
        ranges = [_means_by_seed(trials, score) if score != FLAGGED else [] for score in layout.columns]
        if (seeds := max(map(len, ranges), default=0)) > 1:
            yield [f"… over {seeds} seeds", *map(span, ranges)]


def _means_by_seed(trials: Sequence[Trial], score: str) -> list[float]:
    """The mean over the cases for each seed that all of them have."""
    by_case = values_by_case(trials, score)
    return [fmean(case[seed] for case in by_case.values()) for seed in shared_seeds(by_case)]


def _differences(results: Results, scores: list[str], rows: Rows, baseline: list[Trial]) -> Iterator[list[str]]:
    for trials in rows.values():
        cells = []
        for score in scores:
            pair = case_means(trials, score), case_means(baseline, score), better(score, results.suite.better)
            text = mean_and_interval(paired(*pair), score, sign=True)
            cells.append(Bold(text) if leads(*pair) else text)
        if set(cells) - {MISSING}:
            yield [row_title(results, trials), *cells]


def _notes(results: Results, rows: Rows, with_checks: bool) -> Iterator[str]:
    if waiting := [results.title(name) for name, trials in rows.items() if not was_run(trials)]:
        yield f"Not run: {'; '.join(waiting)}."
    for name, trials in rows.items() if with_checks else ():
        failed = sorted({(check, trial.dataset, trial.case) for trial in trials for check in trial.failed_checks})
        if counts := Counter(check for check, *_ in failed).most_common():
            yield f"Flagged in {results.title(name)}: {', '.join(f'{check} ({n})' for check, n in counts)}."
