"""NRRD files as voxels on a grid, following teem.sourceforge.net/nrrd/format.html."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from regcore import Array, Grid, InputError, check_size, staged_file
from regcore_standard.formats.space import LPS, MILLIMETRES, SIGNS_TO_RAS, affine_of
from regcore_standard.formats.text import checked_times

NrrdHeader = dict[str, Any]

_SPACES = {"right-anterior-superior": "RAS", "left-anterior-superior": "LAS", "left-posterior-superior": "LPS"}
_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3}
_MOST_SKIPPED_LINES = 100_000
_DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, OverflowError, StopIteration)
_FRAME_KINDS = ("list", "time", "domain", "space", "none", "???", "vector", "stub", "scalar")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns what a faulty file raises into one message."""
    try:
        with np.errstate(all="ignore"):  # what is not finite is refused by name
            yield
    except (nrrd.NRRDError, zlib.error, *_DAMAGE) as error:
        cause = [*str(error).splitlines(), "it ends early"][0][:200]
        raise InputError(f"{path} is truncated, damaged or not an NRRD image: {cause}") from error


def read_header(path: Path) -> NrrdHeader:
    with reading(path):
        return dict(nrrd.read_header(str(path)))


def read_nrrd(path: Path) -> tuple[Array, Grid, NrrdHeader]:
    """(K, X, Y, Z) voxels, where K counts frames or layers, with their grid and the header."""
    header = read_header(path)
    with reading(path):
        sizes = [int(size) for size in header["sizes"]]
        steps, spatial = _spatial_axes(header, path)
        others = [axis for axis in range(len(sizes)) if axis not in spatial]
        _require_scalars(header, others, path)
        count = math.prod(sizes[axis] for axis in others)
        grid = Grid([sizes[axis] for axis in spatial], _affine(header, steps, path))
        check_size(str(path), grid.shape, count)
        if max(header.get(key, 0) for key in ("line skip", "lineskip")) > _MOST_SKIPPED_LINES:
            raise ValueError("its line skip is past any header's end")
        voxels = nrrd.read(str(path))[0]
    return voxels.transpose(*others, *spatial).reshape(count, *grid.shape), grid, header


def frame_times(header: NrrdHeader, frames: int, path: Path) -> Array | None:
    """In seconds, where a sequence lists them in a unit of time, as Slicer's does."""
    for axis, unit in enumerate(header.get("units", ())):
        if unit in _SECONDS and (listed := header.get(f"axis {axis} index values")) is not None:
            return checked_times(listed.split(), frames, f"{path}: axis {axis} index values") * _SECONDS[unit]
    return None


def signs_to_ras(header: NrrdHeader, path: Path) -> Array:
    """ITK leaves the space unnamed in its 2D and 4D files, and means LPS."""
    space = str(header.get("space", "LPS")).lower().removesuffix("-time")
    code = _SPACES.get(space, space.upper().removesuffix("T"))
    if code not in SIGNS_TO_RAS:
        raise InputError(f"{path} is in the space {space!r}, which is not the patient's; save it in LPS or RAS")
    return SIGNS_TO_RAS[code]


def _spatial_axes(header: NrrdHeader, path: Path) -> tuple[Array, list[int]]:
    """The step of each spatial axis, in the file's space and unit, and which axes those are."""
    if "space directions" in header:
        steps = np.array(header["space directions"], dtype=np.float64)[:, :3]
        spatial = [axis for axis, step in enumerate(steps) if np.isfinite(step).all() and step.any()]
        steps = steps[spatial]
    elif "spacings" in header:
        spatial = np.flatnonzero(np.isfinite(header["spacings"]))[:3].tolist()
        steps = np.diag(header["spacings"][spatial])
    else:
        raise InputError(f"{path} gives no voxel size; save it with 'space directions' in its header")
    if len(spatial) not in (2, 3):
        raise InputError(f"{path} has {len(spatial)} spatial axes, and an image needs two or three")
    return steps, spatial


def _affine(header: NrrdHeader, steps: Array, path: Path) -> Array:
    units = {unit.lower() or "mm" for unit in header.get("space units", ["mm"])[:3]}
    if len(units) > 1 or not units <= MILLIMETRES.keys():
        raise InputError(f"{path} has the space units {', '.join(sorted(units))}; save it in mm")
    return affine_of(steps, header.get("space origin", ()), signs_to_ras(header, path) * MILLIMETRES[units.pop()])


def _require_scalars(header: NrrdHeader, others: list[int], path: Path) -> None:
    kinds = header.get("kinds", ["none"] * len(header["sizes"]))
    long = [(kinds[axis].lower(), header["sizes"][axis]) for axis in others if header["sizes"][axis] > 1]
    is_field = long in ([("vector", 2)], [("vector", 3)]) and "DWMRI_b-value" not in header
    if len(long) > 1 or is_field or any(kind not in _FRAME_KINDS for kind, _ in long):
        raise InputError(f"{path} holds vectors, colours or complex numbers; give one real value a voxel")


def write_nrrd(path: Path, voxels: Array, grid: Grid, kind: str = "list", times_s: Array | None = None) -> None:
    """Write (X, Y, Z) or (X, Y, Z, K) voxels in LPS, with the last axis as frames (`list`) or as a `vector`."""
    steps = grid.affine[:3, :3].T * LPS
    header = {"space": "left-posterior-superior", "space origin": grid.affine[:3, 3] * LPS}
    header |= {"space directions": steps, "kinds": ["domain"] * 3}
    if voxels.ndim == 4:
        voxels = np.moveaxis(voxels, -1, 0)
        header |= {"space directions": np.vstack([np.full(3, np.nan), steps]), "kinds": [kind, *["domain"] * 3]}
    if times_s is not None:
        header |= {"labels": ["time", "", "", ""], "units": ["s", "", "", ""], "axis 0 index type": "numeric"}
        header["axis 0 index values"] = " ".join(f"{time:.7g}" for time in times_s)
    with staged_file(path) as partial:
        nrrd.write(str(partial), voxels, header, compression_level=1)
        # pynrrd opens with the date and time, so that no two exports would be the same.
        magic, _, rest = partial.read_bytes().partition(b"\n")
        partial.write_bytes(magic + b"\n" + rest[rest.index(b"\ntype:") + 1 :])
