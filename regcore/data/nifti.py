"""Writing NIfTI, the format of results. It is read by a plugin, as every format is."""

from pathlib import Path

import nibabel
import numpy as np
from isal import igzip

from regcore.data.grid import Array, Grid
from regcore.data.staging import staged_file


def write_nifti(path: Path, voxels: Array, grid: Grid, times_s: Array | None = None) -> None:
    """Write (X, Y, Z) or (X, Y, Z, T) voxels, or (X, Y, Z, 1, 3) vectors. The file is whole or absent."""
    if voxels.dtype.kind in "biu" and voxels.dtype.itemsize == 8:
        voxels = voxels.astype(np.int32)
    voxels = voxels.astype({"b": np.uint8, "f": np.float32}.get(voxels.dtype.kind, voxels.dtype), copy=False)
    image = nibabel.Nifti1Image(voxels, grid.affine)
    image.header.set_intent("vector" if voxels.ndim == 5 else "none")
    image.set_sform(grid.affine, code=1)
    directions = grid.affine[:3, :3] / grid.spacing
    sheared = not np.allclose(directions.T @ directions, np.eye(3), atol=1e-3)
    image.set_qform(grid.affine, code=0 if sheared else 1)  # a qform cannot hold shear
    if times_s is None or len(times_s) < 2:
        image.header.set_xyzt_units("mm")
    else:
        image.header.set_xyzt_units("mm", "msec")
        image.header["pixdim"][4] = 1000 * (times_s[-1] - times_s[0]) / (len(times_s) - 1)
    with staged_file(path) as partial, partial.open("wb") as file:
        if path.suffix.lower() == ".gz":
            with igzip.IGzipFile("", "wb", compresslevel=2, fileobj=file, mtime=0) as stream:
                image.to_stream(stream)
        else:
            image.to_stream(file)
