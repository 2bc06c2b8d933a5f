"""Reading CSV, as spreadsheets save it."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path

import attrs
import numpy as np

from regcore import Array, InputError, read_text
from regcore_standard.formats.numbers import parse_numbers

_ROWS_ABOVE_HEADER = 1000
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum):?", re.IGNORECASE)
_END = "\uffff"  # no text holds this character
_Lines = Iterator[tuple[int, list[str]]]


@attrs.frozen
class TextTable:
    path: Path
    header: dict[str, str]
    """Each column's key, which is its name in lower case, and its name as typed."""
    rows: dict[int, dict[str, str]]
    """By line number, each row's cells by key, stripped of spaces."""
    separator: str
    notes: tuple[str, ...] = ()
    """Which rows were left out."""

    def numbers(self, keys: Sequence[str], plausible: float = math.inf) -> Array:
        """(rows, keys) finite values, read as `parse_numbers` does. Any other cell is refused with its line."""
        lines = list(self.rows)
        cells = [row[key] for row in self.rows.values() for key in keys]

        def place(index: int) -> str:
            return f"{self.path}, line {lines[index // len(keys)]}: {self.header[keys[index % len(keys)]]}"

        values = parse_numbers(cells, place, plausible=plausible, decimal_point=self.separator == ",")
        for index in np.flatnonzero(~np.isfinite(values))[:1]:
            found = repr(cells[index][:50]) if cells[index] else "empty"
            raise InputError(f"{place(index)} is {found}; give a plain number, or remove the row")
        return values.reshape(len(lines), len(keys))


def read_table(path: Path, is_header: Callable[[set[str]], bool], expected: str) -> TextTable:
    """The rows below the first line whose lower-case cells pass `is_header`; `expected` names those cells."""
    text = read_text(path)
    widest: list[str] = []
    broken = None
    for separator in ",;\t|":
        lines = _filled_lines(text, separator, path)
        try:
            for _, row in islice(lines, _ROWS_ABOVE_HEADER):
                cells = [cell.strip() for cell in row]
                if is_header({cell.lower() for cell in cells}):
                    break
                widest = max(widest, [cell for cell in cells if cell], key=len)
            else:
                continue
        except InputError as error:  # quotes pair up differently under another separator
            broken = broken or error
            continue
        return _table(cells, lines, separator, path)
    seen = f"; its columns seem to be {', '.join(widest)[:200]!r}" if len(widest) > 1 else ""
    raise broken or InputError(f"{path} has no header row with {expected}{seen}")


def _filled_lines(text: str, separator: str, path: Path) -> _Lines:
    """The cells of each row that has any, with the line on which it starts."""
    reader = csv.reader(io.StringIO(f"{text}\n{_END}", newline=None), delimiter=separator, skipinitialspace=True)
    start = 1
    with suppress(csv.Error):  # a cell is too long
        for row in reader:
            if row == [_END]:
                return
            if row and row[-1].endswith(_END):
                break
            if any(map(str.strip, row)):
                yield start, row
            start = reader.line_num + 1
    raise _open_quote(path, start)


def _open_quote(path: Path, line: int) -> InputError:
    return InputError(f'{path}, line {line} opens a quote (") that is not closed in its cell; close or remove it')


def _table(names: list[str], lines: _Lines, separator: str, path: Path) -> TextTable:
    keys = [name.lower() for name in names]
    for key, count in Counter(keys).items():
        if key and count > 1:
            raise InputError(f"{path} has two columns named {key!r}; rename one")
    rows, notes = {}, []
    for line, row in lines:
        cells = [cell.strip() for cell in row]
        for column, cell in enumerate(row):
            # A later row's quote closes an open one, and the rows between them become one cell.
            if "\n" in cell and cell.count(separator) >= (column or len(keys) - 1):
                raise _open_quote(path, line)
        if any(cells[len(keys) :]):
            raise InputError(
                f"{path}, line {line} has more cells than the header; put quotes round text that holds {separator!r}"
            )
        if _is_total(cells):
            notes.append(f"Line {line} of the table is a total, and is left out.")
        elif [cell.lower() for cell in cells] != keys:  # joined files repeat their header
            rows[line] = {key: cell for key, cell in zip_longest(keys, cells, fillvalue="") if key}
    header = {key: name for key, name in zip(keys, names, strict=True) if key}
    return TextTable(path, header, rows, separator, tuple(notes))


def _is_total(cells: list[str]) -> bool:
    first, *rest = filter(None, cells)
    return bool(_TOTAL.fullmatch(first)) and not any(re.search(r"[^\W\deE]|/", cell) for cell in rest)
