"""Displacement fields as ITK, ANTs and 3D Slicer read them: LPS millimetres at each voxel."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

import attrs
import numpy as np

from regcore import Array, Grid, Result, staged_file, write_nifti
from regcore_standard.formats.mapping import (
    inexact_notes,
    moving_box,
    positions_in_frame,
    positions_in_reference,
)
from regcore_standard.formats.nrrd_file import write_nrrd
from regcore_standard.formats.outputs import ResultSource, check_outputs, frame_files, open_result, steps
from regcore_standard.formats.space import LPS

_RIGHT_ANGLES_WITHIN = 1e-4  # beyond about this, ITK will not take a NIfTI file's axes


@attrs.frozen
class Exported:
    files: list[Path]
    notes: tuple[str, ...] = ()


def field_files(result: Result, folder: Path, *, inverse: bool, nrrd: bool) -> list[Path]:
    grids = result.grids if inverse else [result.grid]
    ending = ".nrrd" if nrrd or not all(map(_suits_nifti, grids)) else ".nii.gz"
    return frame_files(folder.expanduser(), "inverse" if inverse else "field", ending, result)


def export_fields(
    result: ResultSource,
    folder: str | Path,
    *,
    inverse: bool = False,
    nrrd: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Exported:
    """Write each frame's displacements, in LPS mm on the reference grid: they resample the frame onto the reference.

    Args:
        result: A result, or its folder.
        folder: Gets one file for each frame.
        inverse: Write fields that lie on the frame's grid, and resample the reference into the frame.
        nrrd: Write NRRD and not NIfTI, as is always done for one slice or a sheared grid.
        overwrite: Replace files that exist.
        progress: Show a progress bar.
    """
    result = open_result(result)
    files = field_files(result, Path(folder), inverse=inverse, nrrd=nrrd)
    check_outputs(files, result, overwrite)
    inexact = 0
    with ExitStack() as all_or_none, steps(len(files), "fields", progress) as frames:
        for frame, file in zip(frames, files, strict=True):
            grid = result.grids[frame] if inverse else result.grid
            vectors = np.zeros((*grid.shape, 3), np.float32, order="F")  # NIfTI's order
            if frame != result.reference:
                box = moving_box(result.transform, grid)
                region = grid.crop(box)
                if inverse:
                    points, missed = positions_in_reference(result.transform, region, frame)
                    inexact += missed
                else:
                    points = positions_in_frame(result.transform, region, frame)
                vectors[box] = points - region.points(np.float32)
                vectors[box] *= LPS.astype(np.float32)
            _write_field(all_or_none.enter_context(staged_file(file)), vectors, grid)
    return Exported(files, inexact_notes(inexact))


def _suits_nifti(grid: Grid) -> bool:
    """ITK reads a NIfTI field of one slice as 2D, and refuses a sheared one."""
    axes = grid.affine[:3, :3] / grid.spacing
    return grid.ndim == 3 and np.allclose(axes.T @ axes, np.eye(3), atol=_RIGHT_ANGLES_WITHIN)


def _write_field(path: Path, vectors: Array, grid: Grid) -> None:
    if path.suffix == ".nrrd":
        write_nrrd(path, vectors, grid, "vector")
    else:
        write_nifti(path, vectors[:, :, :, None], grid)
