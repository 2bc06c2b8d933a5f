import numpy as np
import pytest
from scipy import ndimage

from regcore import jacobians, load_spec, move_points, read_series, register, run
from regcore_dtcmr.analysis.angles import helix_angle
from regcore_dtcmr.analysis.tensor import eigensystem, fit_tensors
from regcore_dtcmr.simulator.case import simulate


def errors(spec, folder):
    """The mean errors of motion (mm) and of the helix angle (degrees), and the least Jacobian in the slice."""
    spec, truth = load_spec(spec), dict(np.load(folder / "truth.npz"))
    series = read_series(spec, [folder / "dwi.nii.gz"], reference=0)
    transform, frames = register(spec, series).transform, np.arange(len(series))
    points = series.grid.to_world(truth["voxels"])
    moved = move_points(transform, points, frames)

    kept = np.setdiff1d(frames, truth["corrupted_frames"])
    pixels = series.grid.to_index(moved)[..., :2]
    signals = np.array([ndimage.map_coordinates(series.frames[f][..., 0], pixels[f].T, mode="nearest") for f in kept])
    fibres = eigensystem(fit_tensors(signals, series.facts["bvalue"][kept], series.facts["direction"][kept]))[1][:, 0]
    helix = helix_angle(fibres, truth["radial_ras"], truth["long_axis_ras"])
    return (
        np.linalg.norm(moved - points - truth["displacement_ras_mm"], axis=-1).mean(),
        np.abs((helix - truth["helix_deg"] + 90) % 180 - 90).mean(),
        np.linalg.det(jacobians(transform, series.grid.points()[::2, ::2], frames)).min(),
    )


@pytest.mark.parametrize("spec", ["dtcmr-noisy", "dtcmr-denoised", "dtcmr-texture"])
def test_each_preset_beats_a_shift_on_a_new_case_with_much_motion(spec, tmp_path):
    simulate(40, shape=(56, 56), frames=35, protocol="steam", snr=20, motion=2.5).write(tmp_path)
    motion_mm, helix_deg, least_jacobian = errors(spec, tmp_path)
    rigid = errors("dtcmr-rigid", tmp_path)
    assert motion_mm < min(1.2, rigid[0])
    assert helix_deg < rigid[1]
    assert least_jacobian > 0


def test_the_whole_method_on_real_anatomy_from_another_simulator(data):
    motion_mm, helix_deg, least_jacobian = np.transpose(
        [errors("dtcmr-texture", data / "dtcmr" / f"sim-{number}") for number in range(1, 5)]
    )
    assert motion_mm.mean() <= 1.2
    assert helix_deg.mean() <= 9
    assert least_jacobian.min() > 0


def test_the_fields_move_the_original_frames_and_the_report_shows_each_step(tmp_path):
    case = simulate(41, shape=(48, 48), frames=14, snr=10, protocol="steam", motion=0, corrupted=0)
    result = run("dtcmr-texture", case.series(labelled=True), reference=0, out=tmp_path / "result")
    # Cleaned frames would have lost their noise, and their own contrast.
    assert np.diff(result.registered, axis=1).std((1, 2, 3)) == pytest.approx(
        np.diff(case.frames, axis=1).std((1, 2, 3)), rel=0.2
    )
    assert result.registered[0] == pytest.approx(case.frames[0], abs=0.1)
    report = (result.folder / "report.html").read_text(encoding="utf-8")
    assert "After pca" in report
    assert "After contrast-vae" in report
