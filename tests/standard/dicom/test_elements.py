import io
import warnings
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import dcmread
from pydicom.data import get_testdata_file

from regcore import InputError
from regcore_standard.dicom.elements import read_header, sequence_items
from regcore_standard.dicom.inspection import inspect
from tests.standard.dicom.scanner import cine_slice, enhanced, image


def assert_same_elements(ours, syntax, theirs):
    assert {tag for tag in ours if tag >> 16 != 2} == set(theirs.keys())
    for raw in list(theirs.values()):
        vr, value = ours[raw.tag]
        if raw.is_raw and isinstance(value, bytes):
            assert value == (raw.value or b"")
        if (raw.VR == "SQ" or raw.VR is None) and theirs[raw.tag].VR == "SQ":
            items = value if isinstance(value, list) else sequence_items(vr, value, syntax)
            for item, expected in zip(items, theirs[raw.tag].value, strict=True):
                assert_same_elements(item, syntax, expected)


def assert_parsed_as_pydicom_does(path):
    with Path(path).open("rb") as stream, warnings.catch_warnings(action="ignore"):
        elements, syntax, pixel_bytes = read_header(stream)
        assert_same_elements(elements, syntax, dcmread(path, stop_before_pixels=True, force=True))
        assert bool(pixel_bytes) == ("PixelData" in dcmread(path, force=True))


@pytest.mark.parametrize(
    "name",
    [
        *("CT_small", "MR_small_implicit", "MR_small_bigendian", "MR_small_RLE", "MR_small_jp2klossless"),
        *("image_dfl", "JPEG2000", "UN_sequence", "nested_priv_SQ", "priv_SQ", "rtplan", "rtstruct", "liver_1frame"),
        *("no_meta_group_length", "ExplVR_LitEndNoMeta", "examples_overlay"),
    ],
)
def test_the_files_that_ship_with_pydicom(name):
    assert_parsed_as_pydicom_does(get_testdata_file(f"{name}.dcm", download=False))


def test_a_file_of_every_vendor(data):
    folders = list(data.glob("*/*/dicom*"))
    assert folders
    for folder in folders:
        assert_parsed_as_pydicom_does(min(path for path in folder.rglob("*") if path.is_file()))


def saved(one):
    stream = io.BytesIO()
    one.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


def test_reading_stops_where_the_pixels_begin():
    content, reached = saved(image(shape=(100, 100))), []

    class Watched(io.BytesIO):
        def read(self, size=-1):
            reached.append(self.tell() + (size if size >= 0 else len(content)))
            return super().read(size)

    assert read_header(Watched(content))[2] == 20_000
    assert max(reached) == len(content) - 20_000


@given(st.dictionaries(st.integers(132, 1700), st.integers(0, 255), min_size=1, max_size=4))
def test_corrupt_bytes_give_a_listing_or_a_message(tmp_path_factory, changes):
    content = bytearray(saved(enhanced(cine_slice(0))))
    for position, value in changes.items():
        content[position] = value
    path = tmp_path_factory.mktemp("corrupt") / "file"
    path.write_bytes(content)
    try:
        found = inspect(path)
    except InputError as error:
        assert "no grey DICOM image" in str(error)
    else:
        assert found.scans or found.faults
