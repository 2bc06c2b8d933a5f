"""Numbers, as people and spreadsheets write them."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from regcore import NUMBER, Array, InputError

_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,'’\s])[0-9]{3}(\1[0-9]{3})*((?!\1)[.,][0-9]*)?")
_MARKS = {".": "point", ",": "comma"}


def parse_numbers(
    cells: Sequence[str], place: Callable[[int], str], *, plausible: float = math.inf, decimal_point: bool = False
) -> Array:
    """(N,) values of cells that one program wrote, and NaN for those that hold no number.

    Decimal commas and grouped thousands are understood. `1.200` and `1,200` may be either, unless 1200 is more than
    `plausible`, another cell shows that the mark is a decimal one, or `decimal_point` says that the point is. Such a
    cell is refused, under the name that `place` gives to its index.
    """
    values = [math.nan] * len(cells)
    doubtful: dict[str, int] = {}
    decimal = {"."} if decimal_point else set()
    for index, cell in enumerate(cells):
        text = cell.strip().replace("−", "-")
        grouped, plain = _GROUPED.fullmatch(text), NUMBER.fullmatch(text)
        if grouped and not plain:
            text = text.replace(grouped[1], "")
        elif not plain:
            continue
        values[index] = float(text.replace(",", "."))
        mark = "," if "," in text else "." if "." in text else ""
        if grouped and plain and 1000 * abs(values[index]) <= plausible:
            doubtful.setdefault(mark, index)
        else:
            decimal.add(mark)
    for mark, index in doubtful.items():
        if mark not in decimal:
            cell = cells[index].strip()
            raise InputError(
                f"{place(index)}: the {_MARKS[mark]} in {cell!r} may mark decimals or thousands; "
                f"write {cell.replace(mark, '')} or {cell}0"
            )
    return np.array(values)
