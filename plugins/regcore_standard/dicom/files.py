"""A file's images, from its header alone: classic, enhanced multi-frame, and the two kinds of mosaic."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache, reduce
from pathlib import Path

import attrs
import numpy as np
from pydicom import uid

from .header import Header, read_header
from .images import PLAUSIBLE_SPACING_MM, Contrast, FieldOfView, File, Image, Vector
from .preparations import stated_times
from .search import begins_as_dicom
from .vendors import read_encoding, siemens_csa, vendor_of

SEGMENTATIONS = {uid.SegmentationStorage, "1.2.840.10008.5.1.4.1.1.66.7"}  # The second holds a label map.
_FARTHEST_MM = 100_000.0
_PLAUSIBLE_HEIGHT_M, _PLAUSIBLE_BMI = (0.3, 2.5), (8.0, 80.0)  # outside them, a placeholder or a slip
_MOST_TILES = 1024
_HIGHEST_COMPRESSION = 500
_BLANK_IMAGE_BYTES = 2**25
"""Anatomy packs far less than the highest ratio. A blank image may pack more, and is believed up to this size."""
_PLACED_BUT_NO_SCANS = {uid.MRSpectroscopyStorage, *SEGMENTATIONS}
_SCANS = {
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
}
_COMPONENTS = {
    "phase": {"P", "PHASE", "PHASE MAP", "VELOCITY MAP"},
    "real": {"R", "REAL"},
    "imaginary": {"I", "IMAGINARY"},
}
_GE_COMPONENTS = {1: "PHASE", 2: "REAL", 3: "IMAGINARY"}
_TAGGED = re.compile(r"(?<![a-z])(?:tag|c?spamm|dense)", re.IGNORECASE)
_CLOCK = re.compile(r"(\d\d):?(\d\d):?(\d\d(?:\.\d+)?)")


class UnplacedError(Exception):
    """The header does not say where the image lies; the message completes 'the file ...'."""


def read_file(path: Path) -> tuple[File, list[Image]] | None:
    """Return a file and its images, or None for anything but a grey image placed in a patient.

    A scan that cannot be used comes back with its `damage` described.
    """
    try:
        if not begins_as_dicom(path):
            return None
        header, pixel_bytes = read_header(path)
    except OSError as error:
        return describe(path, Header({}), f"cannot be read ({error.strerror})"), []
    kind = header.text("SOPClassUID") or header.text("MediaStorageSOPClassUID")
    if header.integer("SamplesPerPixel") > 1 or kind in _PLACED_BUT_NO_SCANS:
        return None
    if pixel_bytes is None:
        return (describe(path, header, "is truncated or corrupt in its header"), []) if kind in {"", *_SCANS} else None
    file = describe(path, header, missing_pixels(header, pixel_bytes))
    try:
        return file, read_images(header, file)
    except UnplacedError as error:
        expected = kind in _SCANS and "DERIVED" not in header.text("ImageType")
        return (describe(path, header, str(error)), []) if expected else None


def missing_pixels(header: Header, held: int) -> str:
    """How the header claims more pixels than `held` bytes can give; empty if it does not. No memory is taken."""
    bits = header.integer("Rows") * header.integer("Columns") * header.integer("BitsAllocated")
    needed = bits * (header.integer("NumberOfFrames") or 1) // 8
    if held == 0:
        return "is truncated in its pixels"
    if header.text("TransferSyntaxUID") in {"", *uid.UncompressedTransferSyntaxes}:
        return f"is truncated to {held:,} of its {needed:,} bytes of pixels" if held < needed else ""
    if needed > max(_HIGHEST_COMPRESSION * held, _BLANK_IMAGE_BYTES):
        return f"claims {needed:,} bytes of pixels, and holds {held:,} compressed ones"
    return ""


def describe(path: Path, header: Header, damage: str) -> File:
    return File(
        path=path,
        patient=(header.text("PatientName"), header.text("PatientID"), header.text("PatientBirthDate")),
        date=header.text("StudyDate"),
        study_uid=header.text("StudyInstanceUID"),
        series_uid=header.text("SeriesInstanceUID"),
        series=header.integer("SeriesNumber"),
        instance=header.integer("InstanceNumber"),
        description=header.text("SeriesDescription"),
        multi_frame=header.text("SOPClassUID") not in {uid.MRImageStorage, uid.CTImageStorage},
        damage=damage,
        body_surface_area_m2=_body_surface_area_m2(header),
        frame_of_reference_uid=header.text("FrameOfReferenceUID"),
    )


def _body_surface_area_m2(header: Header) -> float | None:
    """By Mosteller's formula (1987), to 0.01 m². Some consoles store the height in centimetres."""
    height, weight_kg = header.number("PatientSize") or 0.0, header.number("PatientWeight") or 0.0
    height_m = height / 100 if height > _PLAUSIBLE_HEIGHT_M[1] else height
    if not _PLAUSIBLE_HEIGHT_M[0] <= height_m <= _PLAUSIBLE_HEIGHT_M[1]:
        return None
    plausible = _PLAUSIBLE_BMI[0] <= weight_kg / height_m**2 <= _PLAUSIBLE_BMI[1]
    return round(math.sqrt(height_m * weight_kg / 36), 2) if plausible else None


def read_images(header: Header, file: File) -> list[Image]:
    """Return the images of one file, in the order stored."""
    vendor = vendor_of(header)
    count = header.integer("NumberOfFrames") or 1
    groups = header.items("PerFrameFunctionalGroupsSequence")
    if len(groups) != count and (groups or count > 1):
        raise UnplacedError(f"holds {count} frames but places {len(groups)}")
    if groups:
        header = reduce(Header.with_groups, header.items("SharedFunctionalGroupsSequence"), header)
        return [_enhanced(header, group, file, vendor, n) for n, group in enumerate(groups)]
    header = header.with_groups(header)  # Files split from an enhanced one may keep its groups.
    if vendor == "uih" and (tiles := header.items("UIHTileSequence")):
        across = math.ceil(math.sqrt(len(tiles)))
        return _tiles(
            _image(header | tiles[0], file, vendor), across, math.ceil(len(tiles) / across), map(_origin, tiles)
        )
    image = _image(header, file, vendor)
    return _siemens_tiles(image, header) if "MOSAIC" in header.values("ImageType") else [image]


def _enhanced(header: Header, group: Header, file: File, vendor: str, frame: int) -> Image:
    image = _image(header.with_groups(group), file, vendor, frame)
    for private in (*group.items("PhilipsFrameSequence"), *group.items("SiemensFrameSequence")):
        image = attrs.evolve(image, times_ms={**image.times_ms, **stated_times(private)})
    # The position that is repeated here is half a voxel off.
    for private in group.items("PhilipsFrameSequence"):
        image = attrs.evolve(image, philips_scale=private.number("PhilipsScaleSlope"))
    for private in group.items("SiemensFrameSequence"):
        image = attrs.evolve(image, coil=_coil(private) or image.coil)
    return image


def _image(header: Header, file: File, vendor: str, frame: int = 0) -> Image:
    shape = header.integer("Columns"), header.integer("Rows")
    fov = _field_of_view(shape, header.numbers("PixelSpacing", 2), header.numbers("ImageOrientationPatient", 6))
    kinds = set((header.text("FrameType") or header.text("ImageType")).upper().split("\\"))
    kinds |= {header.text("ComplexImageComponent"), header.text("AcquisitionContrast")}
    if vendor == "ge":
        kinds.add(_GE_COMPONENTS.get(header.integer("GEComponent"), ""))
    name = header.text("SequenceName") or header.text("PulseSequenceName")
    stamp = header.text("FrameAcquisitionDateTime") or header.text("AcquisitionDateTime")
    clock = _CLOCK.match(stamp[8:]) or _CLOCK.match(header.text("AcquisitionTime"))
    trigger_ms = header.number("NominalCardiacTriggerDelayTime", "ActualCardiacTriggerDelayTime", "TriggerTime")
    rr_ms = header.number("RRIntervalTimeNominal") or header.number("NominalInterval") or None
    percent = header.number("NominalPercentageOfCardiacPhase")
    if not trigger_ms and percent is not None and rr_ms:
        trigger_ms = percent * rr_ms / 100
    slope, intercept = header.number("RescaleSlope") or 1.0, header.number("RescaleIntercept") or 0.0
    # Hounsfield units are what they are, however they are displayed.
    if monochrome1 := header.text("PhotometricInterpretation") == "MONOCHROME1" and header.text("Modality") != "CT":
        top = -1 if header.integer("PixelRepresentation") else 2.0 ** min(header.integer("BitsStored"), 32) - 1
        slope, intercept = -slope, intercept + slope * top
    counters = ["TemporalPositionIndex", "TemporalPositionIdentifier", *["PhilipsPhase"] * (vendor == "philips")]
    return Image(
        file=file,
        frame=frame,
        stored_shape=shape,
        fov=fov,
        origin=_origin(header),
        thickness=abs(header.number("SliceThickness") or 1.0),
        contrast=Contrast(
            modality=header.text("Modality"),
            # The rest of the name counts segments or b-values, which vary within a scan.
            sequence=header.text("ScanningSequence") + re.split(r"[\d_]", name.lstrip("*"))[0],
            component=next((c for c, words in _COMPONENTS.items() if kinds & words), "magnitude"),
            echo=header.integer("EchoNumbers") or 1,
            derived=bool(kinds & {"DERIVED", "MOCO"}),  # Siemens calls its motion-corrected copies original.
            tagged=bool(_TAGGED.search(file.description)) or header.text("Tagging") in {"GRID", "LINE"},
        ),
        encoding=read_encoding(header, vendor, fov, kinds),
        coil=_coil(header),
        acquisition=header.integer("FrameAcquisitionNumber", "AcquisitionNumber"),
        temporal_position=tuple(map(header.integer, counters)),
        dimension_indices=header.numbers("DimensionIndexValues", len(header.values("DimensionIndexValues"))) or (),
        time_of_day_s=3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) if clock else 0.0,
        trigger_ms=trigger_ms,
        phase_percent=percent or 0.0,
        phases=header.integer("CardiacNumberOfImages", *(["PhilipsPhases"] if vendor == "philips" else [])),
        rr_ms=rr_ms,
        echo_ms=header.number("EffectiveEchoTime", "EchoTime") or 0.0,
        times_ms=stated_times(header),
        inversion_recovery="IR" in header.values("ScanningSequence") or header.text("InversionRecovery") == "YES",
        slope=slope,
        intercept=intercept,
        monochrome1=monochrome1,
        philips_scale=header.number("PhilipsScaleSlope") if vendor == "philips" else None,
    )


def _coil(header: Header) -> str:
    channel = header.text("SiemensICEDims").partition("_")[0]  # X, once the channels are combined.
    return channel if channel.isdigit() else header.text("SiemensCoil") or header.text("ReceiveCoilName")


def _origin(header: Header) -> Vector:
    origin = header.numbers("ImagePositionPatient", 3)
    if origin is None or max(map(abs, origin)) > _FARTHEST_MM:
        raise UnplacedError("states no position (0020,0032)")
    return origin


@lru_cache(maxsize=256)
def _field_of_view(shape: tuple[int, int], spacing: Vector | None, cosines: Vector | None) -> FieldOfView:
    if min(shape) < 1:
        raise UnplacedError("states no image size (0028,0010)")
    if spacing is None or min(spacing) <= 0:
        raise UnplacedError("states no pixel spacing (0028,0030)")
    if min(spacing) < PLAUSIBLE_SPACING_MM[0] or max(spacing) > PLAUSIBLE_SPACING_MM[1]:
        raise UnplacedError(f"states a pixel spacing (0028,0030) of {spacing[0]:g} × {spacing[1]:g} mm, as no scan has")
    axes = np.reshape(cosines or np.zeros(6), (2, 3))
    if cosines is None or not np.allclose(axes @ axes.T, np.eye(2), atol=0.02):
        raise UnplacedError("states no valid orientation (0020,0037)")
    # Pixel Spacing gives the distance between rows first.
    return FieldOfView(shape=shape, spacing=spacing[::-1], cosines=cosines)


def _siemens_tiles(mosaic: Image, header: Header) -> list[Image]:
    count = header.numbers("SiemensMosaicCount") or siemens_csa(header, "NumberOfImagesInMosaic")
    gap = header.number("SpacingBetweenSlices")
    # The tiles may run against the image's normal, and only this vector tells.
    normal = siemens_csa(header, "SliceNormalVector", 3)
    if not count or not 1 <= count[0] <= _MOST_TILES or not gap or not normal or abs(math.hypot(*normal) - 1) > 0.02:
        raise UnplacedError("is a mosaic whose private slice layout has been removed")
    side = math.ceil(math.sqrt(count[0]))
    # The stated position is that of an image as large as the mosaic, centred on the first tile.
    first = mosaic.origin + np.array(mosaic.fov.shape) * (1 - 1 / side) / 2 @ mosaic.fov.steps
    return _tiles(mosaic, side, side, (tuple(first + n * abs(gap) * np.array(normal)) for n in range(int(count[0]))))


def _tiles(mosaic: Image, across: int, down: int, origins: Iterable[Vector]) -> list[Image]:
    (width, spare_columns), (height, spare_rows) = map(divmod, mosaic.fov.shape, (across, down))
    if spare_columns or spare_rows:
        raise UnplacedError(f"is a mosaic that does not divide into {across} × {down} tiles")
    fov = attrs.evolve(mosaic.fov, shape=(width, height))
    return [
        attrs.evolve(mosaic, fov=fov, corner=(n % across * width, n // across * height), origin=origin)
        for n, origin in enumerate(origins)
    ]
