import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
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
        ({"series": "99"}, r"no series “99”; the folder holds 10-13 \(cine, 4 slices\), 20"),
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


def jumbled(stated):
    """Three slices of six frames whose instance numbers say nothing; `stated` gives a frame's other elements."""
    numbers = iter(np.random.default_rng(0).permutation(18) + 1)
    return [
        image(8 * z, frame, InstanceNumber=int(next(numbers)), AcquisitionTime="101010", **stated(frame))
        for z in range(3)
        for frame in range(6)
    ]


@pytest.mark.parametrize(
    ("stated", "step_s"),
    [
        (lambda n: {"TriggerTime": 600 * n, "TemporalPositionIdentifier": n + 1}, 0.6),
        (lambda n: {"TriggerTime": 600 * n}, 0.6),
        (lambda n: {"TemporalPositionIdentifier": n + 1}, None),
        (lambda n: {"TemporalPositionIdentifier": n + 1, "TriggerTime": 305 - n}, None),
        (lambda n: {"AcquisitionNumber": n + 1}, None),
        (lambda n: {"NominalPercentageOfCardiacPhase": 15 * n}, None),
        (lambda n: {"NominalPercentageOfCardiacPhase": 15 * n, "NominalInterval": 800}, 0.12),
    ],
)
def test_frames_go_by_the_elements_that_state_their_order(read, stated, step_s):
    found = read(jumbled(stated))
    assert len(found) == 6
    assert_ramp(found)
    assert found.times_s is None if step_s is None else np.allclose(found.times_s, step_s * np.arange(6))


def test_enhanced_frames_go_by_their_dimension_indices(read):
    order = [2, 0, 3, 1]
    one = enhanced([image(0, frame) for frame in order])
    for groups, frame in zip(one.PerFrameFunctionalGroupsSequence, order, strict=True):
        groups.FrameContentSequence[0].DimensionIndexValues = [1, 1, frame + 1]
    assert_ramp(read([one]))


def with_coil(images, name, tag=0x0051100F, creator="SIEMENS MR HEADER"):
    for one in images:
        one.private_block(tag >> 16, creator, create=True).add_new(tag & 0xFF, "LO", name)
    return images


@pytest.mark.parametrize("xa", [False, True])
@pytest.mark.parametrize(
    "make", [lambda n: cine_slice(0, first_instance=1 + 5 * n, offset=5 * n), lambda n: diffusion(7 * n)]
)
def test_uncombined_coils_are_named_and_can_be_asked_for(read, make, xa):
    coil = (lambda n: (f"{n + 1}_1_1", 0x00211106, "SIEMENS MR SDI 02")) if xa else (lambda n: (f"B{n + 1}",))
    with pytest.raises(InputError, match=r"each coil .* 1\.1 \(\w+, coil B?1, .* 1\.3 \(\w+, coil B?3"):
        read([one for n in range(3) for one in with_coil(make(n), *coil(n))])
    found = read(series="1.2")
    assert_ramp(found, range(len(found), 2 * len(found)))


def test_combined_images_are_preferred_whichever_elements_each_slice_used(read):
    stack = [one for n in range(3) for one in with_coil(cine_slice(8 * n, first_instance=1 + 5 * n), f"BO{n};SP1")]
    single = [one for name in ("B1", "B2") for one in with_coil(cine((0, 8, 16), series=2, offset=9), name)]
    found = read(stack + single)
    assert found.grid.shape[2] == 3
    assert_ramp(found)


def test_echoes_that_only_their_times_tell_apart_are_no_rescan(read):
    found = read(cine(series=1, EchoTime=1.2) + cine(series=1, EchoTime=1.4, offset=9))
    assert_ramp(found)
    assert "Other cine scans, which --series picks: 1.2." in found.notes
    assert not any("scanned" in note for note in found.notes)


def test_one_image_for_each_echo_time_stays_one_series(read):
    assert len(read([image(0, n, InstanceNumber=n, EchoTime=2 + n) for n in range(4)])) == 4


def test_repeats_without_evidence_of_a_rescan_are_refused(read):
    with pytest.raises(InputError, match="2 images of each frame, and nothing shows that it was scanned again"):
        read(cine_slice(0) + cine_slice(0, first_instance=6, offset=9))


def test_a_second_reconstruction_is_not_called_a_rescan(read):
    found = read(cine_slice(0, 1, offset=9, AcquisitionTime="101010") + cine_slice(0, 2, AcquisitionTime="101010"))
    assert any("was reconstructed 2 times" in note for note in found.notes)


@pytest.mark.parametrize("holder", ["SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"])
def test_an_enhanced_file_says_that_it_is_tagged(read, holder):
    tagged = enhanced(cine(series=2, offset=9))
    for groups in tagged[holder].value:
        groups.MRImagingModifierSequence = [dataset(Tagging="GRID")]
    assert_ramp(read([enhanced(cine(series=1)), tagged]))


def test_philips_scale_is_found_through_its_creator(read):
    images = cine_slice(0, Manufacturer="Philips", RescaleSlope=1)
    for n, (one, scale) in enumerate(zip(images, [0.02, 0.04, 0.02, 0.01, 0.02], strict=True)):
        with_pixels(one, one.pixel_array * scale / 0.02)
        one.private_block(0x2005, "AN ARCHIVE", create=True).add_new(0x0E, "FL", 1 + n)
        one.private_block(0x2005, "Philips MR Imaging DD 001", create=True).add_new(0x0E, "FL", scale)
    assert_ramp(read(images), atol=1.6)
