"""Read one file's header, and tell without reading its pixels whether they are all there."""

from pathlib import Path

from pydicom import uid

from .elements import UNDEFINED_LENGTH, Syntax, read_header
from .frames import UnplacedError, read_planes
from .header import Header
from .plane import File, Plane
from .search import begins_as_dicom

_PLACED_BUT_NO_SCANS = {uid.MRSpectroscopyStorage, uid.SegmentationStorage}
_SCANS = {
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
}
_NO_HEADER = Header({}, Syntax(False, "<"))


def read_file(path: Path) -> tuple[File, list[Plane]] | None:
    """Return a file and its planes, or None for anything but a grey image placed in a patient.

    A scan that cannot be used comes back with its `damage` described.
    """
    try:
        with path.open("rb") as stream:
            if not begins_as_dicom(stream.read(132)):
                return None
            elements, syntax, pixel_bytes = read_header(stream)
        return _image(path, Header(elements, syntax), pixel_bytes)
    except OSError as error:
        return _describe(path, _NO_HEADER, f"cannot be read ({error.strerror})"), []
    except Exception:  # Corrupt bytes can lead anywhere, in zlib and the CSA parser too.
        return _describe(path, _NO_HEADER, "is truncated or corrupt in its header"), []


def _image(path: Path, header: Header, pixel_bytes: int | None) -> tuple[File, list[Plane]] | None:
    kind = header.text("SOPClassUID") or header.text("MediaStorageSOPClassUID")
    if header.integer("SamplesPerPixel") > 1 or kind in _PLACED_BUT_NO_SCANS:
        return None
    if pixel_bytes is None:
        return (_describe(path, header, "is truncated before its pixels"), []) if kind in {"", *_SCANS} else None
    bits = header.integer("Rows") * header.integer("Columns") * header.integer("BitsAllocated")
    needed = bits * (header.integer("NumberOfFrames") or 1) // 8
    short = "in its pixels" if pixel_bytes == 0 else f"to {pixel_bytes:,} of its {needed:,} bytes of pixels"
    file = _describe(path, header, f"is truncated {short}" if pixel_bytes < min(needed, UNDEFINED_LENGTH) else "")
    try:
        return file, read_planes(header, file)
    except UnplacedError as error:
        expected = kind in _SCANS and "DERIVED" not in header.text("ImageType")
        return (_describe(path, header, str(error)), []) if expected else None


def _describe(path: Path, header: Header, damage: str) -> File:
    return File(
        path=path,
        patient=(header.free_text("PatientName"), header.free_text("PatientID"), header.text("PatientBirthDate")),
        date=header.text("StudyDate"),
        study_uid=header.text("StudyInstanceUID"),
        series_uid=header.text("SeriesInstanceUID"),
        series=header.integer("SeriesNumber"),
        instance=header.integer("InstanceNumber"),
        description=header.free_text("SeriesDescription"),
        damage=damage,
    )
