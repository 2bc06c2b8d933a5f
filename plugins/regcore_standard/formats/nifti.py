"""NIfTI, with what may lie beside it: FSL gradient tables and BIDS frame times."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regcore import Series, component
from regcore_standard.formats.gradients import with_gradients
from regcore_standard.formats.nifti_file import read_nifti
from regcore_standard.formats.paths import NIFTI_ENDINGS, PAIR_ENDINGS, beside, ends_with
from regcore_standard.formats.text import checked_times, for_each_frame, read_json


@component
class NiftiReader:
    """A .nii or .nii.gz file, or a .hdr and .img pair.

    NAME.bval and NAME.bvec give gradients, NAME.csv corrected b-values, and `VolumeTiming` in NAME.json times.
    """

    def accepts(self, path: Path) -> bool:
        # Some scanners end their DICOM files in .img.
        paired = ends_with(path, (".img", ".img.gz")) and any(
            beside(path, ending).exists() for ending in (*PAIR_ENDINGS, ".HDR")
        )
        return (paired or ends_with(path, NIFTI_ENDINGS + PAIR_ENDINGS)) and path.is_file()

    def read(self, path: Path) -> Series:
        series = read_nifti(path)
        sidecar = beside(path, ".json")
        known = read_json(sidecar) if len(series) > 1 and sidecar.is_file() else None
        if isinstance(known, dict):
            series = _with_sidecar(series, known, sidecar)
        series = with_gradients(series, path)
        trigger_ms = known.get("TriggerDelayTime") if isinstance(known, dict) else None  # as dcm2niix writes it
        if "bvalue" in series.facts and isinstance(trigger_ms, int | float) and 0 < trigger_ms < math.inf:
            facts = {"trigger_time_ms": np.full(len(series), float(trigger_ms)), **series.facts}
            series = attrs.evolve(series, facts=facts)
        return series


def _with_sidecar(series: Series, known: dict[str, Any], sidecar: Path) -> Series:
    """`regcore convert` leaves the times there, further facts of each frame, and its notes."""
    if "VolumeTiming" in known:
        times = checked_times(known["VolumeTiming"], len(series), f"{sidecar}: VolumeTiming")
        series = attrs.evolve(series, times_s=times)
    if isinstance(listed := known.get("RegcoreFacts"), dict):
        facts = {name: for_each_frame(values, len(series), f"{sidecar}: {name}") for name, values in listed.items()}
        series = attrs.evolve(series, facts={**series.facts, **facts})
    notes = known.get("RegcoreNotes")
    return series.with_notes(*map(str, notes)) if isinstance(notes, list) else series
