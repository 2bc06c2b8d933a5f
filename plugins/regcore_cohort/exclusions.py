"""The subjects that the user has left out, and why. No batch changes this file."""

from collections.abc import Mapping
from pathlib import Path

from regcore import typed_cell, write_table
from regcore_cohort.manifest import EXCLUDED
from regcore_standard.formats.spreadsheets import read_table


def read_exclusions(out: Path) -> dict[str, str]:
    if not (out / EXCLUDED).exists():
        return {}
    table = read_table(out / EXCLUDED, lambda keys: {"id", "reason"} <= keys, "the columns id and reason")
    return {typed_cell(row["id"]): typed_cell(row["reason"]) for row in table.rows.values()}


def write_exclusions(out: Path, reasons: Mapping[str, str]) -> None:
    write_table(out / EXCLUDED, {"id": list(reasons), "reason": list(reasons.values())})
