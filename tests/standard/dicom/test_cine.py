import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from regcore import InputError
from regcore_standard.dicom.reader import DicomReader
from tests.standard.dicom.scanner import (
    AXIAL,
    FOUR_CHAMBER,
    SHORT_AXIS,
    assert_ramp,
    cine,
    cine_slice,
    dataset,
    diffusion,
    enhanced,
    image,
    with_pixels,
    write,
)


@settings(max_examples=8)
@given(seed=st.integers(0, 999), gap=st.sampled_from([-9.5, -3, 3, 17.7]), series=st.sampled_from([None, 4]))
def test_every_voxel_lies_where_it_was_measured(tmp_path_factory, seed, gap, series):
    folder = tmp_path_factory.mktemp("stack")
    axes = Rotation.random(random_state=seed).as_matrix()[:2]
    write(folder, cine(gap * np.arange(3), series, axes=axes, frames=3), seed)
    found = DicomReader().read(folder)
    assert_ramp(found)
    np.testing.assert_allclose(found.grid.spacing, [1.25, 2, abs(gap)], rtol=1e-5)  # The thickness is 6.
    assert np.sign(np.linalg.det(found.grid.affine)) == np.sign(gap)


def test_frame_times_are_the_mean_over_slices(read):
    found = read(cine_slice(0, 1, step_ms=140) + cine_slice(8, 2, step_ms=170))
    np.testing.assert_allclose(found.times_s, 0.155 * np.arange(5))


def test_trigger_time_outranks_instance_number(read):
    images = cine_slice(0)
    for one, number in zip(images, [4, 5, 1, 3, 2], strict=True):
        one.InstanceNumber = number
    assert_ramp(read(images))


def test_instance_number_orders_frames_whose_times_tie(read):
    found = read(cine(step_ms=0))
    assert_ramp(found)
    assert len(found) == 5
    assert found.times_s is None


@pytest.mark.parametrize("per_slice", [False, True])
def test_enhanced_multi_frame(read, per_slice):
    images = cine(series=None if per_slice else 3)
    for n, one in enumerate(images):
        one.RescaleSlope, one.RescaleIntercept = 0.5 + n % 2 / 2, -100 * n
        with_pixels(one, (one.pixel_array + 100.0 * n) / one.RescaleSlope)
    files = [images[n : n + 5][::-1] for n in range(0, 20, 5)] if per_slice else [images[::2] + images[1::2]]
    found = read([enhanced(frames) for frames in files])
    assert found.grid.shape == (12, 10, 4)
    assert_ramp(found)
    np.testing.assert_allclose(found.times_s, 0.15 * np.arange(5))


@pytest.mark.parametrize("as_enhanced", [False, True])
def test_philips_private_scale_is_divided_out_and_its_position_ignored(read, as_enhanced):
    images = cine_slice(0, Manufacturer="Philips", RescaleSlope=1)
    scales = [0.02, 0.04, 0.02, 0.01, 0.02]
    for one, scale in zip(images, scales, strict=True):
        with_pixels(one, one.pixel_array * scale / 0.02).add_new(0x2005100E, "FL", scale)
    if as_enhanced:
        images = [enhanced(images, Manufacturer="Philips")]
        for groups, scale in zip(images[0].PerFrameFunctionalGroupsSequence, scales, strict=True):
            private = dataset(ImagePositionPatient=[99, 99, 99])
            private.add_new(0x2005100E, "FL", scale)
            groups.add_new(0x2005140F, "SQ", [private])
    assert_ramp(read(images), atol=1.6)


def test_a_rescan_in_a_later_series_replaces_the_slice(read):
    found = read(cine_slice(8, 5, offset=9) + cine())
    assert_ramp(found)
    assert any("scanned 2 times (series 5, 11); the last is used" in note for note in found.notes)


def test_the_clock_outranks_the_series_number_even_past_midnight(read):
    assert_ramp(read(cine_slice(0, 9, offset=9, AcquisitionTime="235950") + cine_slice(0, 2, AcquisitionTime="000030")))


@pytest.mark.parametrize("tell", [{}, {"AcquisitionNumber": 2}, {"AcquisitionTime": "101500"}])
@pytest.mark.parametrize("step_ms", [150, 141])
def test_a_rescan_within_one_series(read, tell, step_ms):
    images = cine((0, 16), series=1) + cine_slice(8, first_instance=41, offset=9)
    assert_ramp(read(images + cine_slice(8, first_instance=61, step_ms=step_ms, **tell)))


def test_an_aborted_rescan_gives_way_to_the_complete_one(read):
    found = read(cine() + cine_slice(8, 20, frames=3, offset=9))
    assert_ramp(found)
    assert any("the last complete one is used, from series 11" in note for note in found.notes)


def test_a_slice_with_another_field_of_view_is_resampled(read):
    wider = {"axes": SHORT_AXIS[::-1], "shape": (30, 32), "spacing": np.array([1.5, 1.4]), "shift": (-12, -14)}
    found = read(cine() + cine_slice(-32, 14, **wider))  # Swapping the axes turns the normal over.
    assert found.grid.shape == (12, 10, 5)
    assert_ramp(found, atol=1)
    assert any("Resampled in plane" in note and "slice 4" in note for note in found.notes)


def test_slices_scanned_two_at_a_time_may_change_their_field_of_view(read):
    wider = {"shape": (30, 32), "shift": (-10, -14)}
    found = read(cine((0, 8), series=1) + cine((16, 24), series=2) + cine((32, 40), series=3, **wider))
    assert found.grid.shape == (12, 10, 6)
    assert_ramp(found, atol=1)


TILTED = Rotation.from_rotvec(0.02 * SHORT_AXIS[0]).apply(SHORT_AXIS)


@pytest.mark.parametrize("series", [None, 10])
@pytest.mark.parametrize(
    "other",
    [
        {"depths": [11], "SeriesDescription": "sa scout"},
        {"depths": [45], "SeriesDescription": "aortic valve"},
        {"depths": [8], "SeriesDescription": "sa scout", "axes": TILTED},
        {"depths": [0, 8, 16], "SeriesDescription": "sax stress"},
        {"depths": [3, 11, 19], "SeriesDescription": "sax"},
        {"depths": [0, 8, 16], "SeriesDescription": "sax", "shape": (8, 8)},
    ],
)
def test_parallel_views_are_no_part_of_the_stack(read, series, other):
    found = read(cine(series=series, frames=2, SeriesDescription="sax") + cine(series=30, frames=2, offset=9, **other))
    assert found.grid.shape == (12, 10, 4)
    assert_ramp(found)
    assert "Other cine scans, which --series picks: 30." in found.notes


@pytest.mark.parametrize(("first", "second"), [((0, 16, 32), (8, 24, 40)), ((0, 8, 16), (24, 32, 40))])
def test_a_stack_in_two_series_of_different_names(read, first, second):
    found = read(cine(first, 1, SeriesDescription="sax a") + cine(second, 2, SeriesDescription="sax b"))
    assert found.grid.shape == (12, 10, 6)
    assert_ramp(found)


def test_a_renamed_rescan_replaces_its_slice(read):
    stack = cine((0, 16, 24), 1, SeriesDescription="sax") + cine_slice(8, 1, offset=9, SeriesDescription="sax")
    assert_ramp(read(stack + cine_slice(8, 2, SeriesDescription="sax repeat")))


def test_a_derived_stack_is_preferred_to_an_original_long_axis_view(read):
    found = read(cine(ImageType=["DERIVED", "PRIMARY", "M"]) + cine_slice(0, 20, axes=FOUR_CHAMBER))
    assert found.grid.shape[2] == 4


def test_prospective_slices_are_cut_to_the_frames_that_all_have(read):
    found = read(cine(CardiacNumberOfImages=5) + cine_slice(32, 14, frames=6, CardiacNumberOfImages=6))
    assert (found.grid.shape[2], len(found)) == (5, 5)
    assert_ramp(found)
    assert any("5 frames are kept" in note for note in found.notes)


def test_ge_cine_is_no_diffusion_whatever_its_private_elements_hold(read):
    images = cine_slice(0, Manufacturer="GE MEDICAL SYSTEMS", ScanningSequence="GR")
    for one in images:
        one.add_new(0x00431039, "IS", [20, 0, 0, 0])
    assert not read(images, content="cine").facts


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write(folder / "sax", cine())
    write(folder / "views" / "Se6", cine_slice(0, 20, axes=FOUR_CHAMBER, SeriesDescription="cine 4CH"))
    write(folder / "axial", cine(range(0, 48, 8), series=21, axes=AXIAL, frames=3))
    write(folder / "flow", cine(series=22, offset=9, ImageType=["ORIGINAL", "PRIMARY", "P"]))
    write(folder / "tagged", cine(series=23, offset=9, SeriesDescription="grid_tag"))
    write(folder / "gre", cine(series=26, offset=9, SequenceName="*fl2d1_9", EchoTime=3.4))
    write(folder / "scar", [image(8 * n, SeriesNumber=24, InstanceNumber=n) for n in range(7)])
    write(folder / "dti", diffusion(SeriesNumber=25))
    return folder


def test_a_study_gives_its_short_axis_stack_and_says_why(study):
    found = DicomReader().read(study)
    assert_ramp(found)
    assert "scan 10-13" in found.notes[0]
    assert "short-axis stack (its normal is 13°" in found.notes[0]


@pytest.mark.parametrize(
    ("options", "slices", "frames"),
    [
        ({"series": "20"}, 1, 5),
        ({"series": 20}, 1, 5),
        ({"series": "se6"}, 1, 5),
        ({"series": "cine 4CH"}, 1, 5),
        ({"series": "21"}, 6, 3),
        ({"series": "10-13"}, 4, 5),
        ({"series": "11"}, 1, 5),
        ({"series": "10, 12"}, 2, 5),
        ({"series": "11-13"}, 3, 5),
        ({"series": "21:1-2"}, 2, 3),
        ({"series": "24"}, 7, 1),
        ({"content": "diffusion"}, 1, 7),
    ],
)
def test_options_pick_another_scan(study, options, slices, frames):
    found = DicomReader(**options).read(study)
    assert (found.grid.shape[2], len(found)) == (slices, frames)
    assert_ramp(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"series": "99"}, r"no series '99'; the folder holds 10-13 \(cine, 4 slices\), 20"),
        ({"series": "20,21"}, "2 separate scans"),
        ({"series": "21:6"}, "has slices 0 to 5"),
        ({"series": "20", "content": "diffusion"}, "no diffusion scan in the series asked for"),
        ({"series": "25", "content": "cine"}, "no cine scan"),
    ],
)
def test_a_wrong_choice_is_explained(study, options, message):
    with pytest.raises(InputError, match=message):
        DicomReader(**options).read(study)


def test_long_axis_views_alone_need_a_choice(read):
    with pytest.raises(InputError, match="clearly the short-axis stack"):
        read(cine_slice(0, 1, axes=FOUR_CHAMBER) + cine_slice(0, 2, axes=AXIAL))


def test_perfusion_at_the_same_positions_is_no_rescan(read):
    beats = [
        image(0, 9, SeriesNumber=30, InstanceNumber=n, TriggerTime=300 + n % 3, AcquisitionTime=f"10150{n}")
        for n in range(5)
    ]
    assert_ramp(read(cine() + beats))
    np.testing.assert_allclose(read(series=30).times_s, range(5))


def test_a_ct_volume_is_one_frame_in_hounsfield_units(read):
    ct = {"Modality": "CT", "axes": AXIAL, "RescaleIntercept": -1000, "SliceThickness": 1.25}
    scout = image(axes=FOUR_CHAMBER, Modality="CT")
    found = read([scout, *(image(-0.625 * n, 1, InstanceNumber=n, **ct) for n in range(9))])
    assert (found.grid.shape, len(found), found.times_s) == ((12, 10, 9), 1, None)
    assert_ramp(found)
