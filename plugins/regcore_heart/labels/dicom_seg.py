"""Labels from a DICOM Segmentation: binary, fractional or a label map."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import reduce
from itertools import combinations, islice
from pathlib import Path

import numpy as np

from regcore import Grid, InputError, Labels, Series, check_size, component, match_labels
from regcore_heart.structures.names import structure_of, structures_named
from regcore_standard.dicom.decoding import decode
from regcore_standard.dicom.files import SEGMENTATIONS, UnplacedError, describe, missing_pixels, read_images
from regcore_standard.dicom.header import Header, read_header
from regcore_standard.dicom.images import PLAUSIBLE_SPACING_MM, Image
from regcore_standard.dicom.search import is_dicom, walk
from regcore_standard.dicom.slices import LPS_TO_RAS, StackGeometry

_MOST_SEGMENTS = 255
_OFF_SLICE = 0.05
"""How far a frame may lie from its slice, as a share of their spacing."""
_ONE_PHASE = "Export the labels of one cardiac phase"


@component
class DicomSegReader:
    """A DICOM SEG file, or a folder with just that file. Names such as "Myocardium" count.

    Frames are placed by their positions. Where segments overlap, the smaller one wins.
    """

    def accepts(self, path: Path) -> bool:
        if (file := _only_file(path)) is None:
            return False
        with warnings.catch_warnings(action="ignore"):
            return read_header(file)[0].text("SOPClassUID") in SEGMENTATIONS

    def read(self, path: Path, series: Series) -> Labels:
        try:
            with warnings.catch_warnings(action="ignore"):  # pydicom's quote header values, names among them.
                drawn, titles = _read(_only_file(path) or path, series.grid)
        except UnplacedError as error:
            raise InputError(f"the DICOM segmentation {path} {error}") from error
        return Labels(match_labels(drawn, series, str(path)), structures_named(titles))


def _only_file(path: Path) -> Path | None:
    files = list(islice(filter(is_dicom, walk(path)), 2))
    return files[0] if len(files) == 1 else None


def _read(path: Path, target: Grid) -> tuple[Series, dict[int, str]]:
    """The labels on a grid of their own, and the title of each value that they hold."""
    header, held = read_header(path)
    if damage := missing_pixels(header, held or 0):
        raise UnplacedError(f"{damage}. Copy or export it again")
    images = read_images(header, describe(path, header, ""))
    shared = reduce(Header.with_groups, header.items("SharedFunctionalGroupsSequence"), header)
    frames = [shared.with_groups(groups) for groups in header.items("PerFrameFunctionalGroupsSequence")] or [shared]
    label_map = header.text("SegmentationType") == "LABELMAP"
    numbers = [0 if label_map else frame.integer("ReferencedSegmentNumber") or 1 for frame in frames]
    stack, levels = _stack(images, frames[0].number("SpacingBetweenSlices"), target)
    if stack is None:
        raise UnplacedError("has frames that make no evenly spaced stack. Export the labels of one view")
    if len(set(zip(numbers, levels, strict=True))) < len(images):
        raise UnplacedError(f"has a segment more than once in one slice. {_ONE_PHASE}")
    if not 0 <= min(numbers) <= max(numbers) <= _MOST_SEGMENTS:
        raise UnplacedError(f"has segment numbers outside 1 to {_MOST_SEGMENTS}. Export the heart's segments alone")
    check_size(str(path), (*stack.fov.shape, max(stack.count * len(set(numbers)), len(images))), 1)
    if header.integer("SamplesPerPixel") > 1 or len(stored := decode(path) or []) != len(images):
        raise UnplacedError("has pixels that cannot be decoded. Export it again, uncompressed")
    threshold = header.integer("MaximumFractionalValue") / 2
    layers = {number: np.zeros(stack.grid.shape, np.uint16 if label_map else bool) for number in numbers}
    for number, level, pixels in zip(numbers, levels, stored, strict=True):
        layers[number][..., level] = pixels.T if label_map else threshold < pixels.T
    titles = {segment.integer("SegmentNumber"): _title(segment) for segment in header.items("SegmentSequence")}
    for one, other in combinations(sorted(layers.keys() & titles.keys()), 2):
        structure = structure_of(titles[one])
        if structure and structure == structure_of(titles[other]) and (layers[one] & layers[other]).any():
            raise UnplacedError(f"has overlapping segments, {one} and {other}, of one structure. {_ONE_PHASE}")
    values = layers.pop(0, np.zeros(stack.grid.shape, np.uint16))
    for number in sorted(layers, key=lambda number: -layers[number].sum()):
        values[layers[number]] = number
    present = set(np.unique(values).tolist()) - {0}
    return Series.on_grid([values], stack.grid), {value: titles[value] for value in titles if value in present}


def _title(segment: Header) -> str:
    """What the user called it or, where that names no structure, its coded type."""
    coded = [code.text("CodeMeaning") for code in segment.items("SegmentedPropertyTypeCodeSequence")]
    return next(filter(structure_of, [segment.text("SegmentLabel"), *coded]), "")


def _stack(images: Sequence[Image], stated_mm: float | None, target: Grid) -> tuple[StackGeometry | None, list[int]]:
    """An even stack that has every frame, and the slice of each. Writers leave out the frames that are empty."""
    fov = images[0].fov
    normal = fov.axes[2]
    depths = np.array([image.origin for image in images]) @ normal
    lowest, depths = np.array(images[int(depths.argmin())].origin), depths - depths.min()
    gaps = np.diff(np.unique(depths.round(2)))
    of_target = float(np.abs(normal @ LPS_TO_RAS @ target.affine[:3, :3]).max())
    for spacing in (abs(stated_mm or 0), of_target, gaps.min(initial=np.inf)):
        if PLAUSIBLE_SPACING_MM[0] <= spacing <= PLAUSIBLE_SPACING_MM[1]:
            levels = np.rint(depths / spacing).astype(int)
            stack = StackGeometry(fov, lowest, spacing * normal, int(levels.max()) + 1)
            if np.abs(depths / spacing - levels).max() < _OFF_SLICE and all(map(stack.fits, images)):
                return stack, levels.tolist()
    return None, []
