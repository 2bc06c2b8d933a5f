"""CSV, as spreadsheets save it and as they can safely open it."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regcore.data.grid import Array
from regcore.data.numbers import NUMBER, parse_numbers
from regcore.data.staging import staged_file
from regcore.data.text import read_text
from regcore.errors import InputError

Columns = Mapping[str, Sequence[Any] | Array]

_ROWS_ABOVE_HEADER = 1000
_ROWS_PER_CHUNK = 2**13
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


def write_table(path: Path, columns: Columns) -> None:
    """Write columns of equal length. Unknown numbers are empty, and text never runs as a formula."""
    with staged_file(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        file.write(",".join(map(_quoted, columns)) + "\n")
        quoted_text = cache(_quoted)
        for start in range(0, max(map(len, columns.values()), default=0), _ROWS_PER_CHUNK):
            parts = [_formatted(column[start : start + _ROWS_PER_CHUNK], quoted_text) for column in columns.values()]
            # One template for all the rows is several times as fast as a csv.writer that is handed each cell.
            template = ",".join(form for form, _ in parts) + "\n"
            cells = tuple(chain.from_iterable(zip(*(own for _, own in parts), strict=True)))
            if len(parts) == 1:  # an empty line is no row
                cells = tuple('""' if cell == "" else cell for cell in cells)
            file.write(template * (len(cells) // len(parts)) % cells)


def _formatted(column: Sequence[Any] | Array, quoted_text: Callable[[str], str]) -> tuple[str, list[Any]]:
    """A % format, and the values for it."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf" and np.isfinite(column).all():
        return "%.7g" if column.dtype.kind == "f" else "%d", column.tolist()
    if set(map(type, column)) == {str} and not re.search(r'[",\r\n=+@-]', "".join(column)):
        return "%s", list(column)
    return "%s", [quoted_text(value) if isinstance(value, str) else _quoted(value) for value in column]


def _quoted(value: Any) -> str:
    text = "" if value is None else str(written_cell(value))
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]', text) else text


def written_cell(value: Any) -> Any:
    """A value as `write_table` writes it, before any quoting."""
    if isinstance(value, float | np.floating):
        return f"{value:.7g}" if math.isfinite(value) else ""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def typed_cell(cell: str) -> str:
    """A cell that `write_table` wrote, without the mark that keeps it from running as a formula."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell
