"""Diffusion's methods paragraph and the meanings of its measures, against what was done."""

import attrs

import regcore
from regcore_cohort.measures import is_measure
from regcore_dtcmr.simulator.case import simulate
from regcore_standard.dicom.reader import DicomReader
from tests.dtcmr.analysis.ring import analyse
from tests.dtcmr.study.test_gains_and_copies import RING, read, scan
from tests.standard.dicom.scanner import write
from tests.standard.dicom.test_diffusion import steam


def test_the_network_is_named_where_it_found_the_wall_and_a_reader_where_they_rejected(tmp_path):
    simulate(0, shape=(48, 48), frames=28, pixel_mm=3.0, corrupted=0).write(tmp_path)
    found = regcore.run("dtcmr-rigid", tmp_path / "dwi.nii.gz", out=tmp_path / "found").summary
    assert "by a U-Net" in found["methods"]
    assert "learnt from images simulated" in found["methods"]
    assert [
        name for name, own in found["measures"].items() if is_measure(name, own) and name not in found["meanings"]
    ] == []
    drawn = {"labels": tmp_path / "labels.nii.gz", "overrides": {"analyses.diffusion.reject": [3, 4]}}
    methods = regcore.run("dtcmr-rigid", tmp_path / "dwi.nii.gz", out=tmp_path / "drawn", **drawn).summary["methods"]
    assert "A reader rejected 2 of the images." in methods
    for absent in ("U-Net", "B-spline", "STEAM", "gain"):
        assert absent not in methods


def test_what_was_corrected_while_reading_is_said(tmp_path):
    joined = attrs.evolve(read(scan(0), scan(1, 1.6)), labels=RING.series().labels)
    assert "Scans that differed in gain were scaled" in analyse(joined, resamples=0).methods
    write(tmp_path, steam(ImageComments="bspoil = 34.5"))
    assert "corrected for each image's R–R interval" in analyse(DicomReader().read(tmp_path)).methods
