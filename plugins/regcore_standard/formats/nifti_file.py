"""Reading NIfTI, its forerunner Analyze, and nibabel images."""

import logging
import math
import re
import zlib
from pathlib import Path
from typing import Any

import attrs
import nibabel
import numpy as np
from isal import igzip, isal_zlib
from nibabel.spatialimages import HeaderDataError
from nibabel.volumeutils import apply_read_scaling

from regcore import Array, Grid, InputError, Series, check_size

# The codes of nifti1.h: the low three bits of `xyzt_units`, its next three, and `intent_code`.
_MILLIMETRES = {1: 1000.0, 3: 0.001}
_SECONDS = {8: 1.0, 16: 1e-3, 24: 1e-6}
_NOT_SCALAR = {1004, 1005, 1006, 1008, 1009, 1010, 2003, 2004, 2006}
_VECTOR = 1007
_FORMS_AGREE_MM = 0.1
_GREATEST_GZIP_RATIO = 1032  # zlib's technical notes
_PAIR = re.compile(r"\.(hdr|img)(\.gz)?$", re.IGNORECASE)
_QUIET = logging.Logger("nibabel", logging.CRITICAL)  # it would print each field that it mends or refuses
_DAMAGE: tuple[Any, ...] = (OSError, EOFError, ValueError, OverflowError, zlib.error, isal_zlib.error, HeaderDataError)


def read_nifti(source: Path | Any, name: str | None = None) -> Series:
    """The frames of a NIfTI file, a .hdr and .img pair, or a nibabel image, in millimetres and seconds.

    Where the header gives no orientation, the series has a note and the fact `orientation_unknown`.
    """
    name = name or (str(source) if isinstance(source, Path) else "the nibabel image")
    try:
        with np.errstate(all="ignore"):  # what is not finite is refused by name
            header = _read_header(source) if isinstance(source, Path) else source.header
            shape = (*(header.get_data_shape() if isinstance(source, Path) else source.shape), 1, 1)
            frames = _frame_count(header, shape, name)
            grid = Grid(shape[:3], _affine(source, header, shape, name))
            stored = _read_voxels(source, header) if isinstance(source, Path) else source.dataobj
            voxels = np.asarray(stored, dtype=np.float32).reshape(*grid.shape, frames, order="F")
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{error.filename or name} cannot be read: {error.strerror}") from error
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} is truncated, damaged or not a NIfTI image: {cause}") from error
    series = Series.on_grid(np.moveaxis(voxels, -1, 0), grid)
    if isinstance(header, nibabel.Nifti1Header):
        series = _with_times(series, header)
        if header["sform_code"] or header["qform_code"]:
            return series
    elif not isinstance(header, nibabel.AnalyzeHeader):
        return series
    return attrs.evolve(series, facts={"orientation_unknown": np.ones(frames)}).with_notes(
        "The image's header gives no orientation, so left and right may be swapped, and with them the sign of a twist."
    )


def _member(path: Path, ending: str) -> Path:
    """The file itself or, of a pair, the `hdr` or the `img`."""
    if not (match := _PAIR.search(path.name)) or match[1].lower() == ending:
        return path
    stem = path.name[: match.start()]
    others = [path.with_name(f"{stem}.{each}{zipped}") for each in (ending, ending.upper()) for zipped in ("", ".gz")]
    return next((other for other in others if other.exists()), others[0])


def _open(path: Path) -> Any:
    # isal is several times faster than the standard library.
    return igzip.open(path, "rb") if path.suffix.lower() == ".gz" else path.open("rb")


def _read_header(path: Path) -> Any:
    """Without its extensions. `nibabel.load` would look for `a.Nii` under the name `a.nii`."""
    with _open(_member(path, "hdr")) as stream:
        start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    kinds: list[Any] = [nibabel.Nifti2Header, nibabel.Nifti1Header]
    for kind in kinds + [nibabel.Spm2AnalyzeHeader] * bool(_PAIR.search(path.name)):
        if kind.may_contain_header(start):
            header = kind(start[: kind.sizeof_hdr], check=False)
            header.check_fix(logger=_QUIET)
            return header
    raise ValueError("it starts with no NIfTI header")


def _frame_count(header: Any, shape: tuple[int, ...], name: str) -> int:
    if min(shape) < 1:
        raise ValueError(f"its shape is {shape[:-2]}")
    count = math.prod(shape[3:])
    intent = int(header["intent_code"]) if isinstance(header, nibabel.Nifti1Header) else 0
    # ITK also stores a series of many frames as one vector a voxel.
    vectors = intent in _NOT_SCALAR or (count <= 3 and (intent == _VECTOR or count > (*shape, 1)[3]))
    if (count > 1 and vectors) or count not in (1, *shape[3:]) or header.get_data_dtype().kind not in "iufb":
        raise InputError(f"{name} holds vectors, colours or complex numbers; give one real value a voxel")
    check_size(name, shape[:3], count)
    return count


def _read_voxels(path: Path, header: Any) -> Array:
    """Memory is taken only as voxels arrive, so a header cannot claim more than its file holds."""
    offset = header.get_data_offset() or (0 if _PAIR.search(path.name) else header.single_vox_offset)
    path, dtype = _member(path, "img"), header.get_data_dtype()
    claimed = math.prod(map(int, header.get_data_shape())) * dtype.itemsize
    shortfall = EOFError(f"its header promises {claimed:,} bytes of voxels, and the file holds fewer")
    if offset + claimed > path.stat().st_size * (_GREATEST_GZIP_RATIO if path.suffix.lower() == ".gz" else 1):
        raise shortfall
    stored = np.empty(claimed, np.uint8)
    with _open(path) as stream:
        stream.read(offset)
        if stream.readinto(stored) < claimed:
            raise shortfall
        stream.read(1)  # reaching the end verifies the checksum
    return np.asarray(apply_read_scaling(stored.view(dtype), *header.get_slope_inter()))


def _affine(source: Any, header: Any, shape: tuple[int, ...], name: str) -> Array:
    if not isinstance(header, nibabel.Nifti1Header):
        return np.asarray(header.get_best_affine() if isinstance(source, Path) else source.affine)
    header = header.copy()
    quaternion = {field: float(header[field]) for field in ("quatern_b", "quatern_c", "quatern_d")}
    for field, value in quaternion.items():  # rounding takes a half turn just past length 1
        header[field] = value / max(1, math.hypot(*quaternion.values()))
    sform, has_sform = header.get_sform(coded=True)
    qform, has_qform = header.get_qform(coded=True)
    affine = np.array(sform if has_sform else header.get_best_affine(), dtype=np.float64)
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    pixdim = np.abs(header["pixdim"][1:4])
    if has_sform and np.allclose(spacing, 1) and not np.allclose(pixdim, 1) and pixdim.all():
        # A placeholder sform, as in ACDC, has directions only.
        affine[:3, :3] *= pixdim
    to_mm = _MILLIMETRES.get(int(header["xyzt_units"]) & 0o7, 1.0)
    if has_sform and has_qform:
        corners = np.c_[np.argwhere(np.ones((2, 2, 2))) * shape[:3], np.ones(8)]
        apart = to_mm * np.linalg.norm(corners @ (affine - qform).T, axis=1).max()
        # A float32 quaternion near a half turn is good to only about a thousandth of a radian.
        if apart > _FORMS_AGREE_MM + 2e-3 * to_mm * np.linalg.norm(corners[-1, :3] * pixdim):
            raise InputError(
                f"{name}: its qform and sform disagree by up to {apart:.1f} mm, so its position is ambiguous. "
                "Copy the right one over the other, or set the wrong one's code to 0."
            )
    affine[:3] *= to_mm
    return affine


def _with_times(series: Series, header: Any) -> Series:
    step, unit = float(header["pixdim"][4]), int(header["xyzt_units"]) & 0o70
    if len(series) < 2 or not 0 < step < math.inf or step == 1:  # 1 is what writers put for "unknown"
        return series
    times = np.arange(len(series)) * step
    if unit:
        return attrs.evolve(series, times_s=times * _SECONDS[unit]) if unit in _SECONDS else series
    unitless = f"The header's time from frame to frame, {step:g}, has no unit"
    if step < 1:  # no scan has a frame a millisecond
        return attrs.evolve(series, times_s=times).with_notes(f"{unitless}, and is taken as seconds.")
    return series.with_notes(f"{unitless}, and is not used. --set duration_ms=N says how long the frames last in all.")
