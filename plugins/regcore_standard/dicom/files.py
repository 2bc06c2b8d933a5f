"""Read one file's header, and tell without reading its pixels whether they are all there."""

import os
import struct
from pathlib import Path
from typing import BinaryIO

import attrs
from pydicom import Dataset, uid
from pydicom.filereader import read_partial

from .frames import UnplacedError, read_planes
from .header import Header
from .plane import File, Plane

_PIXEL_TAGS = {0x7FE00008, 0x7FE00009, 0x7FE00010}
_UNDEFINED_LENGTH = 0xFFFFFFFF
_SCANS = {
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
}


def is_dicom(path: Path) -> bool:
    """Tell from its first bytes whether a file is DICOM, with or without the preamble."""
    try:
        with path.open("rb") as stream:
            return _begins_as_dicom(stream.read(132))
    except OSError:
        return False


def _begins_as_dicom(start: bytes) -> bool:
    # A bare data set opens with one of the first elements of group 0002 or 0008.
    bare = start[:2] in {b"\x02\0", b"\x08\0"} and start[2:4] <= b"\x16\0" and start[3:4] == b"\0"
    return start[128:] == b"DICM" or (bare and b"1.2.840.10008." in start)


def read_file(path: Path) -> tuple[File, list[Plane]] | None:
    """Return a file and its planes, or None for anything but a grey image placed in a patient.

    A scan that cannot be used comes back with its `damage` described.
    """
    try:
        with path.open("rb") as stream:
            if not _begins_as_dicom(stream.read(132)):
                return None
            stream.seek(0)
            dataset, header, damage = _read_header(stream)
        file = _describe(path, dataset, header, damage)
        kind = header.text("SOPClassUID") or Header(dataset.file_meta).text("MediaStorageSOPClassUID")
        if header.integer("SamplesPerPixel") > 1:
            return None
        try:
            planes = read_planes(dataset, header, file)
        except UnplacedError as error:
            expected = kind in _SCANS and (damage or "DERIVED" not in header.text("ImageType"))
            if expected or (damage and not kind):
                return attrs.evolve(file, damage=damage or str(error)), []
            return None
        return file, planes
    except OSError as error:
        reason = error.strerror.lower() if error.strerror else ""
        return _unreadable(path, f"cannot be opened ({reason})" if reason else "")
    except Exception:  # pydicom raises whatever the bytes lead it to.
        return _unreadable(path)


def _unreadable(path: Path, damage: str = "") -> tuple[File, list[Plane]]:
    damage = damage or "is truncated or corrupt in its header"
    return _describe(path, Dataset(), Header(Dataset()), damage), []


def _read_header(stream: BinaryIO) -> tuple[Dataset, Header, str]:
    lengths: list[int] = []

    def at_pixels(tag: int, vr: str | None, length: int) -> bool:
        if int(tag) in _PIXEL_TAGS:
            lengths.append(length)
        return bool(lengths)

    dataset = read_partial(stream, at_pixels, force=True)
    header = Header(dataset)
    if not lengths:
        return dataset, header, "is truncated before its pixels"
    if Header(dataset.file_meta).text("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        return dataset, header, ""  # Inflating it has shown that it is whole.
    start = stream.tell() + (8 if dataset.original_encoding[0] else 12)
    size = os.fstat(stream.fileno()).st_size
    if lengths[0] == _UNDEFINED_LENGTH:
        whole = _fragments_end(stream, start)
        return dataset, header, "" if whole else "is truncated in its compressed pixels"
    needed = header.integer("Rows") * header.integer("Columns") * header.integer("BitsAllocated")
    needed = needed * (header.integer("NumberOfFrames") or 1) // 8
    held = max(min(lengths[0], size - start), 0)
    damage = f"is truncated: it holds {held:,} of {needed:,} bytes of pixels"
    return dataset, header, damage if held < needed else ""


def _fragments_end(stream: BinaryIO, start: int) -> bool:
    """Step over the fragments of compressed pixels; tell whether their closing tag is there."""
    stream.seek(start)
    while len(item := stream.read(8)) == 8:
        group, element, length = struct.unpack("<HHI", item)
        if (group, element) != (0xFFFE, 0xE000):
            return (group, element) == (0xFFFE, 0xE0DD)
        stream.seek(length, os.SEEK_CUR)
    return False


def _describe(path: Path, dataset: Dataset, header: Header, damage: str) -> File:
    def free_text(keyword: str) -> str:
        text = header.text(keyword)
        return text if text.isascii() and text.isprintable() else str(dataset.get(keyword))

    return File(
        path=path,
        patient=(free_text("PatientName"), free_text("PatientID"), header.text("PatientBirthDate")),
        date=header.text("StudyDate"),
        study_uid=header.text("StudyInstanceUID"),
        series_uid=header.text("SeriesInstanceUID"),
        instance_uid=header.text("SOPInstanceUID"),
        series=header.integer("SeriesNumber"),
        description=free_text("SeriesDescription"),
        damage=damage,
    )
