"""`excluded.csv`: the subjects that the user has left out, and why. The user may edit it."""

from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from regcore import InputError, suggest, typed_cell, without_paths, write_table
from regcore_cohort.manifest import EXCLUDED, folded
from regcore_standard.formats.spreadsheets import TextTable, read_table

_FEW_IDS = 50


def decisions_lock(out: Path) -> FileLock:
    """Held for a moment by whoever changes the exclusions or the readers' decisions, even while a batch runs."""
    return FileLock(out / ".decisions.lock")


def tidied(reason: str) -> str:
    """A reason as it is published."""
    return without_paths(" ".join(reason.split()), {})


def read_exclusions(out: Path, ids: Mapping[str, str]) -> dict[str, str]:
    """The reasons by id. `ids` are the manifest's, and one that is not among them stays as it was typed."""
    rows = _table(out).rows.values()
    return {_id_of(row, ids): tidied(typed_cell(row["reason"])) or "no reason given" for row in rows}


def check_exclusions(out: Path, ids: Mapping[str, str]) -> None:
    """Refuse a mistyped id, as its subject would count in the statistics."""
    for line, row in _table(out).rows.items():
        if folded(name := _id_of(row, ids)) not in ids:
            raise InputError(
                f"{out / EXCLUDED}, line {line}: {name!r} has never been a subject{hint(name, ids)} "
                "Correct the id, or remove the row"
            )


def hint(name: str, ids: Mapping[str, str]) -> str:
    """The end of a sentence about an unknown id."""
    meant = next((own for old, own in ids.items() if old.lstrip("0") == folded(name).lstrip("0")), None)
    if meant is not None:  # a spreadsheet turns 007 into 7
        return f"; did you mean {meant!r}?"
    advice = f"; {suggest(name, ids.values())}" if len(ids) < _FEW_IDS else ""
    return advice if advice.endswith("?") else f"{advice}."


def add_exclusions(out: Path, ids: Mapping[str, str], reasons: Mapping[str, str | None]) -> None:
    if reasons:
        with decisions_lock(out):
            change_exclusions(out, ids, reasons)


def change_exclusions(out: Path, ids: Mapping[str, str], reasons: Mapping[str, str | None]) -> None:
    """Exclude subjects, or with None take them back, under `decisions_lock`. Columns that the user added stay."""
    table = _table(out)
    rows = {_id_of(row, ids): {key: typed_cell(cell) for key, cell in row.items()} for row in table.rows.values()}
    for name, reason in reasons.items():
        if reason is None:
            rows.pop(name, None)
        elif reason.strip():
            rows[name] = rows.get(name, {}) | {"id": name, "reason": tidied(reason)}
        else:
            raise InputError("give the reason for the exclusion, which the tables record")
    write_table(table.path, {title: [row.get(key, "") for row in rows.values()] for key, title in table.header.items()})


def _table(out: Path) -> TextTable:
    if not (out / EXCLUDED).exists():
        return TextTable(out / EXCLUDED, {"id": "id", "reason": "reason"}, {}, ",")
    return read_table(out / EXCLUDED, lambda keys: {"id", "reason"} <= keys, "the columns id and reason")


def _id_of(row: Mapping[str, str], ids: Mapping[str, str]) -> str:
    return ids.get(folded(name := typed_cell(row["id"])), name)
