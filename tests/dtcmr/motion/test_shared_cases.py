import nibabel as nib
import numpy as np
import pytest

from regcore import analyze, run
from tests.dtcmr.analysis.ring import apart


@pytest.mark.parametrize("name", ["sim-2", "sim-3"])
def test_the_hardest_simulated_cases(data, tmp_path, name):
    case = data / "dtcmr" / name
    truth, result = dict(np.load(case / "truth.npz")), run("dtcmr", case / "dwi.nii.gz", out=tmp_path / "out")
    points = result.series.grid.to_world(truth["voxels"])
    assert np.linalg.norm(result.move_points(points) - points - truth["displacement_ras_mm"], axis=-1).mean() < 0.7
    assert result.measures["rejected_frames"] == truth["corrupted_frames"].tolist()

    result = analyze(result.folder, labels=case / "labels.nii.gz")
    helix = nib.load(result.folder / "maps/helix.nii.gz").get_fdata()[*truth["voxels"].T]
    assert apart(helix, truth["helix_deg"]).mean() < 6
    assert result.measures["rejected_frames"] == truth["corrupted_frames"].tolist()


@pytest.mark.parametrize(
    ("name", "eigenvalues", "helix"),
    [("indi-static", (1.7, 1.0, 0.75), (45, -45)), ("indi-moving", (2.0, 1.0, 0.5), (26, -29))],
)
def test_indis_phantoms_from_their_dicom_folders(data, tmp_path, name, eigenvalues, helix):
    case = data / "dtcmr" / name
    measures = run("dtcmr", case / "dicom", labels=case / "labels.nii.gz", out=tmp_path / "out").measures
    np.testing.assert_allclose(1e3 * np.array(measures["eigenvalues_mm2_s"]), eigenvalues, atol=0.1)
    assert measures["negative_eigenvalue_percent"] <= 2
    angles = ("helix_at_25_percent_deg", "helix_at_75_percent_deg", "transverse_deg", "e2a_deg")
    np.testing.assert_allclose([measures[angle] for angle in angles], (*helix, 0, 60), atol=5)
