"""The user's own columns: where they come from, and which of them may be published."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regcore import Array, InputError, typed_cell
from regcore_cohort.cohort import check_rows
from regcore_cohort.exclusions import hint
from regcore_cohort.manifest import Manifest, folded
from regcore_cohort.privacy import identifying
from regcore_standard.formats.numbers import parse_numbers
from regcore_standard.formats.spreadsheets import read_table

_LARGEST_READING = 5000  # so that 55.125 has decimals, while 1.200 may be 1200
_MISSING = ("na", "n/a", "#n/a", "nan", "null", "-", "–", ".")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # as East Asian keyboards type digits
_log = logging.getLogger(__name__)


def filled(cell: str) -> str:
    """The cell, or "" if it says that the value is missing."""
    return "" if cell.lower() in _MISSING else cell


def take_own(manifest: Manifest, cells: Mapping[str, Mapping[str, str]]) -> None:
    """Take in the table's or the key's cells, by id and column. One that has changed wins over `--columns`."""
    added = {name.lower(): own for name, own in manifest.added.items()}
    for member in (member for member in manifest.members if member.id in cells):
        for name, cell in cells[member.id].items():
            if cell and cell != member.columns.get(name):
                added.get(name.lower(), {}).pop(member.id, None)
        member.columns = dict(cells[member.id])


def add_columns(manifest: Manifest, path: Path) -> None:
    """Take in a `--columns` file. Where it has no row or an empty cell, an earlier value stays."""
    table = read_table(path, lambda keys: "id" in keys, "the column id")
    check_rows(table, path)
    ids = manifest.ids()
    names = {line: typed_cell(row["id"]) for line, row in table.rows.items()}
    strangers = [name for name in names.values() if folded(name) not in ids]
    unpadded = {name.lstrip("0") for name in ids}
    if strangers:
        slip = next((name for name in strangers if folded(name).lstrip("0") in unpadded), None)
        first = slip or strangers[0]
        problem = f"{len(strangers):,} of the ids in {path} are no subject's, such as {first!r}{hint(first, ids)}"
        if slip or len(strangers) == len(names):
            raise InputError(f"{problem} They look like {manifest.members[0].id!r}")
        _log.warning("note: %s", problem)
    spelt = {name.lower(): name for name in manifest.added}
    rows = {ids[folded(name)]: table.rows[line] for line, name in names.items() if folded(name) in ids}
    for key, name in table.header.items():
        if key != "id":
            cells = {subject: typed_cell(row[key]) for subject, row in rows.items() if row[key]}
            manifest.added.setdefault(spelt.get(key, name), {}).update(cells)


def drop_identifying(manifest: Manifest) -> None:
    """Forget the columns that may say who a subject is, before anything is written."""
    dropped = {}
    sources = [manifest.columns(), attrs.evolve(manifest, added={}).columns()]  # a cell may lie under a later one
    sources.append({name: list(cells.values()) for name, cells in manifest.added.items()})  # or be a former member's
    for name, cells in (column for source in sources for column in source.items()):
        if name.lower() not in manifest.kept_columns and (kind := identifying(name, list(filter(filled, cells)))):
            dropped[name.lower()] = f"{name!r} ({kind})"
    if not dropped:
        return
    _log.warning(
        "note: these columns may say who a subject is, so no output has them: %s. If one does not, give it again "
        "with --keep-column NAME",
        ", ".join(dropped.values()),
    )
    stores: list[dict[str, Any]] = [manifest.added, manifest.facts, *(member.columns for member in manifest.members)]
    for columns in stores:
        for name in [name for name in columns if name.lower() in dropped]:
            del columns[name]


def numbers_in(cells: Sequence[str], column: str, ids: Sequence[str]) -> Array:
    """NaN where a cell holds none. One that may have decimals or thousands is refused."""
    narrow = [cell.translate(_FULL_WIDTH) for cell in cells]
    return parse_numbers(narrow, lambda at: f"the {column} of {ids[at]}", plausible=_LARGEST_READING)


def readings(manifest: Manifest, column: str) -> Array:
    """(members,) numbers, and NaN where the cell is empty."""
    members, cells = manifest.members, list(map(filled, manifest.columns()[column]))
    values = numbers_in(cells, column, [member.id for member in members])
    for member, cell, value in zip(members, cells, values, strict=True):
        if cell and not np.isfinite(value):
            raise InputError(f"the {column} of {member.id} is {cell!r}; give a plain number, or leave the cell empty")
    return values
