"""Known motion of your own scans."""

from __future__ import annotations

from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np

from regcore import InputError, component, option, write_nifti
from regcore_bench.datasets.folders import Folders, made_once, write_frame_numbers
from regcore_bench.protocols import Case
from regcore_cine.simulator.case import Kind, simulate_cine


@component
class KnownMotion:
    """Simulated beats of real end-diastolic stacks: those of the labelled cases under --data that match a pattern."""

    pattern: str = option(help='Such as "acdc/validation/*".')
    kinds: tuple[Kind, ...] = option(default=get_args(Kind), help="Each scan gives one case of each.")
    frames: int = option(default=20, at_least=8, at_most=200, help="In a beat.")
    seed: int = option(default=0, at_least=0, help="Decides the motion and the noise.")
    labelled: bool = option(default=False, help="Whether pipelines get the labels. Metrics always do.")

    def problems(self) -> list[str]:
        return Folders(pattern=self.pattern).problems()

    def cases(self, data: Path | None, workspace: Path) -> list[Case]:
        scans = Folders(pattern=self.pattern).cases(data, workspace)
        return [
            made_once(
                workspace / f"{kind}-{scan.name}", partial(self._write, scan, kind, number), labelled=self.labelled
            )
            for number, (scan, kind) in enumerate(product(scans, self.kinds))
        ]

    def _write(self, scan: Case, kind: Kind, number: int, folder: Path) -> None:
        try:
            made = simulate_cine(scan.series, kind, self.frames, self.seed * 100_000 + number)
        except InputError as error:
            raise InputError(f"{scan.name}: {error}") from error
        series, truth = made.series, dict[str, Any](made.truth)
        assert series.labels is not None
        write_nifti(folder / "cine.nii.gz", np.moveaxis(series.stack(), 0, -1), series.grid, series.times_s)
        write_nifti(folder / "labels.nii.gz", series.labels.values, series.grid)
        write_frame_numbers(folder, 0, made.end_systole, motion=kind)
        np.savez(folder / "truth.npz", **truth)
