import numpy as np
import pytest
from pydicom import uid
from pydicom.pixels import pack_bits

import regcore
from regcore import InputError
from regcore_heart.labels.dicom_seg import DicomSegReader
from tests.standard.dicom.scanner import SHAPE, SHORT_AXIS, SPACING, cine, dataset, enhanced, image, write

EPICARDIUM, CAVITY = np.zeros((2, *SHAPE), bool)
EPICARDIUM[2:9, 1:7] = CAVITY[4:7, 3:5] = True
WALL = EPICARDIUM & ~CAVITY


def segmentation(frames, titles=("Myocardium", "LV cavity"), kind="BINARY", **geometry):
    """`frames` are (segment, depth, mask)."""
    one = enhanced([image(depth, **geometry) for _, depth, _ in frames], Modality="SEG", SegmentationType=kind)
    one.SOPClassUID = "1.2.840.10008.5.1.4.1.1.66.7" if kind == "LABELMAP" else uid.SegmentationStorage
    one.SegmentSequence = [dataset(SegmentNumber=n, SegmentLabel=title) for n, title in enumerate(titles, 1)]
    for groups, (segment, *_) in zip(one.PerFrameFunctionalGroupsSequence, frames, strict=True):
        groups.SegmentIdentificationSequence = [dataset(ReferencedSegmentNumber=segment)]
    pixels = np.array([mask.T for *_, mask in frames], np.uint8)
    if kind == "FRACTIONAL":
        one.MaximumFractionalValue, pixels = 255, 60 + 140 * pixels
    one.set_pixel_data(pixels, "MONOCHROME2", 8)
    if kind == "BINARY":
        one.BitsAllocated, one.BitsStored, one.HighBit, one.PixelData = 1, 1, 0, pack_bits(pixels)
    return one


@pytest.fixture
def labels_of(tmp_path, read):
    def saved_and_read(seg, depths=(0, 8, 16, 24)):
        write(tmp_path / "seg", [seg])
        series = read(cine(depths, frames=2))
        assert DicomSegReader().accepts(tmp_path / "seg")
        return DicomSegReader().read(tmp_path / "seg", series)

    return saved_and_read


@pytest.mark.parametrize("gap", [8, -8])
@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_frames_land_on_their_slices_and_empty_ones_may_be_left_out(labels_of, kind, gap):
    frames = [(2, 3 * gap, CAVITY), (1, gap, EPICARDIUM), (1, 3 * gap, WALL), (2, gap, CAVITY)]
    if kind == "LABELMAP":
        frames = [(1, depth, WALL + 2 * CAVITY) for depth in (3 * gap, gap)]
    labels = labels_of(segmentation(frames, kind=kind), gap * np.arange(4))
    np.testing.assert_array_equal(labels.values, (WALL + 2 * CAVITY)[..., None] * [0, 1, 0, 1])
    assert labels.names == {"wall": 1, "cavity": 2}


@pytest.mark.parametrize(("depths", "drawn"), [((8,), [1]), ((0, 8, 16), [0, 1, 0])])
def test_one_frame_with_its_axes_swapped(labels_of, depths, drawn):
    swapped = {"axes": SHORT_AXIS[::-1], "shape": SHAPE[::-1], "spacing": SPACING[::-1]}
    labels = labels_of(segmentation([(1, -8, WALL.T)], **swapped), depths)
    np.testing.assert_array_equal(labels.values, WALL[..., None] * drawn)
    assert labels.names == {"wall": 1}


def test_titles_name_structures_or_are_dropped(labels_of):
    seg = segmentation([(1, 0, WALL), (2, 0, CAVITY)], titles=("Segment 1", "Quillfeather"))
    seg.SegmentSequence[0].SegmentedPropertyTypeCodeSequence = [dataset(CodeMeaning="Myocardium")]
    assert labels_of(seg).names == {"wall": 1}


@pytest.mark.parametrize(
    ("frames", "titles", "message"),
    [
        ([(1, 0, WALL), (1, 0, CAVITY)], ["Myocardium"], "more than once in one slice"),
        ([(1, 0, EPICARDIUM), (2, 0, CAVITY)], ["Cavity ED", "Cavity ES"], "1 and 2, of one structure"),
        ([(1, depth, WALL) for depth in (0, 7, 18)], ["Myocardium"], "no evenly spaced stack"),
        ([(1, 800, WALL), (1, 808, WALL)], ["Myocardium"], "misses the image"),
    ],
)
def test_what_cannot_be_labels_of_one_frame_is_refused(labels_of, frames, titles, message):
    with pytest.raises(InputError, match=message):
        labels_of(segmentation(frames, titles))


def test_a_truncated_segmentation(tmp_path, read):
    (path,) = write(tmp_path / "seg", [segmentation([(1, 0, WALL), (1, 8, WALL)])])
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"segmentation .* is truncated"):
        DicomSegReader().read(path, read(cine(frames=2)))


def test_a_run_finds_the_reader_and_the_study_may_hold_the_file(tmp_path):
    path, *images = write(tmp_path, [segmentation([(1, 8, WALL)]), *cine(frames=2)])
    series = regcore.read_series("pair", tmp_path, labels=path)
    np.testing.assert_array_equal(series.mask("wall")[..., 1], WALL)
    assert not DicomSegReader().accepts(images[0])
