import nibabel as nib
import numpy as np
import pytest

from regcore import analyze, run
from regcore_dtcmr.simulator.case import simulate
from tests.dtcmr.segmentation.test_segmenter import dice

QUICK = {"analyses.diffusion.resamples": 0}


def verdicts(result):
    return [check["passed"] for check in result.summary["checks"] if check["name"] == "found_wall"]


def assert_measured_alike(found, drawn):
    assert found["mean_diffusivity_mm2_s"] == pytest.approx(drawn["mean_diffusivity_mm2_s"], rel=0.03)
    assert found["e2a_deg"] == pytest.approx(drawn["e2a_deg"], abs=3)


def test_a_slice_is_measured_without_labels_and_the_users_replace_those_found(tmp_path):
    case = simulate(1, frames=21, corrupted=0, protocol="steam", snr=25)
    result = run("dtcmr", case.series(), out=tmp_path / "out", reference=0, overrides=QUICK)
    found, wall, sectors = result.measures, result.series.mask("wall"), nib.load(result.folder / "maps/sectors.nii.gz")
    sectors = sectors.get_fdata().copy()
    assert dice(wall, case.labels == 2) > 0.85
    assert verdicts(result) == verdicts(analyze(result.folder)) == [True]
    assert analyze(result.folder, labels=result.folder / "input/labels.nii.gz").measures == found

    drawn = analyze(result.folder, labels=nib.Nifti1Image(case.labels, case.affine))
    assert np.array_equal(drawn.series.mask("wall"), case.labels == 2)
    assert verdicts(drawn) == []
    assert_measured_alike(found, drawn.measures)
    alike = sectors == nib.load(result.folder / "maps/sectors.nii.gz").get_fdata()
    assert alike[wall & (case.labels == 2)].mean() > 0.85


def test_without_a_heart_there_are_no_figures_and_labels_are_asked_for(tmp_path):
    series = simulate(1, shape=(48, 48), frames=14, corrupted=0).series()
    noise = np.random.default_rng(0).rayleigh(size=series.stack().shape)
    result = run("dtcmr", series.with_frames(noise), out=tmp_path / "out", overrides=QUICK)
    assert result.series.labels is None
    assert "mean_diffusivity_mm2_s" not in result.measures
    assert any("--labels" in note for note in result.summary["notes"])


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_the_shared_slices_measure_as_with_their_labels(number, data, tmp_path):
    case = data / "dtcmr" / f"sim-{number}"
    result = run("dtcmr", case / "dwi.nii.gz", out=tmp_path / "out", reference=0, overrides=QUICK)
    found, wall = result.measures, result.series.mask("wall")
    drawn = analyze(result.folder, labels=case / "labels.nii.gz")
    assert dice(wall, drawn.series.mask("wall")) >= 0.88
    assert_measured_alike(found, drawn.measures)
