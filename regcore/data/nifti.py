"""NIfTI, the format of results and of nibabel images."""

from __future__ import annotations

import math
import zlib
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError

from regcore.data.grid import Array, Grid
from regcore.data.series import Series, check_size
from regcore.data.staging import staged_file
from regcore.errors import InputError

_MILLIMETRES = {"meter": 1000.0, "micron": 0.001}
_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
_FORMS_AGREE_MM = 0.1
_DAMAGE: tuple[Any, ...] = (OSError, EOFError, ValueError, zlib.error, isal_zlib.error, ImageFileError, HeaderDataError)


def read_nifti(source: Path | Any, name: str | None = None) -> Series:
    """The frames of a NIfTI file, or of a nibabel image, in millimetres and seconds."""
    name = name or (str(source) if isinstance(source, Path) else "the nibabel image")
    try:
        image: Any = _open(source) if isinstance(source, Path) else source
        shape = tuple(image.shape) + (1,) * (4 - len(image.shape))
        if sum(size > 1 for size in shape[3:]) > 1 or image.get_data_dtype().kind not in "iufb":
            raise InputError(f"{name} holds vectors, colours or complex numbers; give one real value a voxel")
        check_size(name, shape[:3], math.prod(shape[3:]))
        grid = Grid(shape[:3], _affine(image, name))
        voxels = _voxels(image, source).reshape(*shape[:3], -1, order="F")
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{name} cannot be read: {error.strerror}") from error
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} is truncated, damaged or not a NIfTI image: {cause}") from error
    return Series.on_grid(np.moveaxis(voxels, -1, 0), grid, times_s=_times(image, voxels.shape[-1]))


def _open(path: Path) -> Any:
    """By the header's length, since `nibabel.load` looks for `a.Nii` under the name `a.nii`."""
    with ImageOpener(str(path)) as stream:
        start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    kind = nibabel.Nifti2Image if nibabel.Nifti2Header.may_contain_header(start) else nibabel.Nifti1Image
    if not kind.header_class.may_contain_header(start):
        raise ImageFileError("it starts with no NIfTI header")
    return kind.from_file_map({"image": nibabel.FileHolder(str(path))}, mmap=False)


def _voxels(image: Any, source: Any) -> Array:
    if not (isinstance(source, Path) and source.name.lower().endswith(".nii.gz")):
        return np.asarray(image.dataobj, dtype=np.float32)
    with igzip.open(source, "rb") as stream:  # several times faster than the standard library's
        voxels = np.asarray(type(image).from_stream(stream).dataobj, dtype=np.float32)
        stream.read(1)  # reaching the end verifies the checksum
    return voxels


def _affine(image: Any, name: str) -> Array:
    header = image.header
    if not isinstance(header, nibabel.Nifti1Header):
        return np.asarray(image.affine)
    sform, has_sform = header.get_sform(coded=True)
    qform, has_qform = header.get_qform(coded=True)
    affine = np.array(sform if has_sform else header.get_best_affine(), dtype=np.float64)
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    pixdim = np.abs(header["pixdim"][1:4])
    if has_sform and np.allclose(spacing, 1) and not np.allclose(pixdim, 1) and pixdim.all():
        # A placeholder sform, as in ACDC, has directions only.
        affine[:3, :3] *= pixdim
    to_mm = _MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)
    if has_sform and has_qform:
        corners = np.c_[np.argwhere(np.ones((2, 2, 2))) * (*image.shape, 1, 1)[:3], np.ones(8)]
        apart = to_mm * np.linalg.norm(corners @ (affine - qform).T, axis=1).max()
        # A float32 quaternion near a half turn is good to only about a thousandth of a radian.
        if apart > _FORMS_AGREE_MM + 2e-3 * to_mm * np.linalg.norm(corners[-1, :3] * pixdim):
            raise InputError(
                f"{name}: its qform and sform disagree by up to {apart:.1f} mm, so its position is ambiguous. "
                "Copy the right one over the other, or set the wrong one's code to 0."
            )
    affine[:3] *= to_mm
    return affine


def _times(image: Any, frames: int) -> Array | None:
    if frames < 2 or not isinstance(image.header, nibabel.Nifti1Header):
        return None
    step, unit = float(image.header["pixdim"][4]), image.header.get_xyzt_units()[1]
    if unit not in _SECONDS or not 0 < step < math.inf or step == 1:  # 1 is what writers put for "unknown"
        return None
    return np.arange(frames) * step * _SECONDS[unit]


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
            with igzip.IGzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as stream:
                image.to_stream(stream)
        else:
            image.to_stream(file)
