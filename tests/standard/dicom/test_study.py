import numpy as np
import pytest
from pydicom import uid

from regcore import InputError
from regcore_standard.dicom import header
from regcore_standard.dicom.inspection import inspect
from regcore_standard.dicom.reader import DicomReader
from tests.standard.dicom.scanner import AXIAL, FOUR_CHAMBER, assert_ramp, cine, cine_slice, diffusion, write


def test_every_cine_view_is_read_with_the_stack_as_the_main_one(tmp_path):
    flow = cine_slice(0, 4, axes=AXIAL, EchoTime=2.8)
    views = cine(EchoTime=1.3) + cine_slice(0, 3, frames=7, axes=FOUR_CHAMBER, EchoTime=1.4)
    write(tmp_path, views + flow + diffusion(SeriesNumber=30))
    study = DicomReader().read_study([tmp_path])
    assert (study.main, {name: len(one) for name, one in study.items()}) == ("scan-10-13", {study.main: 5, "scan-3": 7})
    for series in study.values():
        assert_ramp(series)
    assert "Other cine scans, which --series picks: 4." in study.notes
    assert list(DicomReader(series=3).read_study([tmp_path])) == ["scan-3"]


def test_a_damaged_view_costs_only_itself(tmp_path):
    path = write(tmp_path, cine() + cine_slice(0, 3, axes=FOUR_CHAMBER))[-1]
    path.write_bytes(path.read_bytes()[:-20])
    study = DicomReader().read_study([tmp_path])
    assert list(study) == ["scan-10-13"]
    assert study.notes[0].startswith("Left out cine scan 3")
    assert path.name not in str(study.all_notes)


@pytest.mark.parametrize(("size", "weight", "area"), [(1.8, 80, 2.0), (180, 80, 2.0), (0, 80, None), (1.8, 1, None)])
def test_height_and_weight_are_kept_only_as_body_surface_area(tmp_path, size, weight, area):
    write(tmp_path, cine_slice(0, PatientSize=size, PatientWeight=weight))
    facts = DicomReader().read_study([tmp_path]).main_series.facts
    assert {name: set(values) for name, values in facts.items()} == ({"body_surface_area_m2": {area}} if area else {})


def steam(depth, series, rr_ms, trigger_ms=300):
    return diffusion(
        depth=depth, SeriesNumber=series, NominalInterval=rr_ms, TriggerTime=trigger_ms, ProtocolName="STEAM"
    )


def test_diffusion_slices_keep_their_own_frames_and_b_values(tmp_path):
    write(tmp_path, steam(0, 1, 800) + steam(0, 2, 900) + steam(16, 3, 1200) + steam(16, 4, 1000, 700))
    study = DicomReader().read_study([tmp_path])
    found = [(set(one.facts["bvalue"]) - {0}, one.facts["trigger_time_ms"][0]) for one in study.values()]
    assert found == [({480, 540}, 300), ({720}, 300), ({600}, 700)]
    assert_ramp(study["scan-1-3-slice-1"])
    assert inspect(tmp_path).faults == ()


def test_diffusion_slices_that_share_them_stay_a_stack(tmp_path):
    write(tmp_path, steam(0, 1, 800) + steam(16, 2, 800))
    assert [one.grid.shape[2] for one in DicomReader().read_study([tmp_path]).values()] == [2]


def test_a_deflated_file_is_measured_before_it_is_inflated(tmp_path, monkeypatch):
    images = cine_slice(0)
    for one in images:
        one.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    write(tmp_path, images)
    np.testing.assert_array_equal(DicomReader().read(tmp_path).frames[0][..., 0], images[0].pixel_array.T)
    monkeypatch.setattr(header, "_MOST_INFLATED_BYTES", 300)
    with pytest.raises(InputError, match="inflates to over 300 bytes"):
        DicomReader().read(tmp_path)
