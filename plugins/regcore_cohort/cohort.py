"""The cohort file: one subject a row."""

import logging
import os
import re
import unicodedata
from collections.abc import Collection, Mapping
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from typing import Any

import attrs

from regcore import InputError, parse_settings, registry
from regcore_cohort.manifest import RESERVED, folded
from regcore_standard.formats.spreadsheets import TextTable, read_table

MAX_SUBJECTS = 100_000
FILE_OPTIONS = ("labels", "segments")
"""Keywords of `run` that take a path."""
_WHOLE_OPTIONS = ("reference", "seed", "threads")
_OPTIONS = ("id", "input", *FILE_OPTIONS, *_WHOLE_OPTIONS, "device", "set")
_SPEC_KEY = re.compile(r"(readers|labels|segmenter|preprocess|stages|analyses)\.\S+")
_FURTHER_INPUT = re.compile(r"input_?(\d+)")
_SYNONYMS = {
    "reference": r"ref(erence)?_?(frame|phase|index)(_?(number|no|index))?",
    "labels": r"(labels?|masks?|segmentations?)_?(file|path)(name)?",
    "segments": r"segments?_?(file|path|map)(name)?",
    "series": r"series_?(number|no|key)",
}
_AMBIGUOUS = {
    "reference": r"ref|frame|(ed|end_?diastol(e|ic))_?(frame|phase)",
    "labels": r"label|masks?|segs?|segmentations?|contours?|rois?",
    "set": r"settings?|overrides?",
}
_TYPO_LIKENESS = 0.8  # of difflib's ratio: one slip in five letters
_LONGEST_ID_BYTES = 200
_MOST_PROBLEMS = 20
_log = logging.getLogger(__name__)
Cells = tuple[dict[str, str], dict[str, str]]
"""A row's filled cells by the option that they give, and its other cells by column."""


@attrs.frozen(kw_only=True)
class Subject:
    id: str
    inputs: tuple[Path, ...]
    folder: Path
    """What its paths are relative to."""
    cells: Mapping[str, str]
    """Options of `run`, as typed: a fault in one costs only this row."""
    others: Mapping[str, str]
    facts: Mapping[str, str] = attrs.field(factory=dict)
    """Further columns, from its folder."""
    failure: str = ""
    """Why it cannot be run, where that is known already."""

    def options(self) -> dict[str, Any]:
        """Keywords of `regcore.run`, with the changes to the spec under `overrides`."""
        overrides: dict[str, Any] = {}
        options: dict[str, Any] = {"overrides": overrides}
        for name, cell in self.cells.items():
            if name in FILE_OPTIONS:
                options[name] = located(cell, self.folder)
            elif name in _WHOLE_OPTIONS:
                if not (match := re.fullmatch(r"(\d{1,10})([.,]0{1,2})?", cell)):
                    raise InputError(f"its {name} must be a whole number from 0, not {cell!r}")
                options[name] = int(match[1])
            elif name in (shortcuts := _shortcuts()):
                overrides[shortcuts[name]] = cell
            elif name == "device":
                options[name] = cell.lower()
            elif name == "set":
                overrides |= parse_settings(re.split(r"[;\s]+(?=[\w-]+(?:\.[\w-]+)*=)", cell))
            else:  # spreadsheets write TRUE for true
                overrides |= parse_settings([f"{name}={cell.lower() if cell in ('TRUE', 'FALSE') else cell}"])
        return options


def read_cohort(path: Path) -> list[Subject]:
    table = read_table(path, lambda keys: {"id", "input"} <= keys, "the columns id and input")
    folder = path.absolute().parent
    subjects = []
    for cells, others in split_rows(table, path):
        name = cells.pop("id")
        further = sorted((key for key in cells if _FURTHER_INPUT.fullmatch(key)), key=lambda key: (len(key), key))
        inputs = tuple(located(cells.pop(key), folder) for key in ("input", *further) if key in cells)
        if name.lower() in ("total", "sum", "mean", "average") and not any(map(os.path.exists, inputs)):
            raise InputError(f"{path} has a row named {name!r}, which is no subject; remove it")
        subjects.append(Subject(id=name, inputs=inputs, folder=folder, cells=cells, others=others))
    return subjects


def check_rows(table: TextTable, path: Path) -> None:
    if not 0 < len(table.rows) <= MAX_SUBJECTS:
        raise InputError(f"{path} lists {len(table.rows):,} subjects; it must list from 1 to {MAX_SUBJECTS:,}")
    for note in table.notes:
        _log.warning("note: %s", note)
    check_ids({f"line {line}": row["id"] for line, row in table.rows.items()}, path)


def split_rows(table: TextTable, path: Path) -> list[Cells]:
    check_rows(table, path)
    options: dict[str, str] = {}
    others = {}
    for key, name in table.header.items():
        if option := _option_of(name, table.header, path):
            if (first := options.setdefault(option, key)) != key:
                raise InputError(f"{path}: the columns {table.header[first]!r} and {name!r} both give the {option}")
        elif key != "folder":  # a key's own column
            others[name] = key
    return [
        ({option: row[key] for option, key in options.items() if row[key]}, {n: row[key] for n, key in others.items()})
        for row in table.rows.values()
    ]


def _option_of(name: str, keys: Collection[str], path: Path) -> str | None:
    """The option that a column gives. One that may or may not give one is refused."""
    plain = "_".join(re.findall(r"[^\W_]+", name.lower()))
    if _SPEC_KEY.fullmatch(name.lower()) and plain not in ("labels_file", "labels_path"):
        return name.lower() if name.isupper() else name
    options = (*_OPTIONS, *_shortcuts())
    if plain in options or _FURTHER_INPUT.fullmatch(plain):
        return plain
    for option, pattern in _SYNONYMS.items():
        if re.fullmatch(pattern, plain):
            return option
    for option in options:
        if option not in keys and (re.fullmatch(_AMBIGUOUS.get(option, option), plain) or _is_typo(plain, option)):
            raise InputError(
                f"{path}: the column {name!r} may mean {option!r}. If it does, name it so; "
                f"if it is a column of your own, give it a longer name, such as 'my_{plain}'"
            )
    return None


@cache
def _shortcuts() -> dict[str, str]:
    """The options that plugins add to `run`, and the key of the spec that each sets."""
    return {entry.name.replace("-", "_"): entry.target for entry in registry().entries("shortcut")}


def _is_typo(word: str, option: str) -> bool:
    alike = len(option) > 4 and word[:1] == option[0] and abs(len(word) - len(option)) <= 1
    return alike and SequenceMatcher(None, word, option).ratio() >= _TYPO_LIKENESS


def check_ids(ids: Mapping[str, str], source: Path) -> None:
    """Refuse ids, given by where they stand, that cannot each name a folder of their own."""
    places: dict[str, str] = {}
    problems = []
    for place, name in ids.items():
        if fault := _id_fault(name):
            problems.append(f"{place}: the id {name!r} {fault}")
        elif (first := places.setdefault(folded(name), place)) != place:
            problems.append(f"{place}: the id {name!r} repeats that of {first}")
    if problems:
        more = [f"and {len(problems) - _MOST_PROBLEMS:,} more"] * (len(problems) > _MOST_PROBLEMS)
        raise InputError("\n  ".join([f"{source} cannot be used:", *problems[:_MOST_PROBLEMS], *more]))


def _id_fault(name: str) -> str | None:
    if not name:
        return "is empty"
    if name.startswith(".") or re.search(r"[/\\\x00-\x1f]|^[A-Za-z]:", name):
        return "is not a plain folder name; it may not start with a dot or hold a slash"
    if name.lower() in (*RESERVED, "summary.json"):
        return "is the name of one of the batch's own files"
    return "is too long for a folder name" if len(os.fsencode(name)) > _LONGEST_ID_BYTES else None


def located(cell: str, folder: Path) -> Path:
    """Accents may be composed in the table and not on the disk, as macOS has them, or the other way round."""
    typed = os.path.expanduser(cell.replace("\\", "/"))  # noqa: PTH111 (pathlib raises on an unknown ~name)
    spellings = [] if typed.isascii() else [typed, *(unicodedata.normalize(form, typed) for form in ("NFC", "NFD"))]
    return next(filter(os.path.exists, (folder / own for own in spellings)), folder / typed)
