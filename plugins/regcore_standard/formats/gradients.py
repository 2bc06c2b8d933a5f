"""FSL's .bval and .bvec files. Their vectors are in image axes, the first negated if the affine is right-handed."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from regcore import Array, Grid, InputError, read_text, staged_file
from regcore_standard.formats.paths import beside

_UNIT_LENGTH_TOLERANCE = 0.02
_HIGHEST_BVALUE = 100_000
_LOWEST_TOP_BVALUE = 4  # a table that stays below this is in ms/µm²
_OTHER_AXES = re.compile(r"(?!\W*x\W+y\W+z)\W*[a-z]\W+[a-z]\W+[a-z]\W*", re.IGNORECASE)
_GROUPED_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d?,\d{3}(?![\d.,])")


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
    text = read_text(path)
    if grouped := _GROUPED_THOUSANDS.search(text):
        raise InputError(f"{path}: the comma in {grouped[0]!r} may mark decimals or thousands; write it without one")
    bvalues = np.array([value for row in _rows(text, path) for value in row])
    if len(bvalues) != frames:
        raise _mismatch(path, f"{len(bvalues)} b-values", image, frames)
    if not (bvalues >= 0).all():
        raise InputError(f"{path} has a b-value that is negative or not a number, for frame {np.argmin(bvalues >= 0)}")
    if bvalues.max() > _HIGHEST_BVALUE or 0 < bvalues.max() < _LOWEST_TOP_BVALUE:
        raise InputError(f"{path}: its highest b-value is {bvalues.max():g}; give b-values in s/mm², such as 600")
    return bvalues


def _unit_vectors(path: Path, image: Path, bvalues: Array) -> Array:
    rows = _rows(read_text(path), path)
    if len({len(row) for row in rows}) != 1 or 3 not in (len(rows), len(rows[0])):
        raise InputError(f"{path} must hold three rows of equal length, or three columns: x, y and z of each frame")
    vectors = np.array(rows).T if len(rows) == 3 else np.array(rows)
    if len(vectors) != len(bvalues):
        raise _mismatch(path, f"{len(vectors)} directions", image, len(bvalues))
    vectors[(bvalues == 0) & np.isnan(vectors).any(axis=1)] = 0
    lengths = np.linalg.norm(vectors, axis=1)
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


def _rows(text: str, path: Path) -> list[list[float]]:
    rows: list[list[float]] = []
    for number, line in enumerate(text.replace("−", "-").splitlines(), 1):
        line = line.partition("#")[0].strip()
        cells = re.split(r"[\s;]+", line)
        if any("." in cell or cell.count(",") > 1 or cell.endswith(",") for cell in cells):  # no decimal commas
            cells = re.split(r"[\s;,]+", line)
        try:
            row = [float(cell.strip('"').replace(",", ".")) for cell in cells if cell]
        except ValueError as error:
            if _OTHER_AXES.fullmatch(line):
                raise InputError(f"{path} is headed {line!r}, but FSL's vectors are x, y, z in image axes") from error
            if not rows:  # a title
                continue
            raise InputError(f"{path}, line {number} holds something other than numbers; remove it") from error
        if row:
            rows.append(row)
    return rows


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
