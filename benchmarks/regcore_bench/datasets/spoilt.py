"""Sound cases with a user's or a scanner's fault put in, which a pipeline's checks should flag."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.ndimage import shift

from regcore import InputError, component, option, write_nifti
from regcore_bench.datasets.folders import Folders, made_once, write_frame_numbers
from regcore_bench.fingerprints import digest
from regcore_bench.protocols import Case

_SHIFT_MM = 5.0


@component
class Spoilt:
    """Labelled cine stacks under --data, each with the same fault. They keep no truth."""

    pattern: str = option(help='Such as "acdc/validation/*".')
    fault: Literal["rows-reversed", "slices-reversed", "slice-off", "shifted", "frozen-slice"] = option(
        help="Labels flipped within or across the slices, a slice off, or shifted 5 mm; or a slice that never moves."
    )

    def problems(self) -> list[str]:
        return Folders(pattern=self.pattern).problems()

    def cases(self, data: Path | None, workspace: Path) -> list[Case]:
        sound = Folders(pattern=self.pattern).cases(data, workspace)
        return [made_once(workspace / digest(case) / case.name, partial(self._write, case)) for case in sound]

    def _write(self, case: Case, folder: Path) -> None:
        series, grid = case.series, case.series.grid
        if series.labels is None or grid.ndim < 3:
            raise InputError(f"case {case.name!r} cannot be spoilt: that takes a stack of slices with labels.nii.gz")
        frames, labels, across = np.moveaxis(series.stack(), 0, -1), series.labels.values, grid.slice_axis
        within = (across + 2) % 3
        if self.fault == "frozen-slice":
            middle = grid.slice_box(int(np.median(np.argwhere(labels)[:, across])))
            frames[middle] = frames[middle][..., [case.reference]]
        elif self.fault in ("rows-reversed", "slices-reversed"):
            labels = np.flip(labels, within if self.fault == "rows-reversed" else across)
        else:
            axis, voxels = (across, 1) if self.fault == "slice-off" else (within, _SHIFT_MM / grid.spacing[within])
            labels = shift(labels, np.eye(3)[axis] * round(voxels), order=0)
        write_nifti(folder / "cine.nii.gz", frames, grid, series.times_s)
        write_nifti(folder / "labels.nii.gz", labels, grid)
        write_frame_numbers(folder, case.reference, case.scored_frame)
