"""Mapping series keep the time of each frame, wherever it is stored, and are told from cine."""

import json
import shutil
import subprocess

import numpy as np
import pytest

import regcore
from regcore import InputError
from regcore_standard.dicom.conversion import convert
from regcore_standard.dicom.inspection import inspect
from tests.standard.dicom.scanner import FOUR_CHAMBER, assert_ramp, cine, cine_slice, dataset, enhanced, image, write

TIMES_MS = [100, 180, 1100, 1180, 2100, 2180, 3100, 4100]  # MOLLI 5(3)3, sorted as scanners export it
BEATS = [0, 8, 1, 9, 2, 10, 3, 4]


def shots(stated, times_ms=TIMES_MS, series=41, **shared):
    """`stated` gives the elements that hold an image's time."""
    return [
        image(
            frame=n,
            **{"SeriesNumber": series, "InstanceNumber": n + 1, "AcquisitionTime": f"1030{10 + beat}"}
            | {"TriggerTime": 600, **shared, **stated(ms)},
        )
        for n, (ms, beat) in enumerate(zip(times_ms, BEATS, strict=False))
    ]


def molli(**shared):
    return shots(lambda ms: {"InversionTime": ms}, **shared)


def with_private(holder, creator, tag, vr, value):
    holder.private_block(tag >> 16, creator, create=True).add_new(tag & 0xFF, vr, value)
    return holder


@pytest.mark.parametrize(
    ("fact", "stated"),
    [
        ("inversion", lambda ms: {"InversionTime": ms}),
        ("inversion", lambda ms: {"InversionTimes": [ms, 1.7e308]}),
        ("inversion", lambda ms: {"InversionTime": ms, "TriggerTime": 500 + ms / 10}),
        ("inversion", lambda ms: {"InversionTime": 100, "ImageComments": f"TIeff {ms} ms"}),
        ("inversion", lambda ms: {"InversionTime": 100, "TriggerTime": ms}),
        ("inversion", lambda ms: {"TriggerTime": ms, "CardiacNumberOfImages": 8, "AcquisitionTime": "103000"}),
        ("saturation", lambda ms: {"ImageComments": f"TS {ms} ms"}),
        ("t2_preparation", lambda ms: {"ImageComments": f"RR 980, T2 prep. duration = {ms} ms"}),
        ("echo", lambda ms: {"EchoTime": ms}),
        ("echo", lambda ms: {"EchoTime": ms, "EchoNumbers": TIMES_MS.index(ms) + 1}),
        ("inversion", lambda ms: {"InversionTime": ms, "SeriesNumber": 50 + TIMES_MS.index(ms)}),
    ],
)
def test_each_frame_keeps_its_time_and_the_cine_is_passed_over(read, fact, stated):
    found = read(shots(stated) + cine(frames=2), content="mapping")
    assert_ramp(found)
    assert found.facts.keys() - {"acquisition_time_ms"} == {f"{fact}_time_ms"}
    assert found.facts[f"{fact}_time_ms"].tolist() == TIMES_MS
    assert read(content="cine").grid.shape[2] == 4


def test_philips_private_delay(read):
    images = shots(lambda _: {"InversionTime": 0}, Manufacturer="Philips")
    for one, ms in zip(images, TIMES_MS, strict=True):
        with_private(one, "Philips MR Imaging DD 006", 0x20051572, "FL", ms)
    assert read(images).facts["inversion_time_ms"].tolist() == TIMES_MS


@pytest.mark.parametrize("place", ["modifier", "comments", "siemens", "philips"])
def test_enhanced_files_keep_their_times(read, place):
    file = enhanced(shots(lambda _: {}))
    file.SharedFunctionalGroupsSequence[0].MRModifierSequence = [dataset(InversionTimes=100.0)]
    for groups, ms in zip(file.PerFrameFunctionalGroupsSequence, TIMES_MS, strict=True):
        if place == "modifier":
            groups.MRModifierSequence = [dataset(InversionTimes=float(ms))]
        elif place == "comments":
            groups.FrameContentSequence[0].FrameComments = f"TI = {ms}"
        elif place == "siemens":
            item = with_private(dataset(), "SIEMENS MR SDI 02", 0x00211189, "FD", ms)
            with_private(groups, "SIEMENS MR SDI 02", 0x002111FE, "SQ", [item])
        else:
            item = with_private(dataset(), "Philips MR Imaging DD 006", 0x20051572, "FL", ms)
            with_private(groups, "Philips MR Imaging DD 005", 0x2005140F, "SQ", [item])
    found = read([file])
    assert_ramp(found)
    assert found.facts["inversion_time_ms"].tolist() == TIMES_MS


@pytest.mark.parametrize("sign", [{"ScanningSequence": ["GR", "IR"]}, {"SeriesDescription": "Look Locker"}])
def test_an_inversion_within_one_beat_is_no_view_of_the_cine(tmp_path, sign):
    write(tmp_path, cine() + cine_slice(0, 20, axes=FOUR_CHAMBER, **sign))
    assert list(regcore.read_study("cine", tmp_path)) == ["scan-10-13"]
    assert regcore.read_series("mapping", tmp_path).facts["inversion_time_ms"].tolist() == [0, 150, 300, 450, 600]


@pytest.mark.parametrize("trigger_ms", [lambda n: 900 * n, lambda n: 300 + 200 * (n == 5)])
def test_perfusion_is_no_mapping_series(read, trigger_ms):
    beats = [
        image(InstanceNumber=n, TriggerTime=trigger_ms(n), ScanningSequence=["GR", "IR"], InversionTime=100)
        for n in range(24)
    ]
    assert len(read(beats + molli(), content="mapping")) == 8


def test_a_cine_is_mapped_only_by_name(read):
    with pytest.raises(InputError, match=r"no mapping scan .*--series"):
        read([*cine(), image(SeriesNumber=2, axes=FOUR_CHAMBER)], content="mapping")
    assert read(content="mapping", series="10").facts["trigger_time_ms"].tolist() == [0, 150, 300, 450, 600]


def test_the_scanners_own_correction_and_map_are_passed_over(read):
    moco = molli(series=42, ImageType=["ORIGINAL", "PRIMARY", "M", "MOCO"])
    fitted = image(SeriesNumber=43, ImageType=["DERIVED", "PRIMARY", "T1 MAP"], SeriesDescription="T1Map")
    assert "scan 41" in read([*molli(), *moco, fitted], content="mapping").notes[0]


def test_a_slice_that_is_mapped_again_is_no_rescan(read, tmp_path):
    with pytest.raises(InputError, match=r"2 mapping scans: 41 .* 60 .*--series"):
        read(molli() + molli(series=60) + cine(), content="mapping")
    assert "scan 60" in read(content="mapping", series=60).notes[0]
    assert not inspect(tmp_path).faults


@pytest.mark.parametrize("name", ["T2Map_TrueFISP", ""])
def test_a_series_without_times_says_so(read, name):
    found = read(shots(lambda _: {}, TIMES_MS[:3], SeriesDescription=name) + cine(), content="mapping")
    assert_ramp(found)
    assert len(found) == 3
    assert any("state no inversion, preparation or echo time" in note for note in found.notes)


def test_a_slice_that_lacks_a_frame_is_refused(read):
    with pytest.raises(InputError, match=r"slice 1 .* has 7 frames"):
        read(molli() + molli(series=42, depth=8)[:-1])


def test_convert_writes_each_slices_times_and_they_read_back(tmp_path):
    def prepared(ms):
        return {"ImageComments": f"T2 prep. duration = {ms} ms" if ms else ""}

    write(tmp_path / "in", shots(prepared, [0, 25, 55]) + shots(prepared, [0, 30, 60], series=42, depth=8))
    convert(tmp_path / "in", tmp_path / "t2.nii")
    written = json.loads((tmp_path / "t2.json").read_text())["RegcoreFacts"]
    assert written == {
        "t2_preparation_time_ms": [[None, None], [25, 30], [55, 60]],
        "acquisition_time_ms": [0, 8e3, 1e3],
    }
    assert sorted(path.name for path in tmp_path.glob("t2*")) == ["t2.json", "t2.nii"]
    again = regcore.read_series("mapping", tmp_path / "t2.nii")
    assert_ramp(again)
    np.testing.assert_array_equal(again.facts["t2_preparation_time_ms"], [[np.nan] * 2, [25, 30], [55, 60]])


def test_the_times_lie_beside_the_registered_frames(tmp_path):
    write(tmp_path / "in", molli() + cine_slice(0))
    quick = {"stages.slices.stages.deform.steps": 1, "analyses.alignment": False}
    result = regcore.run("mapping", tmp_path / "in", overrides=quick, out=tmp_path / "out", threads=1)
    regcore.analyze(result.folder)
    assert regcore.read_image(result.folder / "registered.nii.gz").facts["inversion_time_ms"].tolist() == TIMES_MS


def test_a_folder_for_each_time(tmp_path):
    folders = [write(tmp_path / name, [one])[0].parent for name, one in zip("abc", molli(), strict=False)]
    assert regcore.read_series("mapping", folders).facts["inversion_time_ms"].tolist() == TIMES_MS[:3]


@pytest.mark.skipif(not shutil.which("dcm2niix"), reason="needs dcm2niix")
@pytest.mark.parametrize(
    ("images", "fact"),
    [
        (lambda: shots(lambda ms: {"EchoTime": ms, "EchoNumbers": TIMES_MS.index(ms) + 1}), "echo_time_ms"),
        (lambda: shots(lambda ms: {"TriggerTime": ms}, Manufacturer="Philips"), "trigger_time_ms"),
    ],
)
def test_dcm2niix_files_give_the_same_frames_and_times(tmp_path, images, fact):
    write(tmp_path / "in", images())
    subprocess.run(["dcm2niix", "-o", tmp_path, tmp_path / "in"], check=True, capture_output=True)
    found = regcore.read_series("mapping", sorted(tmp_path.glob("*.nii")))
    assert_ramp(found)
    assert found.facts[fact].tolist() == TIMES_MS
