"""Points in a table, as Slicer or a spreadsheet saves it."""

from __future__ import annotations

import re
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import numpy as np

from regcore import NUMBER, Array, InputError
from regcore_standard.formats.space import MILLIMETRES, SIGNS_TO_RAS
from regcore_standard.formats.spreadsheets import TextTable, read_table

LARGEST = 1e6
PLAUSIBLE_MM = 3000
_COORDINATE = re.compile(rf"([raslpxyz])(?:[\s_/(\[]+({'|'.join(MILLIMETRES)})[)\]]?)?")
_UNIT_COLUMN = re.compile(r"((coordinate|length|position)\W?_?)?(units?|uom)")
_LIKE_FRAME = re.compile(r"(?!from_frame$).*frame.*|phase|time[ _]?point")
_LABEL_COLUMNS = ("label", "labels", "name", "landmark", "point", "id")


class ListedPoint(NamedTuple):
    label: str
    position: Array
    frame: int | None = None


def _coordinate_columns(names: Any) -> dict[str, list[str]]:
    """For each of RAS, LPS and XYZ that a header has in full, its three columns."""
    columns = {match[1].upper(): name for name in names if (match := _COORDINATE.fullmatch(name))}
    return {space: [columns[axis] for axis in space] for space in ("RAS", "LPS", "XYZ") if set(space) <= set(columns)}


def listed_in_table(path: Path) -> tuple[list[ListedPoint | None], tuple[str, ...]]:
    """The points, with None for those that were never placed, and notes."""
    table = read_table(path, lambda names: bool(_coordinate_columns(names)), "the columns label and r,a,s or l,p,s")
    spaces = {space: keys for space, keys in _coordinate_columns(table.header).items() if space != "XYZ"}
    if not spaces:
        raise InputError(
            f"{path} has the columns x,y,z, which do not say whether they are RAS or LPS. Rename them r,a,s "
            "(as Slicer shows points, and nibabel) or l,p,s (as in DICOM and ITK)."
        )
    if len(spaces) > 1:
        raise InputError(f"{path} has both r,a,s and l,p,s columns; keep one set")
    ((space, keys),) = spaces.items()
    if "frame" not in table.header and (like := next(filter(_LIKE_FRAME.fullmatch, table.header), None)):
        raise InputError(
            f"{path} has a column {table.header[like]!r}. If it holds each point's frame, counted from 0, "
            "name it frame; otherwise remove it."
        )
    leading = next(iter(table.header))
    unnamed = "" if leading in (*keys, "frame") or _UNIT_COLUMN.fullmatch(leading) else leading
    label = next((name for name in _LABEL_COLUMNS if name in table.header), unnamed)
    stated = [{match[2]} if (match := _COORDINATE.fullmatch(key)) and match[2] else set() for key in keys]
    listed = {}
    for line, row in table.rows.items():
        if row[keys[0]].strip("()[]").lower() in MILLIMETRES:  # a row of units under the header
            stated = [units | {row[key].strip("()[]").lower()} for units, key in zip(stated, keys, strict=True)]
        elif not row[leading].startswith("#") or any(NUMBER.fullmatch(cell) for cell in row.values()):
            listed[line] = row
    placed = {line: row for line, row in listed.items() if row.get("defined", "").lower() not in ("0", "false")}
    table = attrs.evolve(table, rows=placed)
    values = table.numbers([*keys, *{"frame"} & table.header.keys()], PLAUSIBLE_MM)
    lines = list(placed)
    for index, column in np.argwhere(np.abs(values) > LARGEST)[:1]:
        key = (*keys, "frame")[column]
        raise InputError(f"{path}, line {lines[index]}: {key} is {placed[lines[index]][key]!r}, which is out of range")
    for index in np.flatnonzero(values[:, 3:] % 1)[:1]:
        raise InputError(f"{path}, line {lines[index]}: the frame is {values[index, 3]}; give a whole number from 0")
    positions = iter(values[:, :3] * _millimetres(table, stated) * SIGNS_TO_RAS[space])
    frames = iter(values[:, 3:].astype(int).ravel().tolist())
    points = [
        ListedPoint(row.get(label, ""), next(positions), next(frames, None)) if line in placed else None
        for line, row in listed.items()
    ]
    return points, table.notes


def _millimetres(table: TextTable, stated: list[set[str]]) -> Array:
    """(N, 3) or (1, 3): the size of each coordinate's unit, which its column may have stated, and its row."""
    columns = list(filter(_UNIT_COLUMN.fullmatch, table.header))
    known: dict[tuple[str, ...], list[float]] = {}
    sizes = []
    for line, row in islice(table.rows.items(), None if columns else 1):  # without such a column, all rows are alike
        own = tuple(row[key].lower() for key in columns if row[key])
        if own not in known:
            each = [{MILLIMETRES.get(unit, 0.0) for unit in units.union(own)} or {1.0} for units in stated]
            if any(len(found) > 1 or 0 in found for found in each):
                names = " and ".join(sorted(set(own).union(*stated)))
                raise InputError(f"{table.path}, line {line} has the unit {names[:50]!r}; give one of mm, cm, m or um")
            known[own] = [found.pop() for found in each]
        sizes.append(known[own])
    if () in known and not all(stated) and any(size != [1, 1, 1] for size in known.values()):
        raise InputError(f"{table.path} gives a unit for only some of its coordinates; give it for all")
    return np.reshape(sizes, (-1, 3))
