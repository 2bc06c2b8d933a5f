"""NIfTI, with what may lie beside it: FSL gradient tables and BIDS frame times."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, TypeGuard

import attrs
import numpy as np

from regcore import InputError, Series, component
from regcore_standard.formats.gradients import with_gradients
from regcore_standard.formats.nifti_file import read_nifti
from regcore_standard.formats.paths import NIFTI_ENDINGS, PAIR_ENDINGS, beside, ends_with
from regcore_standard.formats.text import checked_times, for_each_frame, read_json, times_of_frames

_BIDS_SECONDS = {"InversionTime": "inversion_time_ms", "EchoTime": "echo_time_ms"}
_LONGEST_TIME = 1e9


@component
class NiftiReader:
    """A .nii or .nii.gz file, or a .hdr and .img pair.

    NAME.bval and NAME.bvec give gradients, NAME.csv corrected b-values, and NAME.json the frames' times.
    """

    def accepts(self, path: Path) -> bool:
        # Some scanners end their DICOM files in .img.
        paired = ends_with(path, (".img", ".img.gz")) and any(
            beside(path, ending).exists() for ending in (*PAIR_ENDINGS, ".HDR")
        )
        return (paired or ends_with(path, NIFTI_ENDINGS + PAIR_ENDINGS)) and path.is_file()

    def read(self, path: Path) -> Series:
        series, sidecar = with_gradients(read_nifti(path), path), beside(path, ".json")
        # A lone frame may be labels, which need nothing from there.
        with suppress(*[InputError] * (len(series) == 1)):
            if sidecar.is_file() and isinstance(known := read_json(sidecar), dict):
                series = _with_sidecar(_with_bids_times(series, known, sidecar), known, sidecar)
        return series


def _with_bids_times(series: Series, known: dict[str, Any], sidecar: Path) -> Series:
    """dcm2niix states one of each, the first frame's, and leaves out a trigger time of 0. Other tools list all."""
    facts, diffusion = {}, "bvalue" in series.facts
    philips = known.get("ConversionSoftware") == "dcm2niix" and known.get("Manufacturer") == "Philips"
    if _is_time(trigger_ms := known.get("TriggerDelayTime")) and (diffusion or len(series) == 1):
        facts["trigger_time_ms"] = np.full(len(series), float(trigger_ms))
    elif philips and len(series) == 1 and not diffusion:
        facts["trigger_time_ms"] = np.zeros(1)
    for key, fact in () if diffusion else _BIDS_SECONDS.items():
        stated = known.get(key)
        if isinstance(stated, list) and len(stated) > 1:
            facts[fact] = (1000 * times_of_frames(stated, len(series), f"{sidecar}: {key}")).round(6)
        elif _is_time(stated) and len(series) == 1:
            facts[fact] = np.array([round(1000.0 * stated, 6)])
        elif _is_time(stated) and key == "InversionTime":
            series = series.with_notes(
                f"The .json file states one inversion time, {1000 * stated:g} ms, for {len(series)} frames. dcm2niix "
                "keeps only the first: for a mapping series' times, give the DICOM folder."
            )
    return attrs.evolve(series, facts={**facts, **series.facts})


def _is_time(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and 0 < value < _LONGEST_TIME


def _with_sidecar(series: Series, known: dict[str, Any], sidecar: Path) -> Series:
    """`regcore convert` leaves the times there, further facts of each frame, and its notes."""
    if "VolumeTiming" in known and len(series) > 1:
        times = checked_times(known["VolumeTiming"], len(series), f"{sidecar}: VolumeTiming")
        series = attrs.evolve(series, times_s=times)
    listed = known.get("RegcoreFacts")
    for name, values in listed.items() if isinstance(listed, dict) else ():
        read = times_of_frames if name.endswith("_time_ms") and "bvalue" not in series.facts else for_each_frame
        series = attrs.evolve(series, facts={**series.facts, name: read(values, len(series), f"{sidecar}: {name}")})
    notes = known.get("RegcoreNotes")
    return series.with_notes(*map(str, notes)) if isinstance(notes, list) and len(series) > 1 else series
