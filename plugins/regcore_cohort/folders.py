"""A cohort with no table: a folder that has a folder for each subject.

Folders' names often hold a patient's, so subjects are numbered, and the key lies beside the batch's folder, not in it.
"""

import json
import logging
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import attrs

from regcore import InputError, read_text, registry, typed_cell, write_table
from regcore_cohort.cohort import FILE_OPTIONS, MAX_SUBJECTS, Subject, check_ids, split_rows
from regcore_cohort.manifest import MARKER, Manifest
from regcore_standard.formats.spreadsheets import read_table

_FACTS = "case.json"
_LABELS_NAME = re.compile(r"label|mask|(?<![a-z])(seg(ment\w*)?|gt|roi|aha)(?![a-z])", re.IGNORECASE)
_NUMBERED = re.compile(r"sub-(\d+)")
_log = logging.getLogger(__name__)


@attrs.frozen(kw_only=True)
class FolderContents:
    """One subject's row of the key."""

    id: str
    cells: Mapping[str, str] = attrs.field(factory=dict)
    others: Mapping[str, str] = attrs.field(factory=dict)


def key_of(out: Path) -> Path:
    return out.resolve().with_name(f"{out.resolve().name}-key.csv")


def find_subjects(
    root: Path, out: Path, patterns: Mapping[str, str], folder_ids: bool, wanted: Collection[str]
) -> list[Subject]:
    """`patterns` find `input`, `labels` and so on in each folder. `wanted` are the columns to seek in `case.json`."""
    folders = sorted(path for path in root.iterdir() if _may_be_subject(path, out))
    if not 0 < len(folders) <= MAX_SUBJECTS:
        raise InputError(
            f"{root} has {len(folders):,} folders; give a table, or a folder for each of 1 to {MAX_SUBJECTS:,} subjects"
        )
    if folder_ids:
        check_ids({f"folder {number}": path.name for number, path in enumerate(folders, 1)}, root)
    listed = {path.name: FolderContents(id=path.name) for path in folders} if folder_ids else _keyed(folders, out)
    readers = [registry().load("reader", entry.name)() for entry in registry().entries("reader")]
    subjects = [_subject(path, listed[path.name], patterns, readers, wanted) for path in folders]
    unlabelled = not any("labels" in subject.cells or subject.failure for subject in subjects)
    if unlabelled and any(_LABELS_NAME.search(path.name) for path in folders[0].iterdir()):
        _log.warning("note: the files named like labels are not used as labels unless --labels names them")
    return subjects if folder_ids else sorted(subjects, key=lambda subject: (len(subject.id), subject.id))


def _may_be_subject(path: Path, out: Path) -> bool:
    hidden = path.name.startswith((".", "__MACOSX", "$RECYCLE"))
    return path.is_dir() and not hidden and not (path / MARKER).exists() and not out.is_relative_to(path)


def _keyed(folders: list[Path], out: Path) -> dict[str, FolderContents]:
    """By folder. New folders get the next numbers in the key, so an id never passes to another subject."""
    key, names = key_of(out), [path.name.strip() for path in folders]
    earlier = [member.id for member in Manifest.read(out).members or ()]
    if earlier and not key.exists():
        raise InputError(
            f"{key} is missing, and without it the ids in {out} could pass to other subjects. "
            "Put it back, pass --folder-ids if the batch began with that, or choose another --out"
        )
    if len(set(names)) < len(names):
        raise InputError(f"two folders in {folders[0].parent} differ only by a space at the end; rename one")
    columns: dict[str, list[str]] = {"id": [], "folder": []}
    if key.exists():
        table = read_table(key, lambda keys: {"id", "folder"} <= keys, "the columns id and folder")
        columns = {
            name if column not in columns else column: [typed_cell(row[column]) for row in table.rows.values()]
            for column, name in table.header.items()
        }
    known = set(columns["folder"])
    if len(known) < len(columns["folder"]):
        raise InputError(f"{key} lists a folder twice")
    if new := [name for name in names if name not in known]:
        numbers = [int(match[1]) for name in (*earlier, *columns["id"]) if (match := _NUMBERED.fullmatch(name))]
        ids = [f"sub-{max(numbers, default=0) + step:04}" for step in range(1, len(new) + 1)]
        added = {"id": ids, "folder": new}
        write_table(key, {name: cells + added.get(name, [""] * len(new)) for name, cells in columns.items()})
        key.chmod(0o600)
    table = read_table(key, lambda keys: {"id", "folder"} <= keys, "the columns id and folder")
    listed = {}
    for row, (cells, others) in zip(table.rows.values(), split_rows(table, key), strict=True):
        listed[typed_cell(row["folder"])] = FolderContents(id=cells.pop("id"), cells=cells, others=others)
    return {path.name: listed[path.name.strip()] for path in folders}


def _subject(
    folder: Path, listing: FolderContents, patterns: Mapping[str, str], readers: list[Any], wanted: Collection[str]
) -> Subject:
    cells, others = dict(listing.cells), dict(listing.others)
    inputs: list[Path] = []
    failure = ""
    try:
        facts = _facts(folder)
        if "reference_frame" in facts:
            cells.setdefault("reference", facts["reference_frame"])
        for name in wanted:  # only those asked for, as the others may say who the patient is
            column = next((own for own in others if own.lower() == name.lower()), name)
            if name.lower() in facts and not others.get(column):
                others[column] = facts[name.lower()]
        for option in FILE_OPTIONS:
            if option in patterns and option not in cells:
                if len(matches := sorted(folder.glob(patterns[option]))) != 1:
                    raise InputError(f"{len(matches)} files in its folder match --{option.replace('_', '-')}")
                cells[option] = str(matches[0])
        taken = [folder / cells[option] for option in FILE_OPTIONS if option in cells]
        if pattern := cells.pop("input", patterns.get("input")):
            inputs = sorted(path for path in folder.glob(pattern) if path not in taken)
            if not inputs:
                raise InputError("nothing in its folder matches --input")
        else:
            inputs = [_image_in(folder, readers, taken)]
    except InputError as error:
        failure = str(error)
    except OSError as error:
        failure = f"its folder cannot be read: {error.strerror}"
    return Subject(id=listing.id, inputs=tuple(inputs), folder=folder, cells=cells, others=others, failure=failure)


def _facts(folder: Path) -> dict[str, str]:
    if not (folder / _FACTS).is_file():
        return {}
    try:
        facts = json.loads(read_text(folder / _FACTS))
        return {name.lower(): str(value) for name, value in facts.items() if isinstance(value, str | int | float)}
    except (InputError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"its {_FACTS} is not a JSON table") from error


def _image_in(folder: Path, readers: list[Any], taken: Collection[Path]) -> Path:
    """The folder's one image file, labels aside. With none or several, the readers are given the whole folder."""
    images: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        named_so = path.suffix and not path.name.startswith(".") and not _LABELS_NAME.search(path.name)
        if named_so and path not in taken and path.is_file() and any(reader.accepts(path) for reader in readers):
            images.setdefault(re.sub(r"(\.[a-z]+)+$", "", path.name.lower()), path)  # a header and its voxels are one
            if len(images) > 1:
                return folder
    return next(iter(images.values()), folder)
