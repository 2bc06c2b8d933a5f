"""CSV, as spreadsheets save it and as they can safely open it."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regcore.data.grid import Array
from regcore.data.staging import staged_file
from regcore.data.text import read_text
from regcore.errors import InputError

Columns = Mapping[str, Sequence[Any] | Array]

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


@attrs.frozen
class TextTable:
    header: dict[str, str]
    """Each column's key, which is its name in lower case, and its name as typed."""
    rows: dict[int, dict[str, str]]
    """By line number, each row's cells by key, stripped of spaces."""
    separator: str


def read_table(path: Path, is_header: Callable[[set[str]], bool], expected: str) -> TextTable:
    """The rows below the first line whose lower-case cells pass `is_header`; `expected` names those cells."""
    text = read_text(path)
    for separator in ",;\t|":
        lines = _filled_lines(text, separator, path)
        for _, cells in lines:
            if is_header({cell.lower() for cell in cells}):
                return _table(cells, lines, separator, path)
    raise InputError(f"{path} has no header row with {expected}")


def _filled_lines(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error


def _table(names: list[str], lines: Iterator[tuple[int, list[str]]], separator: str, path: Path) -> TextTable:
    keys = [name.lower() for name in names]
    for key in keys:
        if key and keys.count(key) > 1:
            raise InputError(f"{path} has two columns named {key!r}; rename one")
    rows = {}
    for line, cells in lines:
        if any(cells[len(keys) :]):
            raise InputError(
                f"{path}, line {line} has more cells than the header; put quotes round text that holds {separator!r}"
            )
        if [cell.lower() for cell in cells] != keys:  # joined files repeat their header
            rows[line] = {key: cell for key, cell in zip(keys, cells + [""] * len(keys), strict=False) if key}
    return TextTable({key: name for key, name in zip(keys, names, strict=True) if key}, rows, separator)


def write_table(path: Path, columns: Columns) -> None:
    """Write columns of equal length. Unknown numbers are empty, and text never runs as a formula."""
    with staged_file(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_cell, columns))
        writer.writerows(map(_cell, row) for row in zip(*columns.values(), strict=True))


def _cell(value: Any) -> Any:
    if isinstance(value, float | np.floating):
        return f"{value:.7g}" if math.isfinite(value) else ""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
