"""Lists of labelled points: CSV as Slicer or a spreadsheet saves it, and Slicer's .fcsv and .mrk.json."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import attrs
import numpy as np

from regcore import Array, InputError, read_text, write_table
from regcore_standard.formats.numbers import parse_numbers
from regcore_standard.formats.paths import ends_with
from regcore_standard.formats.point_table import LARGEST, PLAUSIBLE_MM, ListedPoint, listed_in_table
from regcore_standard.formats.space import MILLIMETRES, SIGNS_TO_RAS
from regcore_standard.formats.text import read_json

_IS_PLACED = {"defined": True, "undefined": False, "preview": False, "missing": False}
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_FCSV_SPACES = {"0": "RAS", "1": "LPS", "RAS": "RAS", "LPS": "LPS"}
_FCSV_STATUS, _FCSV_DEFINED = 14, "2"  # Slicer 5 adds this column without naming it


@attrs.frozen(eq=False)
class Points:
    """N labelled points in the world."""

    labels: tuple[str, ...]
    positions: Array
    """(N, 3) RAS mm."""
    frames: Array | None = None
    """(N,) the frame that each point lies in, where that is stated."""
    from_frames: Array | None = None
    """(N,) the frame that each point was brought back from."""
    notes: tuple[str, ...] = ()


def read_points(path: str | Path) -> Points:
    """The placed points of a CSV, .fcsv or .mrk.json file."""
    path = Path(path).expanduser()
    if ends_with(path, (".xlsx", ".xls", ".ods", ".numbers")):
        raise InputError(f"{path} is a workbook; save the sheet as 'CSV UTF-8'")
    slicer = _from_markups if ends_with(path, ".json") else _from_fcsv if _is_fcsv(path) else None
    listed, notes = (list(slicer(path)), ()) if slicer else listed_in_table(path)
    placed = {number: point for number, point in enumerate(listed, 1) if point is not None}
    if not placed:
        raise InputError(f"{path} holds no points")
    frames = [point.frame for point in placed.values()]
    if unplaced := len(listed) - len(placed):
        notes += (f"{unplaced} of the points were never placed, and are left out.",)
    return Points(
        tuple(point.label or str(number) for number, point in placed.items()),
        np.array([point.position for point in placed.values()]),
        None if None in frames else np.array(frames),
        notes=notes,
    )


def write_points(path: Path, points: Points) -> None:
    """As `label,frame,r,a,s`, and `from_frame` for points that were brought back."""
    r, a, s = points.positions.T
    columns = {"label": points.labels, "frame": points.frames, "r": r, "a": a, "s": s, "from_frame": points.from_frames}
    write_table(path, {name: column for name, column in columns.items() if column is not None})


def _is_fcsv(path: Path) -> bool:
    """Also after a spreadsheet has saved it as .csv."""
    return ends_with(path, ".fcsv") or "# Markups fiducial" in read_text(path)[:64]


def _position(cells: Iterable[str], where: str) -> Array:
    """Of a file that Slicer wrote, and so with decimal points."""
    texts = list(cells)
    position = parse_numbers(texts, lambda _: where, plausible=PLAUSIBLE_MM, decimal_point=True)
    if not (np.abs(position) <= LARGEST).all():
        raise InputError(f"{where}: the position is {', '.join(texts)[:99]!r}; give plain numbers, or remove the point")
    return position


def _from_fcsv(path: Path) -> Iterator[ListedPoint | None]:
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
        cells = [cell.strip() for cell in next(csv.reader([line[: csv.field_size_limit()]], skipinitialspace=True))]
        row = dict(zip(columns, cells, strict=False))
        if len(cells) > _FCSV_STATUS and cells[_FCSV_STATUS] not in ("", _FCSV_DEFINED):
            yield None
            continue
        position = _position((row.get(axis, "") for axis in "xyz"), f"{path}, line {number}")
        yield ListedPoint(row.get("label", ""), SIGNS_TO_RAS[space] * position)


def _from_markups(path: Path) -> Iterator[ListedPoint | None]:
    document = read_json(path)
    try:
        for markup in document["markups"]:
            unit = markup.get("coordinateUnits", "mm")
            scale = MILLIMETRES[(unit if isinstance(unit, str) else unit[0]).lower() or "mm"]
            to_ras = scale * SIGNS_TO_RAS[markup.get("coordinateSystem", "LPS").upper()]
            for point in markup.get("controlPoints", ()):
                if not _IS_PLACED[point.get("positionStatus", "defined").strip().lower()]:
                    yield None
                    continue
                x, y, z = _position(map(str, point["position"]), str(path))
                yield ListedPoint(str(point.get("label") or ""), (x, y, z) * to_ras)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{path} is not Slicer markups with RAS or LPS positions of three numbers ({error!r}); save it from Slicer"
        ) from error
