"""Named elements of a file, as pydicom parses them. Invalid values, such as anonymisers leave, count as absent."""

import errno
import io
import mmap
import os
import struct
import zlib
from collections.abc import Iterator, MutableSequence, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial, reduce
from pathlib import Path
from typing import Any, BinaryIO, cast

from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset, read_partial, read_preamble
from pydicom.fileutil import read_undefined_length_value
from pydicom.tag import BaseTag, SequenceDelimiterTag, Tag
from pydicom.uid import DeflatedExplicitVRLittleEndian
from pydicom.values import convert_value

from .search import PREAMBLE_BYTES

_PUBLIC = """
    MediaStorageSOPClassUID TransferSyntaxUID SpecificCharacterSet SOPClassUID ImageType FrameType Modality Manufacturer
    PatientName PatientID PatientBirthDate PatientPosition PatientSize PatientWeight
    StudyDate StudyInstanceUID SeriesInstanceUID SeriesNumber FrameOfReferenceUID
    InstanceNumber SeriesDescription ProtocolName SequenceName PulseSequenceName ScanningSequence ReceiveCoilName
    ImageComments FrameComments ComplexImageComponent AcquisitionContrast Tagging EchoNumbers EchoTime EffectiveEchoTime
    Rows Columns NumberOfFrames SamplesPerPixel BitsAllocated BitsStored PixelRepresentation PhotometricInterpretation
    RescaleSlope RescaleIntercept ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness
    SpacingBetweenSlices AcquisitionTime AcquisitionDateTime FrameAcquisitionDateTime AcquisitionNumber
    FrameAcquisitionNumber TemporalPositionIndex TemporalPositionIdentifier DimensionIndexValues TriggerTime
    NominalCardiacTriggerDelayTime ActualCardiacTriggerDelayTime NominalPercentageOfCardiacPhase CardiacNumberOfImages
    NominalInterval RRIntervalTimeNominal DiffusionBValue DiffusionGradientOrientation DiffusionDirectionality
    DiffusionBValueXX DiffusionBValueXY DiffusionBValueXZ DiffusionBValueYY DiffusionBValueYZ DiffusionBValueZZ
    InversionTime InversionTimes InversionRecovery
    InPlanePhaseEncodingDirection SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
    SegmentationType MaximumFractionalValue SegmentSequence SegmentNumber SegmentLabel ReferencedSegmentNumber
    SegmentedPropertyTypeCodeSequence CodeMeaning
"""
_FUNCTIONAL_GROUPS = """
    PixelMeasuresSequence PlanePositionSequence PlaneOrientationSequence FrameContentSequence
    CardiacSynchronizationSequence PixelValueTransformationSequence MRImageFrameTypeSequence MREchoSequence
    MRFOVGeometrySequence MRImagingModifierSequence MRModifierSequence MRReceiveCoilSequence MRDiffusionSequence
    DiffusionGradientDirectionSequence DiffusionBMatrixSequence SegmentIdentificationSequence
    UnassignedSharedConvertedAttributesSequence UnassignedPerFrameConvertedAttributesSequence
""".split()  # noqa: SIM905
_PRIVATE = {  # By creator: the usual tag, and the value representation for files that state none.
    "SIEMENS MR HEADER": {
        "SiemensMosaicCount": (0x0019100A, "US"),
        "SiemensBValue": (0x0019100C, "IS"),
        "SiemensGradient": (0x0019100E, "FD"),
        "SiemensBMatrix": (0x00191027, "FD"),
        "SiemensCoil": (0x0051100F, "LO"),
    },
    "SIEMENS MR SDI 02": {
        "SiemensICEDims": (0x00211106, "LO"),
        "SiemensInversionTime": (0x00211189, "FD"),
        "SiemensFrameSequence": (0x002111FE, "SQ"),
    },
    "SIEMENS CSA HEADER": {"SiemensCSA": (0x00291010, "OB")},
    "GEMS_ACQU_01": {f"GEGradient{axis}": (0x001910BB + axis, "DS") for axis in range(3)},
    "GEMS_PARM_01": {"GEComponent": (0x0043102F, "SS"), "GEBValue": (0x00431039, "IS")},
    "PHILIPS IMAGING DD 001": {
        "PhilipsBValue": (0x20011003, "FL"),
        "PhilipsPhase": (0x20011008, "IS"),
        "PhilipsPhases": (0x20011017, "SL"),
        "PhilipsPrepulseDelay": (0x2001101B, "FL"),
    },
    "PHILIPS MR IMAGING DD 001": {
        "PhilipsScaleSlope": (0x2005100E, "FL"),
        **{f"PhilipsGradient{axis}": (0x200510B0 + axis, "FL") for axis in range(3)},
    },
    "PHILIPS MR IMAGING DD 005": {"PhilipsFrameSequence": (0x2005140F, "SQ")},
    "PHILIPS MR IMAGING DD 006": {"PhilipsInversionDelay": (0x20051572, "FL")},
    "IMAGE PRIVATE HEADER": {
        "UIHBValue": (0x00651009, "FD"),
        "UIHGradient": (0x00651037, "FD"),
        "UIHTileSequence": (0x00651051, "SQ"),
    },
}
_NAMES = {int(Tag(keyword)): keyword for keyword in _PUBLIC.split() + _FUNCTIONAL_GROUPS}
_VRS = {name: dictionary_VR(name) for name in _NAMES.values()} | {
    name: vr for block in _PRIVATE.values() for name, (_, vr) in block.items()
}
_BLOCK_NUMBER = 0xFF00
_IN_ANY_BLOCK = {
    tag & ~_BLOCK_NUMBER: (name, creator, tag)
    for creator, block in _PRIVATE.items()
    for name, (tag, _) in block.items()
}
_PRIVATE_TAGS = {tag | block << 8 for tag in _IN_ANY_BLOCK for block in range(0x10, 0x100)}
_CREATOR_TAGS = {tag & ~0xFF | block for tag in _IN_ANY_BLOCK for block in range(0x10, 0x100)}
_WANTED = {*_NAMES, *_PRIVATE_TAGS, *_CREATOR_TAGS}
_PIXEL_TAGS = {0x7FE00008, 0x7FE00009, 0x7FE00010}
_UNDEFINED_LENGTH = 0xFFFFFFFF
_LARGEST_NUMBER = 1e15
_MOST_INFLATED_BYTES = 10**9  # the limit of voxels, at two bytes each
_META_BYTES = 1024  # in which the transfer syntax is stated


class Header:
    """The named elements of a file, or of one item of a sequence. Each is converted when it is asked for."""

    def __init__(self, elements: dict[str, Any], creators: str = "") -> None:
        self._elements, self.creators = elements, creators

    @classmethod
    def of(cls, dataset: Dataset) -> "Header":
        """Private elements go by their creator, as archives renumber blocks, or by the usual tag if it is gone."""
        found = {int(tag): element for tag, element in dataset.items() if _is_whole(element)}
        creators = {tag: _creator(found[tag].value) for tag in _CREATOR_TAGS.intersection(found)}
        elements = {_NAMES[tag]: found[tag] for tag in _NAMES.keys() & found}
        for tag in sorted(_PRIVATE_TAGS.intersection(found)):
            name, creator, usual = _IN_ANY_BLOCK[tag & ~_BLOCK_NUMBER]
            stated = creators.get(tag & ~0xFFFF | tag >> 8 & 0xFF)
            if stated == creator or (not stated and tag == usual):
                elements[name] = found[tag]
        return cls(elements, " ".join(creators.values()))

    def __or__(self, other: "Header") -> "Header":
        return Header(self._elements | other._elements, self.creators)

    def values(self, name: str, charset: tuple[str, ...] = ()) -> Sequence[Any]:
        vr, element = _VRS[name], self._elements.get(name)
        if element is None or not element.value or (element.VR == "SQ" and vr != "SQ"):
            return ()
        if not element.is_raw:  # A sequence of undefined length, which pydicom has had to parse.
            return _several(element.value)
        vr = vr if element.VR in {None, "UN", "OB"} else element.VR
        convert = _convert if vr in {"SQ", "OB"} else _convert_once
        return convert(vr, element.value, element.is_implicit_VR, element.is_little_endian, charset)

    def with_groups(self, holder: "Header") -> "Header":
        """With the elements of an enhanced file's functional groups brought up out of their sequences."""
        items = [item for name in _FUNCTIONAL_GROUPS if name in holder._elements for item in holder.items(name)]
        return reduce(lambda merged, item: (merged | item).with_groups(item), items, self)

    def items(self, name: str) -> list["Header"]:
        return [Header.of(item) for item in self.values(name) if isinstance(item, Dataset)]

    def text(self, name: str) -> str:
        """With backslashes between its values; empty when it is absent."""
        charset = tuple(map(str, self.values("SpecificCharacterSet"))) if _VRS[name] in {"PN", "LO"} else ()
        return "\\".join(map(str, self.values(name, charset))).strip("\0 ")

    def numbers(self, name: str, count: int = 1) -> tuple[float, ...] | None:
        """The first `count` values, or None unless there are that many finite numbers."""
        try:
            values = tuple(map(float, self.values(name)[:count]))
        except (TypeError, ValueError):
            return None
        return values if len(values) == count and all(abs(value) < _LARGEST_NUMBER for value in values) else None

    def number(self, *names: str) -> float | None:
        """The first value of the first of these elements that has one."""
        return next((values[0] for values in map(self.numbers, names) if values), None)

    def integer(self, *names: str) -> int:
        return int(self.number(*names) or 0)


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A file for pydicom. A mapping gives no more bytes than the file has, whatever length an element claims."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        prefix_only = mapped.find(b"DICM\x02\0", 0, PREAMBLE_BYTES + 6) == 0
        yield io.BytesIO(bytes(PREAMBLE_BYTES) + mapped) if prefix_only else cast(BinaryIO, mapped)


def read_header(path: Path) -> tuple[Header, int | None]:
    """The elements before the pixels, and how many bytes of pixels follow: 0 if they are compressed and cut off.

    A header that breaks off or is corrupt is read as far as it goes, and the count is None.
    """
    last_tag = last_length = 0
    ends = set(_PIXEL_TAGS)

    def at_end(tag: BaseTag, _: str | None, length: int) -> bool:
        nonlocal last_tag, last_length
        last_tag, last_length = tag, length
        return tag in ends

    with opened(path) as stream:
        _limit_inflation(stream)
        for _ in range(2):
            try:
                stream.seek(0)
                dataset = read_partial(stream, at_end, force=True, specific_tags=cast(Any, _WANTED))
            except Exception:  # pydicom has no one exception for corrupt bytes.
                ends.add(last_tag)
                continue
            header = Header.of(dataset.file_meta) | Header.of(dataset)
            return header, _bytes_held(cast(BinaryIO, dataset.buffer), last_length) if last_tag in _PIXEL_TAGS else None
    return Header({}), None


def _limit_inflation(stream: BinaryIO) -> None:
    """pydicom inflates a deflated file whole, so its size is counted first."""
    if DeflatedExplicitVRLittleEndian.encode() not in stream.read(_META_BYTES):
        return
    stream.seek(0)
    with suppress(zlib.error, EOFError, ValueError, struct.error):  # Corrupt bytes are told of when they are read.
        read_preamble(stream, force=True)
        read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        for piece in iter(partial(stream.read, 2**14), b""):
            if (size := size + len(inflater.decompress(piece))) > _MOST_INFLATED_BYTES:
                raise OSError(errno.EFBIG, f"it inflates to over {_MOST_INFLATED_BYTES:,} bytes, the limit")


def _bytes_held(stream: BinaryIO, claimed: int) -> int:
    """Of the pixel element, at whose start the stream stands."""
    stream.read(4 if stream.read(8)[4:6] in {b"OB", b"OW", b"OF", b"OD", b"UN"} else 0)
    start = stream.tell()
    try:
        if claimed == _UNDEFINED_LENGTH:
            read_undefined_length_value(stream, True, SequenceDelimiterTag, defer_size=0)
        else:
            stream.seek(0, os.SEEK_END)
    except (EOFError, ValueError):
        return 0
    return min(claimed, stream.tell() - start)


def _creator(value: object) -> str:
    return value.decode("latin-1").strip("\0 ").upper() if isinstance(value, bytes) else ""


def _is_whole(element: Any) -> bool:
    return not element.is_raw or len(element.value or b"") == element.length


def _convert(vr: str, value: bytes, implicit: bool, little: bool, charset: tuple[str, ...]) -> Sequence[Any]:
    raw = RawDataElement(BaseTag(0), vr, len(value), value, 0, implicit, little)
    try:
        return _several(convert_value(vr, raw, convert_encodings(list(charset))))
    except Exception:  # Each of pydicom's converters has its own.
        return ()


_convert_once = lru_cache(maxsize=4096)(_convert)  # Most values are the same in every file of a series.


def _several(value: Any) -> Sequence[Any]:
    return tuple(value) if isinstance(value, MutableSequence) else (value,)
