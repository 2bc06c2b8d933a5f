import tracemalloc

import pytest
from pydicom import uid
from scipy.spatial.transform import Rotation

from regcore import InputError
from regcore_standard.dicom.reader import DicomReader
from tests.standard.dicom.scanner import (
    FOUR_CHAMBER,
    SHORT_AXIS,
    assert_ramp,
    cine,
    cine_slice,
    diffusion,
    enhanced,
    image,
    write,
)


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ([7], r"slice 1 \(series 11\) of scan 10-13 is missing 1 frame \(frame 2, between 150 and 450 ms\)"),
        ([5], r"slice 1 .* missing 1 frame \(before 150 ms\): it has 4 of 5"),
        ([19], r"slice 3 .* missing 1 frame \(after 450 ms\)"),
        ([11, 12], r"slice 2 .* missing 2 frames \(frames 1, 2, between 0 and 450 ms\)"),
        ([2, 7, 12, 17], r"missing 1 frame \(frame 2, between 150 and 450 ms\)"),
        ([15, 16, 17, 18], r"slice 3 .* missing 4 frames"),
        (range(5, 10), r"a missing slice: slice 0 \(series 10\) and slice 1 \(series 12\) are 16.00 mm apart"),
    ],
)
def test_lost_files_are_named(read, lost, message):
    with pytest.raises(InputError, match=message):
        read([one for n, one in enumerate(cine()) if n not in lost])


def test_the_stated_number_of_phases_reveals_a_lost_last_frame(read):
    with pytest.raises(InputError, match=r"missing 1 frame \(after 450 ms\): it has 4 of 5"):
        read(cine_slice(0, CardiacNumberOfImages=5)[:-1])


@pytest.mark.parametrize("stated", [False, True])
def test_a_slice_that_divides_the_beat_into_more_phases(read, stated):
    finer = cine_slice(32, 14, frames=6, step_ms=125, CardiacNumberOfImages=6 * stated)
    with pytest.raises(InputError, match=r"slice 4 \(series 14\) .* has 6 frames and the other slices have 5"):
        read(cine(CardiacNumberOfImages=5 * stated) + finer)


def test_file_names_never_decide_the_order(read):
    with pytest.raises(InputError, match="their order is unknown"):
        read([image(frame=frame) for frame in range(3)])


def test_halves_of_a_stack_that_do_not_meet(read):
    with pytest.raises(InputError, match="uneven slice spacing"):
        read(cine((0, 8, 16), 1, SeriesDescription="sax 1") + cine((27, 35, 43), 2, SeriesDescription="sax 2"))


def test_uneven_spacing_is_named_and_its_remedy_works(read):
    with pytest.raises(InputError, match=r"uneven .* 10\.50 mm apart, and the others 8\.00.*--series 10-13:0-2"):
        read(cine((0, 8, 16, 26.5)))
    assert_ramp(read(series="10-13:0-2"))


def test_a_tilted_slice(read):
    tilted = Rotation.from_rotvec(0.02 * SHORT_AXIS[0]).apply(SHORT_AXIS)
    with pytest.raises(InputError, match=r"slice 4 \(series 14\) .* tilted 1.1°"):
        read(cine() + cine_slice(32, 14, axes=tilted))


def test_a_file_cut_off_anywhere_is_named(tmp_path):
    path = write(tmp_path, cine_slice(0, 12, frames=3))[2].rename(tmp_path / "1.3.12.2.1107.2024100913.dcm")
    content = path.read_bytes()
    for keep in [*range(132, len(content), 7), -1]:
        path.write_bytes(content[:keep])
        with pytest.raises(InputError, match=f"^“{path.name}.* is truncated"):
            DicomReader().read(tmp_path)


@pytest.mark.parametrize("keep", [-30, 1000])
def test_a_truncated_enhanced_file_at_the_end_of_the_stack(tmp_path, read, keep):
    path = write(tmp_path, [enhanced(cine_slice(8 * n, n + 1)) for n in range(3)])[-1]
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match=f"{path.name}.* is truncated"):
        read()


def test_a_truncated_compressed_file(tmp_path, read):
    images = cine_slice(0)
    images[2].compress(uid.RLELossless)
    path = write(tmp_path, images)[2]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=f"{path.name}.* truncated in its pixels"):
        read()


def test_corrupt_compressed_pixels(tmp_path, read):
    images = cine_slice(0)
    images[2].compress(uid.RLELossless)
    images[2].file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    path = write(tmp_path, images)[2]
    with pytest.raises(InputError, match=f"pixels of “{path.name}” .* cannot be decoded"):
        read()


def test_damage_in_another_scan_does_not_matter(tmp_path, read):
    path = write(tmp_path, cine_slice(0, 20, axes=FOUR_CHAMBER))[0]
    path.write_bytes(path.read_bytes()[:-9])
    assert_ramp(read(cine()))


@pytest.mark.parametrize("keyword", ["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"])
def test_an_image_without_geometry(tmp_path, read, keyword):
    images = cine()
    delattr(images[3], keyword)
    path = write(tmp_path, images)[3]
    with pytest.raises(InputError, match=rf"{path.name}” \(series 10, instance 4\) states no"):
        read()


@pytest.mark.parametrize("other", [{"PatientName": "Marrowby^Ida"}, {"PatientID": "X2"}])
def test_two_patients_are_refused_without_their_names(read, other):
    with pytest.raises(InputError, match=r"2 patients.*(20|5) files such as “IM") as raised:
        read(cine() + cine_slice(32, 14, **other))
    assert "marrowby" not in str(raised.value).lower()


def test_one_name_written_in_two_ways_is_one_patient(read):
    assert read(cine() + cine_slice(32, 14, PatientName="QUILLFEATHER, ZEBEDEE")).grid.shape[2] == 5


def test_two_anonymised_studies_are_never_mixed(read):
    blank = {"PatientName": "", "PatientID": ""}
    with pytest.raises(InputError, match=r"2 studies.*10-13\.1 .*10-13\.2"):
        read(cine(**blank) + cine(StudyInstanceUID="1.2.9", offset=3, **blank))
    assert_ramp(read(series="10-13.2"), frames=range(3, 8))


def test_oversize_input_is_refused_before_any_pixel_is_decoded(read, monkeypatch):
    monkeypatch.setattr("regcore_standard.dicom.decoding.dcmread", None)
    huge = image()
    huge.compress(uid.RLELossless)
    huge.Rows = huge.Columns = 60_000
    with pytest.raises(InputError, match="too large"):
        read([huge])


def test_a_folder_without_dicom(tmp_path):
    (tmp_path / "notes.txt").write_text("no images here")
    assert not DicomReader().accepts(tmp_path)
    with pytest.raises(InputError, match="holds no grey DICOM image"):
        DicomReader().read(tmp_path)


def test_a_csa_header_that_was_overwritten_with_text(read):
    images = cine_slice(0) + diffusion(SeriesNumber=2)[:2]
    del images[-1][0x0019100E]
    for one in images:
        one.private_block(0x0029, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", b"REMOVED BY SITE " * 8)
    assert_ramp(read(images))


@pytest.mark.parametrize("keep", [140, 400, 700, 850])
@pytest.mark.parametrize("options", [{}, {"series": "10-13"}])
def test_a_header_of_another_series_cut_off_anywhere_blocks_nothing(tmp_path, read, keep, options):
    (path,) = write(tmp_path, [image(SeriesNumber=30)])
    path.write_bytes(path.read_bytes()[:keep])
    found = read(cine(), **options)
    assert found.grid.shape[2] == 4
    assert any("Left out 1 damaged file" in note for note in found.notes)


def test_a_nameless_file_in_another_scans_folder_blocks_nothing(tmp_path, read):
    path = write(tmp_path / "4ch", cine_slice(0, 20, axes=FOUR_CHAMBER))[0]
    path.write_bytes(path.read_bytes()[:140])
    assert_ramp(read([enhanced(cine(series=1))]))


@pytest.mark.parametrize("claim", ["pixels", "compressed pixels", "frames", "element"])
def test_a_headers_claims_take_no_memory(tmp_path, read, claim):
    one = image(SeriesDescription="abcd")
    if claim == "compressed pixels":
        one.compress(uid.RLELossless)
    if claim.endswith("pixels"):
        one.Rows = one.Columns = 20_000
    one.NumberOfFrames = 2**31 - 1 if claim == "frames" else 1
    (path,) = write(tmp_path, [one])
    if claim == "element":
        path.write_bytes(path.read_bytes().replace(b"LO\4\0abcd", b"UN\0\0\0\0\0\xf0"))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"truncated|claims 800,000,000 bytes|frames but places 0"):
            read()
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "elements", [{"PixelSpacing": [1e-9, 1e-9]}, {"PixelSpacing": [1400, 1400]}, {"SliceThickness": 1e9}]
)
def test_absurd_spacings_are_named(read, elements):
    with pytest.raises(InputError, match=r"spacing .*of (1e-09|1400|1e\+09)"):
        read(cine_slice(0, **elements))
