"""The cohort file: one subject a row."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path

import attrs

from regcore.data.tables import read_table
from regcore.errors import InputError

TABLE, PAGE, MARKER = "results.csv", "cohort.html", "batch.json"
MAX_SUBJECTS = 100_000
_OWN_COLUMNS = ("id", "input", "labels", "reference")
_LONGEST_ID_BYTES = 200


@attrs.frozen(kw_only=True)
class Subject:
    id: str
    input: Path | None
    labels: Path | None
    reference: str
    """As typed: a fault in it costs only this row."""
    others: dict[str, str]

    def reference_frame(self) -> int | None:
        if not self.reference:
            return None
        if not (match := re.fullmatch(r"(\d+)([.,]0{1,2})?", self.reference)):
            raise InputError(f"the reference must be a frame number counted from 0, not {self.reference!r}")
        return int(match[1])


def read_cohort(path: Path) -> list[Subject]:
    table = read_table(path, lambda keys: {"id", "input"} <= keys, "the columns id and input")
    if not 0 < len(table.rows) <= MAX_SUBJECTS:
        raise InputError(f"{path} lists {len(table.rows):,} subjects; it must list from 1 to {MAX_SUBJECTS:,}")
    lines: dict[str, int] = {}
    problems = []
    for line, row in table.rows.items():
        folder_name = unicodedata.normalize("NFC", row["id"]).casefold()  # as macOS and Windows compare them
        if fault := _id_fault(row["id"]):
            problems.append(f"line {line}: the id {row['id']!r} {fault}")
        elif (first := lines.setdefault(folder_name, line)) != line:
            problems.append(f"line {line}: the id {row['id']!r} repeats that of line {first}")
    if problems:
        raise InputError("\n  ".join([f"{path} cannot be run:", *problems]))
    return [
        Subject(
            id=row["id"],
            input=_located(row["input"], path),
            labels=_located(row.get("labels", ""), path),
            reference=row.get("reference", ""),
            others={name: row[key] for key, name in table.header.items() if key not in _OWN_COLUMNS},
        )
        for row in table.rows.values()
    ]


def _id_fault(name: str) -> str | None:
    if not name:
        return "is empty"
    if name.startswith(".") or re.search(r"[/\\\x00-\x1f]|^[A-Za-z]:", name):
        return "is not a plain folder name; it may not start with a dot or hold a slash"
    if name.lower() in (TABLE, PAGE, MARKER):
        return "is the name of one of the batch's own files"
    return "is too long for a folder name" if len(name.encode()) > _LONGEST_ID_BYTES else None


def _located(cell: str, cohort: Path) -> Path | None:
    return cohort.absolute().parent / Path(cell.replace("\\", "/")).expanduser() if cell else None
