"""What the simulated data sets share. Their cases are written as files, so that they are run like any other."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from regcore import Array, Series, Transform, move_points, write_nifti

_MOST_TRUE_VOXELS = 20_000


def bad_names(names: Iterable[str]) -> list[str]:
    """A problem for each name that cannot be a case's folder."""
    return [
        f"{name!r} is no name; use letters, digits, - and _" for name in names if not re.fullmatch(r"\w[\w-]*", name)
    ]


def write_cine(folder: Path, series: Series, motion: Transform, **truth: Array) -> None:
    """Write a labelled series, and truth.npz with the wall's true displacements and any further arrays."""
    assert series.labels is not None
    write_nifti(folder / "cine.nii.gz", np.moveaxis(series.stack(), 0, -1), series.grid, series.times_s)
    write_nifti(folder / "labels.nii.gz", series.labels.values, series.grid)
    voxels = np.argwhere(np.asarray(series.mask("wall")))
    voxels = voxels[:: math.ceil(len(voxels) / _MOST_TRUE_VOXELS)]
    points = series.grid.to_world(voxels)
    moves = (move_points(motion, points, range(len(series))) - points).astype(np.float32)
    arrays: dict[str, Any] = {"voxels": voxels, "displacement_ras_mm": moves, **truth}
    np.savez(folder / "truth.npz", **arrays)
