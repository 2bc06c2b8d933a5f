import numpy as np
import pytest
from pydicom import uid
from scipy.spatial.transform import Rotation

from regcore import InputError
from tests.standard.dicom.scanner import (
    DIRECTIONS,
    SHORT_AXIS,
    TO_LPS,
    assert_ramp,
    dataset,
    diffusion,
    enhanced,
    image,
    weighted,
)

RR_MS = np.array([900, 1100, 1000, 760, 1230, 985, 840])
NOMINAL = np.array([0, *[600] * 6])


def steam(rr=RR_MS, **elements):
    images = diffusion(**elements)
    for one, interval in zip(images, rr, strict=True):
        one.NominalInterval = int(interval)
    return images


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_siemens_directions_are_in_the_patients_frame(read, syntax):
    images = diffusion(depth=0) + diffusion(depth=-8)
    for one in images:
        one.file_meta.TransferSyntaxUID = syntax
    found = read(images)
    assert_ramp(found)
    np.testing.assert_array_equal(found.facts["bvalue"], NOMINAL)
    np.testing.assert_allclose(found.facts["direction"], [[0, 0, 0], *DIRECTIONS * TO_LPS], atol=1e-12)


PLANES = {"axial": [[1, 0, 0], [0, 1, 0]], "coronal": [[1, 0, 0], [0, 0, -1]], "sagittal": [[0, 1, 0], [0, 0, -1]]}


@pytest.mark.parametrize("depth", [6, -6])
@pytest.mark.parametrize(
    ("vendor", "plane", "phase", "along_image"),
    [  # What dcm2niix 1.0.20260724 makes of (0.48, 0.6, 0.64): along a row, a column and their cross product.
        ("GE MEDICAL SYSTEMS", "axial", "COL", (0.48, 0.6, -0.64)),
        ("GE MEDICAL SYSTEMS", "axial", "ROW", (0.6, -0.48, -0.64)),
        ("GE MEDICAL SYSTEMS", "coronal", "COL", (0.48, -0.6, -0.64)),
        ("GE MEDICAL SYSTEMS", "coronal", "ROW", (0.6, 0.48, 0.64)),
        ("GE MEDICAL SYSTEMS", "sagittal", "ROW", (0.6, -0.48, -0.64)),
        ("CANON_MEC", "axial", "COL", (0.6, 0.48, -0.64)),
        ("CANON_MEC", "sagittal", "ROW", (0.48, -0.6, -0.64)),
        ("CANON_MEC", "coronal", "COL", (0.6, -0.48, -0.64)),
        ("CANON_MEC", "coronal", "ROW", (0.48, 0.6, 0.64)),
        ("UIH", "coronal", "ROW", (0.48, 0.6, 0.64)),
    ],
)
def test_vendors_own_frames_agree_with_dcm2niix(read, vendor, plane, phase, along_image, depth):
    axes = Rotation.from_rotvec([0.1, 0.15, 0.2]).apply(PLANES[plane])
    common = {"axes": axes, "Manufacturer": vendor, "InPlanePhaseEncodingDirection": phase}
    images = [image(at, DiffusionBValue=500, InstanceNumber=n, **common) for n, at in enumerate([0, depth])]
    for one in images:
        one.ImageComments = "b=500(0.480,0.600,0.640)"
        one.add_new(0x00651037, "FD", [0.48, 0.6, 0.64])
        for axis, value in enumerate([0.48, 0.6, 0.64]):
            one.add_new(0x001910BB + axis, "DS", value)
    expected = np.array(along_image) @ [*axes, np.cross(*axes)] * TO_LPS
    assert abs(read(images).facts["direction"][0] @ expected) == pytest.approx(1, abs=1e-6)


def test_ge_inner_shells_and_offset_b_values(read):
    one = image(Manufacturer="GE MEDICAL SYSTEMS", InPlanePhaseEncodingDirection="COL")
    one.add_new(0x00431039, "IS", [1_000_000_800, 8, 0, 0])
    for axis, value in enumerate([0.5, 0, 0]):
        one.add_new(0x001910BB + axis, "DS", value)
    found = read([one])
    assert found.facts["bvalue"] == [200]
    np.testing.assert_allclose(found.facts["direction"][0], SHORT_AXIS[0] * TO_LPS, atol=1e-5)


def test_repetitions_join_across_series_but_other_scans_do_not(read):
    systole = {"TriggerTime": 300, "EchoTime": 25}
    found = read(
        [
            *diffusion(SeriesNumber=4, SequenceName="ep_b600#1", **systole),
            weighted(7, 0, SeriesNumber=5, SequenceName="ep_b0", SeriesDescription="b0", **systole),
            *diffusion(8, SeriesNumber=7, SequenceName="ep_b600#2", **systole),
            *diffusion(SeriesNumber=6, SequenceName="ep_b600#1", TriggerTime=700, EchoTime=25),
            *diffusion(SeriesNumber=8, SequenceName="ep_b600#1", TriggerTime=300, EchoTime=70),
        ]
    )
    np.testing.assert_array_equal(found.facts["bvalue"], [*NOMINAL, 0, *NOMINAL])
    assert_ramp(found)
    assert "Other diffusion scans, which --series picks: 6, 8." in found.notes


def test_slices_stored_in_different_orders_are_matched_by_encoding(read):
    second = diffusion(depth=8)
    for one, number in zip(second, [13, 9, 14, 8, 12, 10, 11], strict=True):
        one.InstanceNumber = number
    assert_ramp(read(diffusion() + second))


def test_derived_images_are_left_out(read):
    adc = weighted(9, 0, ImageType=["DERIVED", "PRIMARY", "DIFFUSION", "ADC"])
    found = read([*diffusion(), weighted(8, 600, (0, 0, 0)), adc])
    np.testing.assert_array_equal(found.facts["bvalue"], NOMINAL)
    assert any("Left out 2 derived images" in note for note in found.notes)


@pytest.mark.parametrize("as_enhanced", [False, True])
def test_steam_with_a_spoiler_and_varying_rr(read, as_enhanced):
    images = steam(ImageComments="bspoil = 34.5")
    found = read([enhanced(images, ImageType=images[0].ImageType)] if as_enhanced else images)
    np.testing.assert_allclose(found.facts["bvalue"], [31.05, 660, 600, 456, 738, 591, 504])
    np.testing.assert_allclose(np.linalg.norm(found.facts["direction"], axis=1), 1, atol=1e-5)
    assert any("(760 to 1230 ms)" in note and "34.5 s/mm²" in note for note in found.notes)


@pytest.mark.parametrize(
    ("headers", "options", "expected"),
    [
        ({"ProtocolName": "cdti_Steam_sys"}, {}, NOMINAL * RR_MS / 1000),
        ({"SequenceName": "epSTEAM"}, {}, NOMINAL * RR_MS / 1000),
        ({"ImageComments": "bspoil (s/mm2): 30"}, {}, np.maximum(NOMINAL, 30) * RR_MS / 1000),
        ({"ImageComments": "bspoil = 30, RR = 800 ms"}, {}, np.maximum(NOMINAL, 30) * RR_MS / 800),
        ({"ImageComments": "RR 800 +/- 20"}, {"sequence": "steam"}, NOMINAL * RR_MS / 1000),
        ({}, {}, NOMINAL),
        ({}, {"sequence": "steam"}, NOMINAL * RR_MS / 1000),
        ({}, {"sequence": "steam", "spoiler_s_mm2": 20}, np.maximum(NOMINAL, 20) * RR_MS / 1000),
        ({"ImageComments": "bspoil = 30"}, {"sequence": "spin-echo"}, NOMINAL),
    ],
)
def test_steam_is_known_by_the_headers_or_by_option(read, headers, options, expected):
    np.testing.assert_allclose(read(steam(**headers), **options).facts["bvalue"], expected)


def test_a_frame_without_rr_takes_the_median(read):
    found = read(steam([900, 0, 900, 800, 900, 900, 1000]), sequence="steam")
    assert found.facts["bvalue"][1] == pytest.approx(540)
    assert any("stands in for 1 frame" in note for note in found.notes)


def test_steam_without_any_rr_is_refused(read):
    with pytest.raises(InputError, match="R–R interval, and its headers state none"):
        read(diffusion(ImageComments="bspoil = 30"))


def test_steam_slices_with_their_own_heartbeats_are_read_one_at_a_time(read):
    with pytest.raises(InputError, match=r"different R–R intervals.*--series 1-2:1"):
        read(steam() + steam(RR_MS[::-1], depth=16, SeriesNumber=2), sequence="steam")
    found = read(series="1-2:1", sequence="steam")
    np.testing.assert_allclose(found.facts["bvalue"], NOMINAL * RR_MS[::-1] / 1000)
    assert_ramp(found)


def test_a_deleted_frame_of_a_single_slice_is_named(read):
    images = diffusion()
    del images[3]
    found = read(images)
    assert_ramp(found, [0, 1, 2, 4, 5, 6])
    assert any("Series 1 is missing instance 4;" in note for note in found.notes)


def test_the_scanners_registered_copy_is_no_repetition(read):
    assert len(read(diffusion() + diffusion(9, SeriesNumber=2, ImageType=["DERIVED", "PRIMARY", "DIFFUSION"]))) == 7


def test_a_missing_diffusion_frame(read):
    with pytest.raises(InputError, match=r"slice 1 .* missing frame 6 \(b = 600"):
        read(diffusion() + diffusion(depth=8)[:-1])


@pytest.mark.parametrize(("tags", "message"), [([0x0E], "no gradient direction"), ([0x0C, 0x0E], "no b-value")])
def test_stripped_private_tags(read, tags, message):
    images = diffusion()
    for one in images:
        for tag in tags:
            one.pop(0x00191000 + tag, None)
    with pytest.raises(InputError, match=message):
        read(images)


def assert_directions(found):
    np.testing.assert_allclose(found.facts["bvalue"], NOMINAL)
    np.testing.assert_allclose(np.abs(np.sum(found.facts["direction"][1:] * DIRECTIONS * TO_LPS, axis=1)), 1)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("block", [0x11, 0xE1])
def test_a_renumbered_private_block(read, block, syntax):
    images = diffusion()
    for one in images:
        one.file_meta.TransferSyntaxUID = syntax
        one.add_new(0x00190000 | block, "LO", "SIEMENS MR HEADER")
        one[0x00190010].value = "AN ARCHIVE"
        for element in filter(None, (one.pop(0x0019100C), one.pop(0x0019100E, None))):
            one.add_new(element.tag & ~0xFF00 | block << 8, element.VR, element.value)
        one.add_new(0x0019100C, "IS", 77)
    assert_directions(read(images))


def b_matrices(entries=((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))):
    return [[b * g[i] * g[j] for i, j in entries] for b, g in zip(NOMINAL, [(0, 0, 0), *DIRECTIONS], strict=True)]


def with_public_b_matrices(matrices, stated=True):
    one = enhanced(diffusion(), ImageType=["ORIGINAL", "PRIMARY", "DIFFUSION"], Manufacturer="Bruker")
    for groups, bvalue, matrix in zip(one.PerFrameFunctionalGroupsSequence, NOMINAL, matrices, strict=True):
        names = (f"DiffusionBValue{axes}" for axes in ("XX", "XY", "XZ", "YY", "YZ", "ZZ"))
        item = dataset(DiffusionBMatrixSequence=[dataset(**dict(zip(names, map(float, matrix), strict=True)))])
        item.DiffusionBValue = float(bvalue) if stated else None
        groups.MRDiffusionSequence = [item]
    return [one]


@pytest.mark.parametrize("stated", [False, True])
def test_a_public_b_matrix(read, stated):
    assert_directions(read(with_public_b_matrices(b_matrices(), stated)))


def test_siemens_b_matrix(read):
    images = diffusion()
    for one, matrix in zip(images, b_matrices(), strict=True):
        one.pop(0x0019100E, None)
        one.add_new(0x00191027, "FD", list(map(float, matrix)))
    assert_directions(read(images))


def test_a_b_matrix_with_its_entries_misplaced_is_refused(read):
    with pytest.raises(InputError, match=r"b-matrix \(0018,9601\) that is of no one direction"):
        read(with_public_b_matrices(b_matrices([(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2)])))


def ge(**elements):
    one = image(Manufacturer="GE MEDICAL SYSTEMS", DiffusionBValue=500, **elements)
    for axis, value in enumerate([0.48, 0.6, 0.64]):
        one.add_new(0x001910BB + axis, "DS", value)
    return [one]


def test_ge_without_a_phase_axis_names_the_element(read):
    with pytest.raises(InputError, match=r"lack the phase-encoding direction \(0018,1312\)"):
        read(ge())


@pytest.mark.parametrize(
    ("plane", "phase", "position", "caution"),
    [
        ("axial", "COL", "HFS", None),
        ("coronal", "COL", "HFS", "nearest to coronal."),
        ("axial", "ROW", "FFS", "along rows and a patient not head first"),
    ],
)
def test_a_vendors_frame_that_is_not_validated_is_named(read, plane, phase, position, caution):
    found = read(ge(axes=np.array(PLANES[plane]), InPlanePhaseEncodingDirection=phase, PatientPosition=position))
    cautions = [note for note in found.notes if "not validated" in note]
    assert [caution in note for note in cautions] == ([True] if caution else [])


def test_united_imagings_private_elements_outrank_the_public_ones(read):
    one = image(Manufacturer="UIH", DiffusionBValue=1000, DiffusionGradientOrientation=[1, 0, 0])
    block = one.private_block(0x0065, "Image Private Header", create=True)
    block.add_new(0x09, "FD", 929.75)
    block.add_new(0x37, "FD", [0, 1, 0])
    found = read([one])
    assert found.facts["bvalue"] == [929.75]
    np.testing.assert_allclose(found.facts["direction"][0], SHORT_AXIS[1] * TO_LPS, atol=1e-5)


def test_two_cardiac_phases_in_one_series_never_share_a_tensor(read):
    images = diffusion(TriggerTime=300) + diffusion(7, TriggerTime=750)
    images[3].TriggerTime = 100  # A mis-trigger is no phase of its own.
    late = read(images)
    assert_ramp(late, range(7, 14))
    assert "at 750 ms" in late.notes[0]
    assert "Other diffusion scans, which --series picks: 1.1." in late.notes
    np.testing.assert_array_equal(read(series="1.1").facts["trigger_time_ms"], [300, 300, 300, 100, 300, 300, 300])


def test_slices_taken_one_after_another_in_a_beat_are_one_scan(read):
    assert read(diffusion(TriggerTime=300) + diffusion(depth=8, TriggerTime=500)).grid.shape[2] == 2


def timed(gaps_ms, rr=(0,) * 7, **elements):
    images = steam(rr, TriggerTime=300, **elements)
    for one, ms in zip(images, np.cumsum([0, *gaps_ms]), strict=True):
        one.AcquisitionTime = f"1015{ms / 1000:06.3f}"
    return images


def test_a_missing_interval_follows_from_the_acquisition_times(read):
    # The first image has none before it, one trigger is missed, and the patient breathes once.
    found = read(timed([1600, 1700, 2600, 1500, 20_000, 1600], ImageComments="bspoil = 30"))
    np.testing.assert_allclose(found.facts["rr_interval_ms"], [800, 800, 850, 800, 750, 800, 800])
    np.testing.assert_allclose(found.facts["bvalue"], [24, 480, 510, 480, 450, 480, 480])


def test_stated_intervals_outrank_the_acquisition_times(read):
    found = read(timed([1800] * 6, [950, 0, 950, 950, 950, 950, 950]), sequence="steam", assumed_rr_ms=950)
    np.testing.assert_allclose(found.facts["bvalue"], [0, 600 * 900 / 950, *[600] * 5])


def test_times_that_slices_share_give_no_interval(read):
    with pytest.raises(InputError, match="nor acquisition times"):
        read(timed([3200] * 6) + timed([3200] * 6, depth=8), sequence="steam")


@pytest.mark.parametrize(
    ("headers", "options", "unknown"),
    [
        ({}, {}, True),
        ({"ProtocolName": "base_slice"}, {}, True),
        ({"ProtocolName": "cdti_M2_SE"}, {}, False),
        ({"ProtocolName": "steam"}, {}, False),
        ({}, {"sequence": "spin-echo"}, False),
    ],
)
def test_a_sequence_that_the_headers_leave_open_has_both_tables(read, headers, options, unknown):
    facts = read(steam(**headers), **options).facts
    np.testing.assert_array_equal(facts["rr_interval_ms"], RR_MS)
    assert ("bvalue_if_steam" in facts) == unknown
    if unknown:
        np.testing.assert_allclose(facts["bvalue_if_steam"], NOMINAL * RR_MS / 1000)


def test_steams_options_are_refused_where_they_would_do_nothing(read):
    with pytest.raises(InputError, match="Add --sequence steam"):
        read(steam(), assumed_rr_ms=900)
