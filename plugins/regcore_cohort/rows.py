"""From a batch's result folders and its readers' decisions to one row for each subject."""

import math
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regcore import Array, readable, title_of
from regcore_cohort.decisions import MAIN_READER, Decision, decisions_in, result_folder, state_of
from regcore_cohort.job import SubjectStatus
from regcore_cohort.manifest import CURVES, REGIONAL, Manifest, Member, summary_or_none
from regcore_cohort.measures import is_measure, listed_measures
from regcore_cohort.migration import has_long_tables, has_thin_methods

REVIEW_BY, OUTDATED = "review_by_", "outdated"


@attrs.frozen(kw_only=True)
class Wording:
    """What a result says of its measures. Most subjects of a cohort share one."""

    headline: Sequence[str] = ()
    meanings: Mapping[str, str] = attrs.field(factory=dict)
    no_statistics: Sequence[str] = ()
    alike_in_cohort: Mapping[str, str] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class SubjectRow:
    id: str
    state: SubjectStatus
    columns: Mapping[str, str]
    """The user's own."""
    numbers: Mapping[str, float] = attrs.field(factory=dict)
    """The measures that are quantities, where they are known."""
    details: Sequence[str] = ()
    """What each flag found."""
    files: Sequence[str] = ()
    """Its thumbnail and its long tables, where it has them."""
    methods: str = ""
    thin_methods: bool = False
    """Whether an earlier release wrote them, which said less."""
    wording: Wording = Wording()
    corrected: str = ""
    """What the main reader has changed in it."""
    reviews: Mapping[str, str] = attrs.field(factory=dict)
    """Each reader's verdict, or `OUTDATED`."""
    readings: Mapping[str, Mapping[str, float]] = attrs.field(factory=dict)
    """The `numbers` of each further reader who has accepted or corrected their result."""


def read_rows(out: Path, manifest: Manifest) -> list[SubjectRow]:
    decisions, columns, rows = decisions_in(out, manifest.ids()), manifest.columns(), list[SubjectRow]()
    wordings: list[Wording] = []
    for index, member in enumerate(manifest.members):
        own = {reader: decided[member.id] for reader, decided in decisions.items() if member.id in decided}
        row = _row(out, member, {name: cells[index] for name, cells in columns.items()}, own)
        if row.wording not in wordings:
            wordings.append(row.wording)
        rows.append(attrs.evolve(row, wording=wordings[wordings.index(row.wording)]))
    return _with_unlike_flagged(rows)


def _row(out: Path, member: Member, columns: Mapping[str, str], decisions: Mapping[str, Decision]) -> SubjectRow:
    name, summary, main = member.id, summary_or_none(out / member.id), decisions.get(MAIN_READER)
    files = [file for file in summary["files"] if file.startswith("thumbnail.")] if summary else []
    if main and main.verdict == "excluded":
        state, reviews = SubjectStatus(status="excluded", reason=main.reason), {MAIN_READER: "excluded"}
        return SubjectRow(id=name, state=state, columns=columns, files=files, reviews=reviews if main.state else {})
    if member.failure or summary is None or member.tag not in (None, summary["tag"]):
        reason = member.failure or "not run yet; run the batch again to go on"
        reason += " (its folder still holds an earlier result)" if summary else ""
        state = SubjectStatus(status="failed" if member.failure else "pending", reason=reason)
        return SubjectRow(id=name, state=state, columns=columns)
    flagged, edits = [check for check in summary["checks"] if not check["passed"]], summary.get("edits", {})
    if has_long_tables(summary):
        files += [table for table in (REGIONAL, CURVES) if f"tables/{table}" in summary["files"]]
    reviews, readings = {}, {}
    for reader, decision in decisions.items():
        seen = summary_or_none(result_folder(out, name, reader)) if reader else summary
        current = seen is not None and seen["tag"] == summary["tag"] and decision.holds(state_of(seen))
        reviews[reader] = decision.verdict if current or decision.verdict == "excluded" else OUTDATED
        if reader and seen and current and decision.verdict != "excluded":
            readings[reader] = _numbers(seen)
    changes = {part.rpartition("/")[2] for part in edits.get("parts", ())} | {
        "settings" for _ in edits.get("settings", ())
    }
    return SubjectRow(
        id=name,
        state=SubjectStatus(
            status="ok", flags=tuple(own["name"] for own in flagged), measures=listed_measures(summary)
        ),
        columns=columns,
        numbers=_numbers(summary),
        details=[check["detail"] for check in flagged],
        files=files,
        methods=sys.intern(summary["methods"]),
        thin_methods=has_thin_methods(summary),
        wording=Wording(**{key: summary[key] for key in attrs.fields_dict(Wording) if key in summary}),
        corrected=" ".join(sorted(changes)),
        reviews=reviews,
        readings=readings,
    )


def _numbers(summary: Mapping[str, Any]) -> dict[str, float]:
    known = {name: own for name, own in listed_measures(summary).items() if name not in summary["alike_in_cohort"]}
    return {name: value for name, value in known.items() if value is not None and is_measure(name, value)}


def _with_unlike_flagged(rows: list[SubjectRow]) -> list[SubjectRow]:
    """Flag each subject that lacks a value which over half of the cohort shares and all should."""
    for name, advice in {key: text for row in rows for key, text in row.wording.alike_in_cohort.items()}.items():
        values = {place: own for place, row in enumerate(rows) if (own := row.state.measures.get(name)) is not None}
        counts = Counter(map(str, values.values()))
        for place, value in values.items():
            if 2 * counts[str(value)] <= len(values):
                row, others = rows[place], len(values) - counts[str(value)]
                detail = (
                    f"its {title_of(name)} is {value}, unlike that of {others:,} of {len(values):,} subjects. {advice}"
                )
                state = attrs.evolve(row.state, flags=(*row.state.flags, f"{name}_unlike_cohort"))
                rows[place] = attrs.evolve(row, state=state, details=[*row.details, detail])
    return rows


def values_of(rows: Sequence[SubjectRow], measure: str) -> Array:
    return np.array([row.numbers.get(measure, math.nan) for row in rows], float)


def measures_in(rows: Sequence[SubjectRow]) -> list[str]:
    """Those of `results.csv`, which some subject has a value of."""
    known = {name for row in rows for name, value in row.state.measures.items() if value is not None}
    return [name for name in dict.fromkeys(name for row in rows for name in row.state.measures) if name in known]


def status_columns(rows: Sequence[SubjectRow]) -> dict[str, list[Any]]:
    readers = sorted({reader for row in rows for reader in row.reviews})
    reviews = {REVIEW_BY + own if own else "review": [row.reviews.get(own, "") for row in rows] for own in readers}
    corrected = [row.corrected for row in rows]
    return {
        "id": [row.id for row in rows],
        "status": [row.state.status for row in rows],
        "reason": [row.state.reason for row in rows],
        "flags": [" ".join(row.state.flags) for row in rows],
        **reviews,
        **({"corrected": corrected} if any(corrected) else {}),
    }


def own_columns(rows: Sequence[SubjectRow]) -> dict[str, list[Any]]:
    """The user's that are not empty, under names that no other column of `results.csv` has."""
    taken = {name.lower() for name in (*status_columns(rows), *measures_in(rows))}
    columns = {name: [row.columns[name] for row in rows] for name in rows[0].columns}
    return {f"cohort_{name}" if name.lower() in taken else name: own for name, own in columns.items() if any(own)}


def results_columns(rows: Sequence[SubjectRow]) -> dict[str, list[Any]]:
    columns = status_columns(rows)
    for name in measures_in(rows):
        values = (row.state.measures.get(name) for row in rows)
        columns[name] = [readable(value) if isinstance(value, list) else value for value in values]
    return columns | own_columns(rows)
