"""Writing CSV that a spreadsheet can safely open."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from regcore.data.grid import Array
from regcore.data.staging import staged_file

Columns = Mapping[str, Sequence[Any] | Array]

NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")
"""A number with a decimal point or comma."""
_ROWS_PER_CHUNK = 2**13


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
