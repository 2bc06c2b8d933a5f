"""FSL's .bval and .bvec files. Their vectors are in image axes, the first negated if the affine is right-handed."""

from __future__ import annotations

import re
from itertools import compress
from pathlib import Path

import attrs
import numpy as np

from regcore import Array, Grid, InputError, Series, read_text, staged_file
from regcore_standard.formats.numbers import parse_numbers
from regcore_standard.formats.paths import beside
from regcore_standard.formats.spreadsheets import read_table

_UNIT_LENGTH_TOLERANCE = 0.02
_HIGHEST_BVALUE = 100_000
_LOWEST_TOP_BVALUE = 4  # a table that stays below this is in ms/µm²
_OTHER_AXES = re.compile(r"(?!\W*x\W+y\W+z)\W*[a-z]\W+[a-z]\W+[a-z]\W*", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[^.,]+,[0-9][^.,]*")
_PLAUSIBLE_BVALUE = 10_000
_SLICES_AGREE = 0.02
_TABLE_COLUMNS = ("b_value", "frame_dim_idx")


def fsl_axes(grid: Grid) -> Array:
    """(3, 3), orthonormal: its columns are the RAS directions of a .bvec file's axes."""
    left, _, right = np.linalg.svd(grid.affine[:3, :3] / grid.spacing)
    axes = left @ right
    return np.asarray(axes * (-1, 1, 1) if np.linalg.det(axes) > 0 else axes)


def read_gradients(image: Path, grid: Grid, frames: int) -> dict[str, Array]:
    """The facts `bvalue` (F,) and `direction` (F, 3), unit RAS or zero; empty if no table lies beside the image."""
    bval, bvec = _find(image, "bval"), _find(image, "bvec")
    if bval is None and bvec is None:
        return {}
    if bval is None or bvec is None:
        missing = beside(image, ".bvec" if bval else ".bval")
        raise InputError(
            f"{bval or bvec} lies beside the image but {missing.name} does not, and diffusion needs both. "
            "Add the missing file under that name, or move the other away."
        )
    bvalues = _bvalues(bval, image, frames)
    return {"bvalue": bvalues, "direction": _unit_vectors(bvec, image, bvalues) @ fsl_axes(grid).T}


def with_gradients(series: Series, image: Path) -> Series:
    """The series with the gradients that lie beside its file, if any do."""
    facts = read_gradients(image, series.grid, len(series))
    table = beside(image, ".csv")
    if facts and table.is_file() and re.search("frame.?dim.?idx", read_text(table), re.IGNORECASE):
        nominal = facts["bvalue"]
        facts |= _corrected_bvalues(table, image, len(series), series.grid)
        series = series.with_notes(
            f"The b-values are the corrected ones in the .csv file beside the image, up to {facts['bvalue'].max():.0f} "
            f"s/mm², and not the nominal ones in the .bval file, up to {nominal.max():.0f}."
        )
    return attrs.evolve(series, facts={**series.facts, **facts})


def write_gradients(image: Path, grid: Grid, bvalues: Array, directions: Array) -> None:
    """Write (F,) b-values and (F, 3) RAS directions beside an image, at full precision."""
    for ending, rows in {".bval": [bvalues], ".bvec": (directions @ fsl_axes(grid)).T}.items():
        with staged_file(beside(image, ending)) as partial:
            np.savetxt(partial, np.asarray(rows) + 0.0, fmt="%.17g")  # adding zero turns -0 into 0


def _find(image: Path, kind: str) -> Path | None:
    candidates = [beside(image, f".{ending}") for ending in (kind, f"{kind}s", kind.upper())]
    if beside(image, "").name == "data":  # FSL's own layout
        candidates.append(image.with_name(f"{kind}s"))
    return next((path for path in candidates if path.is_file()), None)


def _bvalues(path: Path, image: Path, frames: int) -> Array:
    bvalues = np.concatenate([[], *_rows(path, _PLAUSIBLE_BVALUE)])
    if len(bvalues) != frames:
        raise _mismatch(path, f"{len(bvalues)} b-values", image, frames)
    return _checked(bvalues, path)


def _corrected_bvalues(path: Path, image: Path, frames: int, grid: Grid) -> dict[str, Array]:
    """From the table of `cdti_data_export`, which has a row for each slice of each frame.

    `bvalue` (F,) is the slices' mean, and a stack also gets `bvalue_by_slice` (F, Z).
    """
    table = read_table(path, set(_TABLE_COLUMNS).issubset, f"the columns {' and '.join(_TABLE_COLUMNS)}")
    bvalues, owners = table.numbers(_TABLE_COLUMNS, _PLAUSIBLE_BVALUE).T
    if set(owners) != set(range(frames)):
        raise _mismatch(path, f"rows for {len(set(owners))} frames, which must count from 0,", image, frames)
    owners = owners.astype(int)
    means = _checked(np.bincount(owners, bvalues) / np.bincount(owners), path)
    slices = grid.shape[2]
    if slices > 1 and grid.slice_axis == 2 and len(owners) == frames * slices and "slice_dim_idx" in table.header:
        places = table.numbers(["slice_dim_idx"], _PLAUSIBLE_BVALUE)[:, 0]
        if set(zip(owners, places, strict=True)) == set(np.ndindex(frames, slices)):
            by_slice = bvalues[np.lexsort((places, owners))].reshape(frames, slices)
            return {"bvalue": means, "bvalue_by_slice": _checked(by_slice, path)}
    if (apart := np.abs(bvalues - means[owners]) > _SLICES_AGREE * means[owners]).any():
        raise InputError(
            f"{path}: the slices of frame {owners[np.argmax(apart)]} have b-values that differ by over "
            f"{_SLICES_AGREE:.0%} from their mean. Give it a row for each slice of each frame, with `slice_dim_idx`."
        )
    return {"bvalue": means}


def _checked(bvalues: Array, path: Path) -> Array:
    if not (bvalues >= 0).all():
        raise InputError(f"{path} has a b-value that is negative or not a number, for frame {np.argmin(bvalues >= 0)}")
    if bvalues.max() > _HIGHEST_BVALUE or 0 < bvalues.max() < _LOWEST_TOP_BVALUE:
        raise InputError(f"{path}: its highest b-value is {bvalues.max():g}; give b-values in s/mm², such as 600")
    return bvalues


def _unit_vectors(path: Path, image: Path, bvalues: Array) -> Array:
    rows = _rows(path, 1)
    if len({len(row) for row in rows}) != 1 or 3 not in (len(rows), len(rows[0])):
        raise InputError(f"{path} must hold three rows of equal length, or three columns: x, y and z of each frame")
    vectors = np.array(rows).T if len(rows) == 3 else np.array(rows)
    if len(vectors) != len(bvalues):
        raise _mismatch(path, f"{len(vectors)} directions", image, len(bvalues))
    vectors[(bvalues == 0) & np.isnan(vectors).any(axis=1)] = 0
    lengths = np.hypot.reduce(vectors, axis=1)
    if not np.isfinite(lengths).all():
        raise InputError(f"{path}: the direction of frame {np.argmin(np.isfinite(lengths))} is not a number")
    scaled = (bvalues > 0) & (lengths > 0) & (np.abs(lengths - 1) > _UNIT_LENGTH_TOLERANCE)
    if scaled.any():
        frame = np.argmax(scaled)
        raise InputError(
            f"{path}: the direction of frame {frame} has length {lengths[frame]:.3g}, which may or may not scale its "
            "b-value. Give unit vectors, and each frame's true b-value in the .bval file."
        )
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1)[:, None])


def _rows(path: Path, plausible: float) -> list[Array]:
    """The numbers of each line that has any, after a title."""
    lines = {number: line.partition("#")[0].strip() for number, line in enumerate(read_text(path).splitlines(), 1)}
    cells = {number: found for number, line in lines.items() if (found := _cells(line))}
    numbers = [number for number, row in cells.items() for _ in row]
    flat = [cell for row in cells.values() for cell in row]
    values = iter(parse_numbers(flat, lambda index: f"{path}, line {numbers[index]}", plausible=plausible))
    rows: list[Array] = []
    for number, texts in cells.items():
        row = np.fromiter(values, float, len(texts))
        if all(text.lower().lstrip("-") == "nan" for text in compress(texts, np.isnan(row))):
            rows.append(row)
        elif _OTHER_AXES.fullmatch(lines[number]):
            raise InputError(f"{path} is headed {lines[number]!r}, but FSL's vectors are x, y, z in image axes")
        elif rows:
            raise InputError(f"{path}, line {number} holds something other than numbers; remove it")
    return rows


def _cells(line: str) -> list[str]:
    """Commas separate the cells too, unless each could be a decimal one."""
    cells = re.findall(r'"[^"]*"|[^\s;"]+', line)
    if any("," in cell and not _DECIMAL_COMMA.fullmatch(cell) for cell in cells if cell[0] != '"'):
        cells = re.findall(r'"[^"]*"|[^\s;,"]+', line)
    return [bare for cell in cells if (bare := cell.strip('" '))]


def _mismatch(path: Path, found: str, image: Path, frames: int) -> InputError:
    if frames == 1:
        return InputError(
            f"{path} has {found} but {image.name} has one frame. "
            "If its third axis holds the frames, store it with shape X × Y × 1 × frames."
        )
    return InputError(
        f"{path} has {found} but {image.name} has {frames} frames. "
        "Use the table made with this image; if frames were removed, remove their entries too."
    )
