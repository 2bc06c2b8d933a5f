"""From DICOM to a NIfTI file that reads back as the same series."""

import json
import os
from pathlib import Path

import numpy as np

from regcore import InputError, Series, staged_file, write_nifti
from regcore_standard.formats.gradients import write_gradients
from regcore_standard.formats.paths import NIFTI_ENDINGS, beside, ends_with

from .reader import DicomReader


def convert(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    reader: DicomReader | None = None,
    *,
    overwrite: bool = False,
) -> Series:
    """Write the scan that `reader` picks as NIfTI, and return it.

    Diffusion also gets NAME.bval and NAME.bvec, STEAM corrections included. NAME.json holds the
    reader's notes and the exact frame times, as BIDS' `VolumeTiming`.
    """
    out = Path(out).expanduser()
    if not ends_with(out, NIFTI_ENDINGS):
        raise InputError(f"{out} must end in .nii.gz or .nii")
    sidecar, *tables = (beside(out, ending) for ending in (".json", ".bval", ".bvec"))
    # A table left from another scan would be read with this one, so those count too.
    for taken in filter(os.path.lexists, [out, sidecar, *tables]):
        if taken.is_dir():
            raise InputError(f"{taken} is a folder; choose another name")
        if not overwrite:
            raise InputError(f"{taken} exists; choose another name, or add --overwrite to replace it")
    series = (reader or DicomReader()).read(Path(path).expanduser())
    voxels = np.moveaxis(series.stack(), 0, -1) if len(series) > 1 else series.frames[0]
    write_nifti(out, voxels, series.grid, series.times_s)
    if series.facts:
        write_gradients(out, series.grid, series.facts["bvalue"], series.facts["direction"])
    else:
        for table in tables:
            table.unlink(missing_ok=True)
    times = {} if series.times_s is None else {"VolumeTiming": series.times_s.tolist()}
    with staged_file(sidecar) as partial:
        text = json.dumps({**times, "RegcoreNotes": series.notes}, indent=2, ensure_ascii=False)
        partial.write_text(text + "\n", "utf-8")
    return series
