"""What cohorts that earlier releases stored need, so that they open."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from regcore import typed_cell
from regcore_cohort.manifest import RESULTS, Member
from regcore_standard.formats.spreadsheets import read_table


def members_in_results(out: Path, fixed: Collection[str], measures: Collection[str]) -> list[Member]:
    """Release 0.1 listed the subjects in `results.csv` alone, with the user's columns after the others."""
    table = read_table(out / RESULTS, lambda keys: set(fixed) <= keys, "a batch's columns")
    own = {name: key for key, name in table.header.items() if name not in (*fixed, *measures)}
    return [
        Member(
            id=typed_cell(row["id"]),
            columns={name: typed_cell(row[key]) for name, key in own.items()},
            tag=None if row["status"] == "ok" else "",
            failure="" if row["status"] == "ok" or "not run yet" in row["reason"] else "it failed; run the batch again",
        )
        for row in table.rows.values()
    ]


def has_long_tables(summary: Mapping[str, Any]) -> bool:
    """In release 0.1, a result's `regional.csv` or `curves.csv` could only be a plugin's own table of that name."""
    return "meanings" in summary
