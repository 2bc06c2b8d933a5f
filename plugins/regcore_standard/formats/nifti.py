"""NIfTI, with what may lie beside it: FSL gradient tables and BIDS frame times."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import attrs

from regcore import Series, component, read_nifti
from regcore_standard.formats.gradients import read_gradients
from regcore_standard.formats.paths import NIFTI_ENDINGS, beside, ends_with
from regcore_standard.formats.text import checked_times, read_json


@component
class NiftiReader:
    """A .nii or .nii.gz file. NAME.bval and NAME.bvec give gradients, and `VolumeTiming` in NAME.json gives times."""

    def accepts(self, path: Path) -> bool:
        return ends_with(path, NIFTI_ENDINGS) and path.is_file()

    def read(self, path: Path) -> Series:
        series = read_nifti(path)
        sidecar = beside(path, ".json")
        known = read_json(sidecar) if len(series) > 1 and sidecar.is_file() else None
        if isinstance(known, dict):
            series = _with_sidecar(series, known, sidecar)
        return attrs.evolve(series, facts=read_gradients(path, series.grid, len(series)))


def _with_sidecar(series: Series, known: dict[str, Any], sidecar: Path) -> Series:
    """`regcore convert` leaves the times there, and its notes on what it chose and corrected."""
    if "VolumeTiming" in known:
        times = checked_times(known["VolumeTiming"], len(series), f"{sidecar}: VolumeTiming")
        series = attrs.evolve(series, times_s=times)
    notes = known.get("RegcoreNotes")
    return series.with_notes(*map(str, notes)) if isinstance(notes, list) else series
