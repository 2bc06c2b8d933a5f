"""From a batch's result folders to one row for each subject, and the long tables."""

import csv
import io
import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regcore import CYCLE_PERCENT, Array, InputError, Result, readable, staged_file, written_cell
from regcore_cohort.exclusions import read_exclusions
from regcore_cohort.job import SubjectStatus
from regcore_cohort.manifest import CURVES, EXCLUDED, REGIONAL, Manifest, Member
from regcore_cohort.migration import has_long_tables

WHOLE = "global"
"""The region that headline measures belong to, and whose curves are drawn."""
FIXED_COLUMNS = ("id", "status", "reason", "flags")
LONG_COLUMNS = {
    REGIONAL: ("id", "region", "measure", "value"),
    CURVES: ("id", "region", "measure", "cycle_percent", "value"),
}
_PLACES = {str(percent): place for place, percent in enumerate(CYCLE_PERCENT)}


@attrs.frozen(kw_only=True)
class SubjectRow:
    id: str
    state: SubjectStatus
    columns: Mapping[str, str]
    """The user's own."""
    numbers: Mapping[str, float] = attrs.field(factory=dict)
    """All the measures that are one number, headline or not."""
    details: Sequence[str] = ()
    """What each flag found."""
    files: Sequence[str] = ()
    """Its thumbnail and its long tables, where it has them."""
    methods: str = ""
    meanings: Mapping[str, str] = attrs.field(factory=dict)


@attrs.frozen(eq=False)
class Pooled:
    """With a place for each row, and NaN where it has no value."""

    regional: dict[tuple[str, str], Array]
    """(subjects,) by measure and region."""
    curves: dict[str, Array]
    """(subjects, cycle) by measure, of the whole region."""


def summary_or_none(folder: Path) -> dict[str, Any] | None:
    try:
        return Result(folder).summary
    except InputError:
        return None


def read_rows(out: Path, manifest: Manifest) -> list[SubjectRow]:
    excluded, members = read_exclusions(out), manifest.members or []
    known = {member.id for member in members}
    for name in excluded.keys() - known:  # a spreadsheet turns 007 into 7, and that subject would count again
        if meant := next((own for own in known if own.lower().lstrip("0") == name.lower().lstrip("0")), None):
            raise InputError(f"{out / EXCLUDED} lists {name!r}, which is no subject; did you mean {meant!r}?")
    columns = {name: manifest.column(name) for name in manifest.column_names()}
    return [
        _row(member, {name: own[index] for name, own in columns.items()}, out / member.id, excluded.get(member.id))
        for index, member in enumerate(members)
    ]


def _row(member: Member, columns: Mapping[str, str], folder: Path, exclusion: str | None) -> SubjectRow:
    name, summary = member.id, summary_or_none(folder)
    files = [file for file in summary["files"] if file.startswith("thumbnail.")] if summary else []
    if exclusion is not None:
        state = SubjectStatus(status="excluded", reason=exclusion)
        return SubjectRow(id=name, state=state, columns=columns, files=files)
    if member.failure or summary is None or member.tag not in (None, summary["tag"]):
        reason = member.failure or "not run yet; run the batch again to go on"
        reason += " (its folder still holds an earlier result)" if summary else ""
        state = SubjectStatus(status="failed" if member.failure else "pending", reason=reason)
        return SubjectRow(id=name, state=state, columns=columns)
    measures, flagged = summary["measures"], [check for check in summary["checks"] if not check["passed"]]
    if has_long_tables(summary):
        files += [table for table in LONG_COLUMNS if f"tables/{table}" in summary["files"]]
    return SubjectRow(
        id=name,
        state=SubjectStatus(
            status="ok",
            flags=tuple(check["name"] for check in flagged),
            measures={measure: measures[measure] for measure in summary["headline"]},
        ),
        columns=columns,
        numbers={sys.intern(measure): value for measure, value in measures.items() if type(value) in (int, float)},
        details=[check["detail"] for check in flagged],
        files=files,
        methods=sys.intern(summary.get("methods", "")),
        meanings={sys.intern(measure): sys.intern(text) for measure, text in summary.get("meanings", {}).items()},
    )


def headline_of_all(rows: Iterable[SubjectRow]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.state.measures))


def values_of(rows: Sequence[SubjectRow], measure: str) -> Array:
    return np.array([row.numbers.get(measure, math.nan) for row in rows], float)


def results_columns(rows: Sequence[SubjectRow]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {
        "id": [row.id for row in rows],
        "status": [row.state.status for row in rows],
        "reason": [row.state.reason for row in rows],
        "flags": [" ".join(row.state.flags) for row in rows],
    }
    for name in headline_of_all(rows):
        values = (row.state.measures.get(name) for row in rows)
        columns[name] = [readable(value) if isinstance(value, list) else value for value in values]
    taken = {name.lower() for name in columns}
    for name in rows[0].columns:
        columns[f"cohort_{name}" if name.lower() in taken else name] = [row.columns[name] for row in rows]
    return columns


def pool(out: Path, rows: Sequence[SubjectRow]) -> Pooled:
    """Write the long tables. A cohort's curves are millions of lines, so they pass through as text, unparsed."""
    regional: dict[tuple[str, str], Array] = defaultdict(lambda: np.full(len(rows), np.nan))
    curves: dict[str, Array] = defaultdict(lambda: np.full((len(rows), len(CYCLE_PERCENT)), np.nan))
    with (
        staged_file(out / REGIONAL) as regional_path,
        staged_file(out / CURVES) as curves_path,
        regional_path.open("w", encoding="utf-8", newline="") as regional_file,
        curves_path.open("w", encoding="utf-8", newline="") as curves_file,
    ):
        regional_file.write(_line(*LONG_COLUMNS[REGIONAL]) + "\n")
        curves_file.write(_line(*LONG_COLUMNS[CURVES]) + "\n")
        for index, row in enumerate(rows):
            try:
                values, samples = (_lines(out / row.id, row, name) for name in (REGIONAL, CURVES))
                own = {(measure, region): _number(value) for region, measure, value in csv.reader(values)}
                for measure in row.state.measures:
                    if measure in row.numbers and (measure, WHOLE) not in own:
                        own[measure, WHOLE] = row.numbers[measure]
                        values.append(_line(WHOLE, measure, row.numbers[measure]))
                for key, value in own.items():
                    regional[key][index] = value
                for _, measure, percent, text in csv.reader(line for line in samples if line.startswith(f"{WHOLE},")):
                    curves[measure][index, _PLACES[percent]] = _number(text)
            except (OSError, ValueError, KeyError, csv.Error) as error:
                raise InputError(
                    f"{out / row.id / 'tables'} has a missing or edited {REGIONAL} or {CURVES}; "
                    "`regcore analyze` on that result writes them again"
                ) from error
            start = _line(row.id, "")
            for file, lines in ((regional_file, values), (curves_file, samples)):
                file.write(start + f"\n{start}".join(lines) + "\n" if lines else "")
    return Pooled(dict(regional), dict(curves))


def _lines(folder: Path, row: SubjectRow, name: str) -> list[str]:
    if name not in row.files:
        return []
    header, *lines = (folder / "tables" / name).read_text(encoding="utf-8-sig").splitlines()
    if header != ",".join(LONG_COLUMNS[name][1:]):
        raise ValueError(header)
    return lines


def _line(*cells: Any) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(map(written_cell, cells))
    return text.getvalue()


def _number(text: str) -> float:
    return float(text) if text else math.nan
