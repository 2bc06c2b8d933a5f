"""From DICOM to a NIfTI file that reads back as the same series."""

import json
import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from regcore import InputError, Series, facts_for_json, staged_file, write_nifti
from regcore_standard.formats.gradients import write_gradients
from regcore_standard.formats.paths import NIFTI_ENDINGS, beside, ends_with

from .reader import DicomReader

_SIDECARS = (".json", ".bval", ".bvec", ".bvals", ".bvecs", ".BVAL", ".BVEC")


def convert(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    reader: DicomReader | None = None,
    *,
    overwrite: bool = False,
) -> Series:
    """Write a DICOM scan as NIfTI, and return it.

    Diffusion also gets NAME.bval and NAME.bvec, STEAM corrections included. NAME.json holds the
    reader's notes, its further facts, and the exact frame times, as BIDS' `VolumeTiming`.

    Args:
        path: A folder of DICOM files, or one file.
        out: NAME.nii.gz or NAME.nii.
        reader: Its options pick the scan.
        overwrite: Replace `out` and the files beside it.
    """
    out = Path(out).expanduser()
    if not ends_with(out, NIFTI_ENDINGS):
        raise InputError(f"{out} must end in .nii.gz or .nii")
    for twin in (beside(out, ending) for ending in NIFTI_ENDINGS if not ends_with(out, ending)):
        if twin.exists():
            raise InputError(f"{twin} exists, and would share its .json, .bval and .bvec; choose another name")
    # A table left from another scan would be read with this one, so those count too.
    existing = list(filter(os.path.lexists, [out, *(beside(out, ending) for ending in _SIDECARS)]))
    for taken in existing:
        if taken.is_dir():
            raise InputError(f"{taken} is a folder; choose another name")
        if not overwrite:
            raise InputError(f"{taken} exists; choose another name, or add --overwrite to replace it")
    series = (reader or DicomReader()).read(Path(path).expanduser())
    voxels = np.moveaxis(series.stack(), 0, -1) if len(series) > 1 else series.frames[0]
    # All is written first. Then the old image goes first and the new one comes last, so that wherever
    # this is interrupted, no image lies beside another scan's tables.
    with ExitStack() as staged:
        write_nifti(staged.enter_context(staged_file(out)), voxels, series.grid, series.times_s)
        for ending, content in _sidecars(series).items():
            staged.enter_context(staged_file(beside(out, ending))).write_bytes(content)
        for taken in existing:
            taken.unlink(missing_ok=True)
    return series


def _sidecars(series: Series) -> dict[str, bytes]:
    """By ending."""
    known: dict[str, object] = {} if series.times_s is None else {"VolumeTiming": series.times_s.tolist()}
    if further := sorted(series.facts.keys() - {"bvalue", "direction"}):
        known["RegcoreFacts"] = facts_for_json(series, further)
    text = json.dumps({**known, "RegcoreNotes": series.notes}, indent=2, ensure_ascii=False) + "\n"
    with TemporaryDirectory() as scratch:
        if "bvalue" in series.facts:
            write_gradients(Path(scratch, "scan.nii"), series.grid, series.facts["bvalue"], series.facts["direction"])
        return {".json": text.encode(), **{table.suffix: table.read_bytes() for table in Path(scratch).iterdir()}}
