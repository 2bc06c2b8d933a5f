"""A cohort's table and page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from regcore.batch.cohort import PAGE, TABLE, Subject
from regcore.batch.job import Outcome
from regcore.data.staging import staged_file
from regcore.data.tables import write_table
from regcore.results.charts import line_chart
from regcore.results.findings import Picture, Section, Table
from regcore.results.report import readable, render_page, title_of

_OUTLIER_SCORE = 3.5
_FEWEST_FOR_OUTLIERS = 8
_MAD_TO_SD = 1.4826


def write_overview(out: Path, subjects: Sequence[Subject], outcomes: Mapping[str, Outcome]) -> None:
    rows = {subject.id: outcomes[subject.id] for subject in subjects}
    names = dict.fromkeys(name for row in rows.values() for name in row.measures)
    columns: dict[str, list[Any]] = {
        "id": list(rows),
        "status": ["ok" if row.ok else "failed" for row in rows.values()],
        "reason": [row.reason for row in rows.values()],
        "flags": [" ".join(row.flags) for row in rows.values()],
        **{name: [_scalar(row.measures.get(name)) for row in rows.values()] for name in names},
    }
    taken = {name.lower() for name in columns}
    passed_through = {
        f"cohort_{name}" if name.lower() in taken else name: [subject.others[name] for subject in subjects]
        for name in subjects[0].others
    }
    write_table(out / TABLE, columns | passed_through)

    numbers = {name: known for name in names if (known := _numbers(rows, name))}
    everyone = {title_of(name): values for name, values in columns.items() if name != "reason"}
    sections = [
        Section("Look at these first", [_first_to_look_at(rows, numbers)]),
        Section("Distributions", [_histogram(name, list(values.values())) for name, values in numbers.items()]),
        Section("All subjects", [Table(everyone, links=_links(rows))]),
    ]
    subtitle = f"{columns['status'].count('ok')} of {len(rows)} subjects ok"
    with staged_file(out / PAGE) as partial:
        partial.write_text(render_page("regcore cohort", sections, subtitle), encoding="utf-8")


def _scalar(value: Any) -> Any:
    return readable(value) if isinstance(value, list) else value


def _numbers(rows: Mapping[str, Outcome], measure: str) -> dict[str, float]:
    values = {name: row.measures.get(measure) for name, row in rows.items()}
    return {name: value for name, value in values.items() if isinstance(value, int | float)}


def _links(rows: Mapping[str, Outcome]) -> list[str | None]:
    return [f"{name}/report.html" if row.ok else None for name, row in rows.items()]


def _first_to_look_at(rows: Mapping[str, Outcome], numbers: Mapping[str, Mapping[str, float]]) -> Table | str:
    reasons = {name: [f"failed: {row.reason}"] for name, row in rows.items() if not row.ok}
    reasons |= {name: [f"flagged: {', '.join(row.flags)}"] for name, row in rows.items() if row.flags}
    for measure, values in numbers.items():
        median = float(np.median(list(values.values())))
        spread = _MAD_TO_SD * np.median([abs(value - median) for value in values.values()])
        for name, value in values.items():
            if len(values) >= _FEWEST_FOR_OUTLIERS and abs(value - median) > _OUTLIER_SCORE * spread > 0:
                reasons.setdefault(name, []).append(
                    f"{title_of(measure)} is {readable(value)} (median {readable(median)})"
                )
    if not reasons:
        return "No subject failed, was flagged, or lies far from the others."
    return Table(
        {"id": list(reasons), "why": ["; ".join(why) for why in reasons.values()]},
        f"Failures, then quality flags, then measures over {_OUTLIER_SCORE} robust SDs from the median.",
        _links({name: rows[name] for name in reasons}),
    )


def _histogram(measure: str, values: list[float]) -> Picture:
    counts, edges = np.histogram(values, bins="sqrt")
    outline = (np.repeat(edges, 3)[1:-1], np.append(np.outer(counts, (0, 1, 1)), 0))
    low, median, high = map(readable, np.percentile(values, (25, 50, 75)))
    caption = f"Median {median}, quartiles {low} and {high}, {len(values)} subjects"
    return line_chart({measure: outline}, title_of(measure), "subjects", caption)
