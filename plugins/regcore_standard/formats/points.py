"""Lists of labelled points: CSV as Slicer or a spreadsheet saves it, and Slicer's .fcsv and .mrk.json."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import numpy as np

from regcore import Array, InputError, read_table, read_text, write_table
from regcore_standard.formats.paths import ends_with
from regcore_standard.formats.space import MILLIMETRES, SIGNS_TO_RAS
from regcore_standard.formats.text import read_json

_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_LARGEST = 1e6
_COORDINATE = re.compile(r"([raslpxyz])([\s_]*[(\[]?mm[)\]]?)?")
_LABEL_COLUMNS = ("label", "labels", "name", "landmark", "point", "id")
_IS_PLACED = {"defined": True, "undefined": False, "preview": False, "missing": False}
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_FCSV_SPACES = {"0": "RAS", "1": "LPS", "RAS": "RAS", "LPS": "LPS"}
_FCSV_STATUS, _FCSV_DEFINED = 14, "2"  # Slicer 5 adds this column without naming it


@attrs.frozen(eq=False)
class Points:
    labels: tuple[str, ...]
    positions: Array
    """(N, 3) RAS mm."""
    frames: Array | None = None
    """(N,) the frame that each point lies in, where that is stated."""
    from_frames: Array | None = None
    """(N,) the frame that each point was brought back from."""
    notes: tuple[str, ...] = ()


class _Point(NamedTuple):
    label: str
    position: Array
    frame: int | None = None


def read_points(path: str | Path) -> Points:
    """The placed points of a CSV, .fcsv or .mrk.json file."""
    path = Path(path).expanduser()
    if ends_with(path, (".xlsx", ".xls", ".ods", ".numbers")):
        raise InputError(f"{path} is a workbook; save the sheet as 'CSV UTF-8'")
    reader = _from_markups if ends_with(path, ".json") else _from_fcsv if _is_fcsv(path) else _from_table
    listed = list(reader(path))
    placed = {number: point for number, point in enumerate(listed, 1) if point is not None}
    if not placed:
        raise InputError(f"{path} holds no points")
    frames = [point.frame for point in placed.values()]
    unplaced = len(listed) - len(placed)
    return Points(
        tuple(point.label or str(number) for number, point in placed.items()),
        np.array([point.position for point in placed.values()]),
        None if None in frames else np.array(frames),
        notes=(f"{unplaced} of the points were never placed, and are left out.",) if unplaced else (),
    )


def write_points(path: Path, points: Points) -> None:
    """As `label,frame,r,a,s`, and `from_frame` for points that were brought back."""
    r, a, s = points.positions.T
    columns = {"label": points.labels, "frame": points.frames, "r": r, "a": a, "s": s, "from_frame": points.from_frames}
    write_table(path, {name: column for name, column in columns.items() if column is not None})


def _is_fcsv(path: Path) -> bool:
    """Also after a spreadsheet has saved it as .csv."""
    if ends_with(path, ".fcsv") or not path.is_file():
        return ends_with(path, ".fcsv")
    with path.open("rb") as file:
        return b"# Markups fiducial" in file.read(64)


def _number(cell: str, where: str) -> float:
    text = cell.strip().replace("−", "-")
    if not _NUMBER.fullmatch(text) or abs(value := float(text.replace(",", "."))) > _LARGEST:
        raise InputError(f"{where} is {repr(cell) if text else 'empty'}; give a plain number, or remove the point")
    return value


def _coordinate_columns(names: Any) -> dict[str, list[str]]:
    """For each of RAS, LPS and XYZ that a header has in full, its three columns."""
    columns = {match[1].upper(): name for name in names if (match := _COORDINATE.fullmatch(name))}
    return {space: [columns[axis] for axis in space] for space in ("RAS", "LPS", "XYZ") if set(space) <= set(columns)}


def _from_table(path: Path) -> Iterator[_Point | None]:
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
    leading = next(iter(table.header))
    unnamed = "" if leading in (*keys, "frame") else leading
    label = next((name for name in _LABEL_COLUMNS if name in table.header), unnamed)
    for line, row in table.rows.items():
        first, *rest = row.values()
        if first.startswith("#") and not any(_NUMBER.fullmatch(cell) for cell in rest):
            continue
        if all(row[key].strip("()[]").lower() == "mm" for key in keys):
            continue
        if row.get("defined", "").lower() in ("0", "false"):
            yield None
            continue
        position = [_number(row[key], f"{path}, line {line}: {table.header[key]}") for key in keys]
        frame = _number(row["frame"], f"{path}, line {line}: the frame") if "frame" in row else None
        if frame is not None and not frame.is_integer():
            raise InputError(f"{path}, line {line}: the frame is {row['frame']}; give a whole number, counted from 0")
        yield _Point(row.get(label, ""), SIGNS_TO_RAS[space] * position, None if frame is None else int(frame))


def _from_fcsv(path: Path) -> Iterator[_Point | None]:
    lines = [line.strip() for line in read_text(path).splitlines()]
    settings = (re.fullmatch(r"#\s*(\w+)\s*=(.*)", line) for line in lines)
    header = {match[1].lower(): match[2].strip(" \t,") for match in settings if match}
    space = _FCSV_SPACES.get(header.get("coordinatesystem", "").upper())
    if space is None:
        raise InputError(f"{path} does not say whether it is RAS or LPS; it needs a line '# CoordinateSystem = LPS'")
    columns = [name.strip().lower() for name in header.get("columns", _FCSV_COLUMNS).split(",")]
    for number, line in enumerate(lines, 1):
        if line.startswith("#") or not line.strip(", \t"):
            continue
        cells = [cell.strip() for cell in next(csv.reader([line], skipinitialspace=True))]
        row = dict(zip(columns, cells, strict=False))
        if len(cells) > _FCSV_STATUS and cells[_FCSV_STATUS] not in ("", _FCSV_DEFINED):
            yield None
            continue
        position = [_number(row.get(axis, ""), f"{path}, line {number}: {axis}") for axis in "xyz"]
        yield _Point(row.get("label", ""), SIGNS_TO_RAS[space] * position)


def _from_markups(path: Path) -> Iterator[_Point | None]:
    document = read_json(path)
    try:
        for markup in document["markups"]:
            unit = markup.get("coordinateUnits", "mm")
            scale = MILLIMETRES[unit if isinstance(unit, str) else unit[0]]
            to_ras = scale * SIGNS_TO_RAS[markup.get("coordinateSystem", "LPS").upper()]
            for point in markup.get("controlPoints", ()):
                if not _IS_PLACED[point.get("positionStatus", "defined").strip().lower()]:
                    yield None
                    continue
                x, y, z = (_number(str(value), f"{path}: a coordinate") for value in point["position"])
                yield _Point(str(point.get("label") or ""), (x, y, z) * to_ras)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{path} is not Slicer markups with RAS or LPS positions of three numbers ({error!r}); save it from Slicer"
        ) from error
