"""Split a file's header into planes: classic, enhanced multi-frame, and the two kinds of mosaic."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import attrs
import numpy as np

from .header import Header
from .plane import Contrast, File, Lattice, Plane, Vector
from .vendors import read_encoding, siemens_csa, vendor_of

_FUNCTIONAL_GROUPS = (
    "PixelMeasuresSequence",
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "FrameContentSequence",
    "CardiacSynchronizationSequence",
    "PixelValueTransformationSequence",
    "MRImageFrameTypeSequence",
    "MREchoSequence",
    "MRFOVGeometrySequence",
    "MRDiffusionSequence",
    "UnassignedSharedConvertedAttributesSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
)
_PHILIPS_FRAME = (0x2005140F, "SQ")
_PHILIPS_PHASES = (0x20011017, "SL")
_PHILIPS_SCALE = (0x2005100E, "FL")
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


def read_planes(header: Header, file: File) -> list[Plane]:
    """Return the planes of one file, in the order stored."""
    vendor = vendor_of(header)
    count = header.integer("NumberOfFrames") or 1
    groups = header.items("PerFrameFunctionalGroupsSequence")
    if len(groups) != count and (groups or count > 1):
        raise UnplacedError(f"holds {count} frames but places {len(groups)}")
    if groups:
        for shared in header.items("SharedFunctionalGroupsSequence"):
            header = _with_groups(header, shared)
        return [_enhanced(header, group, file, vendor, n) for n, group in enumerate(groups)]
    # Files split from an enhanced one may keep this group.
    header = _with_groups(_with_direction(header, header), header, ["MRDiffusionSequence"])
    if vendor == "uih" and (tiles := header.items((0x00651051, "SQ"))):
        first = _plane(header.overlaid(tiles[0]), file, vendor)
        return list(_united_imaging_tiles(first, tiles))
    plane = _plane(header, file, vendor)
    if "MOSAIC" in header.text("ImageType").split("\\"):
        return list(_siemens_tiles(plane, header))
    return [plane]


def _with_groups(header: Header, groups: Header, names: Sequence[str] = _FUNCTIONAL_GROUPS) -> Header:
    for name in names:
        for item in groups.items(name):
            header = _with_direction(header.overlaid(item), item)
    return header


def _with_direction(header: Header, item: Header) -> Header:
    for direction in item.items("DiffusionGradientDirectionSequence"):
        header = header.overlaid(direction)
    return header


def _enhanced(header: Header, group: Header, file: File, vendor: str, frame: int) -> Plane:
    plane = _plane(_with_groups(header, group), file, vendor, frame)
    # Only the scale is taken from here: the position it repeats is half a voxel off.
    for private in group.items(_PHILIPS_FRAME):
        plane = attrs.evolve(plane, philips_scale=private.number(_PHILIPS_SCALE))
    return plane


def _plane(header: Header, file: File, vendor: str, frame: int = 0) -> Plane:
    shape = header.integer("Columns"), header.integer("Rows")
    lattice = _lattice(shape, header.numbers("PixelSpacing", 2), header.numbers("ImageOrientationPatient", 6))
    kinds = set((header.text("FrameType") or header.text("ImageType")).upper().split("\\"))
    kinds |= {header.text("ComplexImageComponent"), header.text("AcquisitionContrast")}
    if vendor == "ge":
        kinds.add(_GE_COMPONENTS.get(header.integer((0x0043102F, "SS")), ""))
    name = header.text("SequenceName") or header.text("PulseSequenceName")
    stamp = header.text("FrameAcquisitionDateTime") or header.text("AcquisitionDateTime")
    clock = _CLOCK.match(stamp[8:]) or _CLOCK.match(header.text("AcquisitionTime"))
    return Plane(
        file=file,
        frame=frame,
        stored_shape=shape,
        lattice=lattice,
        origin=_origin(header),
        thickness=abs(header.number("SliceThickness") or 1.0),
        contrast=Contrast(
            modality=header.text("Modality"),
            # The rest of the name counts segments or b-values, which vary within a scan.
            sequence=header.text("ScanningSequence") + re.split(r"[\d_]", name.lstrip("*"))[0],
            component=next((c for c, words in _COMPONENTS.items() if kinds & words), "magnitude"),
            echo=header.integer("EchoNumbers") or 1,
            derived="DERIVED" in kinds,
            tagged=bool(_TAGGED.search(file.description)) or header.text("Tagging") in {"GRID", "LINE"},
        ),
        encoding=read_encoding(header, vendor, lattice, kinds),
        acquisition=header.integer("TemporalPositionIndex", "AcquisitionNumber"),
        clock_s=3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) if clock else 0.0,
        trigger_ms=header.number("NominalCardiacTriggerDelayTime", "ActualCardiacTriggerDelayTime", "TriggerTime"),
        phases=header.integer("CardiacNumberOfImages", *([_PHILIPS_PHASES] if vendor == "philips" else [])),
        rr_ms=header.number("RRIntervalTimeNominal") or header.number("NominalInterval") or None,
        echo_ms=header.number("EffectiveEchoTime", "EchoTime") or 0.0,
        slope=header.number("RescaleSlope") or 1.0,
        intercept=header.number("RescaleIntercept") or 0.0,
        philips_scale=header.number(_PHILIPS_SCALE) if vendor == "philips" else None,
    )


def _origin(header: Header) -> Vector:
    origin = header.numbers("ImagePositionPatient", 3)
    if origin is None:
        raise UnplacedError("states no position (0020,0032)")
    return origin


@lru_cache(maxsize=256)
def _lattice(shape: tuple[int, int], spacing: Vector | None, cosines: Vector | None) -> Lattice:
    if min(shape) < 1:
        raise UnplacedError("states no image size (0028,0010)")
    if spacing is None or min(spacing) <= 0:
        raise UnplacedError("states no pixel spacing (0028,0030)")
    axes = np.reshape(cosines or np.zeros(6), (2, 3))
    if cosines is None or not np.allclose(axes @ axes.T, np.eye(2), atol=0.02):
        raise UnplacedError("states no valid orientation (0020,0037)")
    # Pixel Spacing gives the distance between rows first.
    return Lattice(shape=shape, spacing=spacing[::-1], cosines=cosines)


def _siemens_tiles(mosaic: Plane, header: Header) -> Iterator[Plane]:
    count = header.numbers((0x0019100A, "US")) or siemens_csa(header, "NumberOfImagesInMosaic")
    gap = header.number("SpacingBetweenSlices")
    # The tiles may run against the image's normal, and only this vector tells.
    normal = siemens_csa(header, "SliceNormalVector", 3)
    if not count or count[0] < 1 or not gap or normal is None:
        raise UnplacedError("is a mosaic whose private slice layout has been removed")
    side = math.ceil(math.sqrt(count[0]))
    lattice = _tile_lattice(mosaic, side, side)
    # The stated position is that of an image as large as the mosaic, centred on the first tile.
    first = mosaic.origin + mosaic.lattice.to_centre - lattice.to_centre
    for n in range(int(count[0])):
        yield _tile(mosaic, lattice, n, side, tuple(first + n * abs(gap) * np.array(normal)))


def _united_imaging_tiles(mosaic: Plane, tiles: list[Header]) -> Iterator[Plane]:
    across = math.ceil(math.sqrt(len(tiles)))
    lattice = _tile_lattice(mosaic, across, math.ceil(len(tiles) / across))
    for n, tile in enumerate(tiles):
        yield _tile(mosaic, lattice, n, across, _origin(tile))


def _tile_lattice(mosaic: Plane, across: int, down: int) -> Lattice:
    width, height = mosaic.stored_shape
    if width % across or height % down:
        raise UnplacedError(f"is a mosaic that does not divide into {across} × {down} tiles")
    return attrs.evolve(mosaic.lattice, shape=(width // across, height // down))


def _tile(mosaic: Plane, lattice: Lattice, n: int, across: int, origin: Vector) -> Plane:
    corner = n % across * lattice.shape[0], n // across * lattice.shape[1]
    return attrs.evolve(mosaic, lattice=lattice, corner=corner, origin=origin)
