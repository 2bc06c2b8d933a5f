"""NIfTI, with what may lie beside it: FSL gradient tables and BIDS frame times."""

from __future__ import annotations

from pathlib import Path

import attrs

from regcore import Array, Series, component, read_nifti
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
        times = _listed_times(beside(path, ".json"), len(series))
        return attrs.evolve(
            series,
            facts=read_gradients(path, series.grid, len(series)),
            times_s=series.times_s if times is None else times,
        )


def _listed_times(sidecar: Path, frames: int) -> Array | None:
    known = read_json(sidecar) if frames > 1 and sidecar.is_file() else None
    if not isinstance(known, dict) or "VolumeTiming" not in known:
        return None
    return checked_times(known["VolumeTiming"], frames, f"{sidecar}: VolumeTiming")
