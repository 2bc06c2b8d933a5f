"""The key of a folder of subjects, which says which id is which folder.

Folders' names often hold a patient's, so subjects are numbered, and the key lies beside the batch's folder, not in it.
"""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

import attrs

from regcore import typed_cell, write_table
from regcore_cohort.cohort import Cells, split_rows
from regcore_cohort.identities import Candidate, listed
from regcore_cohort.manifest import folded
from regcore_standard.formats.spreadsheets import read_table

_NUMBERED = re.compile(r"sub-(\d{1,9})", re.IGNORECASE)
_log = logging.getLogger(__name__)


def key_of(out: Path) -> Path:
    return out.resolve().with_name(f"{out.resolve().name}-key.csv")


def last_number(ids: Iterable[str]) -> int:
    return max((int(match[1]) for name in ids if (match := _NUMBERED.fullmatch(name))), default=0)


def numbered(number: int) -> str:
    return f"sub-{number:04}"


@attrs.frozen(kw_only=True)
class Key:
    path: Path
    header: Mapping[str, str] = attrs.field(factory=lambda: {"id": "id", "folder": "folder"})
    rows: Mapping[str, Mapping[str, str]] = attrs.field(factory=dict)
    """By id, as typed."""
    cells: Mapping[str, Cells] = attrs.field(factory=dict)
    """By id, the options and the user's own columns."""

    @classmethod
    def read(cls, out: Path, ids: Mapping[str, str]) -> Key:
        """`ids` are the manifest's, whose letter case counts."""
        if not (path := key_of(out)).exists():
            return cls(path=path)
        table = read_table(path, lambda keys: {"id", "folder"} <= keys, "the columns id and folder")
        typed = {line: {key: typed_cell(cell) for key, cell in row.items()} for line, row in table.rows.items()}
        for row in typed.values():
            known = ids.get(folded(row["id"]), "")
            row["id"] = known if folded(known) == folded(row["id"]) else row["id"]
        split = split_rows(attrs.evolve(table, rows=typed), path) if typed else []
        cells = {options.pop("id"): (options, others) for options, others in split}
        return cls(path=path, header=table.header, rows=dict(zip(cells, typed.values(), strict=True)), cells=cells)

    def ids_of(self, folders: Sequence[Path]) -> list[str]:
        """What the key says of each folder, or "". A spreadsheet may have turned 002 into 2."""
        found = [""] * len(folders)
        for plain in (str.strip, lambda name: folded(name.strip()).lstrip("0")):
            taken = set(found)
            rows = {
                name: plain(row["folder"]) for name, row in self.rows.items() if row["folder"] and name not in taken
            }
            names = {index: plain(path.name) for index, path in enumerate(folders) if not found[index]}
            in_key, on_disk = Counter(rows.values()), Counter(names.values())
            lone = {folder: name for name, folder in rows.items() if in_key[folder] == on_disk[folder] == 1}
            for index, folder in names.items():
                found[index] = lone.get(folder, "")
        return found

    def give_ids(self, candidates: Sequence[Candidate], used: Collection[str]) -> None:
        """Images keep their id, whatever their folder. Newcomers get numbers that are not among the `used` ids."""
        owners, moved = {candidate.owner for candidate in candidates}, []
        numbers = count(1 + last_number([*used, *self.rows]))
        for candidate in candidates:
            retyped = candidate.id and candidate.id not in used and candidate.owner not in self.rows
            if candidate.owner and not retyped:
                moved += [candidate.owner] * (candidate.id != candidate.owner)
                candidate.id = candidate.owner
            elif not candidate.id or candidate.id in owners:
                candidate.id = numbered(next(numbers))
        if moved:
            _log.warning(
                "note: found by their images in other folders than the key had, and kept as: %s", listed(moved)
            )

    def write(self, folders: Mapping[str, Path]) -> None:
        """With each id's folder of today. The rows of subjects who have gone stay, so that their numbers do."""
        names = {name: path.name.strip() for name, path in folders.items()}
        in_use = set(names.values())
        rows = {
            name: {**row, "folder": "" if row["folder"] in in_use else row["folder"]} for name, row in self.rows.items()
        }
        rows |= {name: {**rows.get(name, {}), "id": name, "folder": folder} for name, folder in names.items()}
        if rows != self.rows:
            new = not self.path.exists()
            write_table(
                self.path, {title: [row.get(key, "") for row in rows.values()] for key, title in self.header.items()}
            )
            if new:
                self.path.chmod(0o600)
