"""Read one file's header, and tell without reading its pixels whether they are all there."""

import os
import struct
from pathlib import Path
from typing import BinaryIO, cast

import attrs
from pydicom import Dataset, uid
from pydicom.filereader import data_element_generator, read_partial

from .frames import UnplacedError, read_planes
from .header import Header
from .plane import File, Plane
from .search import begins_as_dicom

_PAST_CLASSIC_TAGS = 0x20051100
_PIXEL_TAGS = {0x7FE00008, 0x7FE00009, 0x7FE00010}
_UNDEFINED_LENGTH = 0xFFFFFFFF
_CUT_IN_HEADER = "is truncated before its pixels"
_PLACED_BUT_NO_SCANS = {uid.MRSpectroscopyStorage, uid.SegmentationStorage}
_SCANS = {
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
}


def read_file(path: Path) -> tuple[File, list[Plane]] | None:
    """Return a file and its planes, or None for anything but a grey image placed in a patient.

    A scan that cannot be used comes back with its `damage` described.
    """
    try:
        with path.open("rb") as stream:
            if not begins_as_dicom(stream.read(132)):
                return None
            stream.seek(0)
            dataset, header, damage = _read_header(stream)
        file = _describe(path, dataset, header, damage)
        kind = header.text("SOPClassUID") or Header(dataset.file_meta).text("MediaStorageSOPClassUID")
        if header.integer("SamplesPerPixel") > 1 or kind in _PLACED_BUT_NO_SCANS:
            return None
        try:
            planes = read_planes(dataset, header, file)
        except UnplacedError as error:
            # A file may be cut off in the middle of the UID that says what it is.
            cut_off = damage and any(scan.startswith(kind) for scan in _SCANS)
            if cut_off or (kind in _SCANS and "DERIVED" not in header.text("ImageType")):
                return attrs.evolve(file, damage=damage or str(error)), []
            return None
        return file, [] if damage == _CUT_IN_HEADER else planes  # Half a number would misplace it.
    except OSError as error:
        reason = error.strerror.lower() if error.strerror else ""
        return _unreadable(path, f"cannot be opened ({reason})" if reason else "")
    except Exception:  # pydicom raises whatever the bytes lead it to.
        return _unreadable(path)


def _unreadable(path: Path, damage: str = "") -> tuple[File, list[Plane]]:
    damage = damage or "is truncated or corrupt in its header"
    return _describe(path, Dataset(), Header(Dataset()), damage), []


def _read_header(stream: BinaryIO) -> tuple[Dataset, Header, str]:
    """The elements before the pixels, and what is wrong with the pixels' extent, if anything."""
    # Philips ends its classic headers with sequences that take as long to parse as all the rest.
    dataset = read_partial(stream, lambda tag, vr, length: int(tag) >= _PAST_CLASSIC_TAGS, force=True)
    stream = cast(BinaryIO, dataset.buffer or stream)  # A deflated file has been inflated into the buffer.
    header, resume = Header(dataset), stream.tell()
    implicit, little = map(bool, dataset.original_encoding)
    bits = header.integer("Rows") * header.integer("Columns") * header.integer("BitsAllocated")
    needed = bits * (header.integer("NumberOfFrames") or 1) // 8
    size, opening = stream.seek(0, os.SEEK_END), 8 if implicit else 12
    if not header.text("NumberOfFrames") and 0 < needed <= size - resume - opening:
        stream.seek(size - needed - opening)
        if stream.read(4) == b"\xe0\x7f\x10\0" and stream.read(opening - 4)[-4:] == struct.pack("<I", needed):
            return dataset, header, ""
    lengths: list[int] = []

    def at_pixels(tag: int, vr: str | None, length: int) -> bool:
        if int(tag) in _PIXEL_TAGS:
            lengths.append(length)
        return bool(lengths)

    stream.seek(resume)
    for element in data_element_generator(stream, implicit, little, at_pixels):
        dataset[element.tag] = element
    if not lengths:
        return dataset, header, _CUT_IN_HEADER
    start = stream.tell() + opening
    if lengths[0] == _UNDEFINED_LENGTH:
        return dataset, header, "" if _fragments_end(stream, start) else "is truncated in its compressed pixels"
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
        instance=header.integer("InstanceNumber"),
        description=free_text("SeriesDescription"),
        damage=damage,
    )
