import math

import nibabel as nib
import numpy as np
import pytest
from dipy.core.gradients import gradient_table
from dipy.reconst.dti import TensorModel
from hypothesis import given, settings, strategies as st
from scipy import ndimage

from regcore import Context
from regcore.testing import check_demo
from regcore_dtcmr.simulator.case import simulate
from regcore_dtcmr.simulator.demo import DiffusionDemo
from regcore_dtcmr.simulator.training_cases import training_cases

CLEAN = {"snr": math.inf, "corrupted": 0, "fading": False}
# One seed of each handedness, which the test of the files checks.
SEEDS = {-1: 0, 1: 1}


@pytest.mark.parametrize("handedness", SEEDS)
def test_dipy_finds_the_true_helix_in_the_written_files(handedness, tmp_path):
    simulate(SEEDS[handedness], frames=7, pixel_mm=1.0, protocol="steam", motion=0, **CLEAN).write(tmp_path)
    image, truth = nib.load(tmp_path / "dwi.nii.gz"), dict(np.load(tmp_path / "truth.npz"))
    assert np.sign(np.linalg.det(image.affine)) == handedness
    axes = image.affine[:3, :3] / image.header.get_zooms()[:3]
    directions = (np.loadtxt(tmp_path / "dwi.bvec").T * [-handedness, 1, 1]) @ axes.T
    model = TensorModel(gradient_table(np.loadtxt(tmp_path / "dwi.bval"), bvecs=directions))
    fit = model.fit(image.get_fdata()[tuple(truth["voxels"].T)])

    fibre, long_axis = fit.evecs[..., 0], truth["long_axis_ras"]
    helix = np.degrees(np.arctan(fibre @ long_axis / (fibre * np.cross(long_axis, truth["radial_ras"])).sum(1)))
    assert np.percentile(np.abs(helix - truth["helix_deg"]), 75) < 2
    assert np.median(np.abs(fit.quadratic_form - truth["tensor_ras"])) < 2e-5


def test_the_helix_is_positive_at_the_endocardium():
    case = simulate(3, frames=2)
    wall, cavity = case.labels == 2, case.labels == 3
    assert case.helix_deg[wall & ndimage.binary_dilation(cavity)].mean() > 20


def test_the_true_motion_brings_each_frame_back():
    options = {"frames": 14, "pixel_mm": 1.5, "protocol": "steam", **CLEAN}
    moving, still = simulate(2, motion=1.5, **options), simulate(2, motion=0, **options)
    wall = moving.labels == 2
    shifts = moving.displacement_ras_mm[:, wall] @ np.linalg.inv(moving.affine[:3, :3]).T
    places = np.argwhere(wall) + shifts
    assert np.abs(shifts[..., 2]).max() < 1e-6
    assert not shifts[0].any()
    back = [ndimage.map_coordinates(f[..., 0], p.T[:2]) for f, p in zip(moving.frames, places, strict=True)]
    expected = still.frames[:, wall]
    assert np.abs(back - expected).mean() < 0.12 * np.abs(moving.frames[:, wall] - expected).mean()


def test_only_the_listed_frames_lose_signal():
    lossy, clean = (simulate(4, frames=21, motion=0, **CLEAN | {"corrupted": count}) for count in (3, 0))
    wall = clean.labels == 2
    kept = lossy.frames[:, wall].mean(1) / clean.frames[:, wall].mean(1)
    assert np.flatnonzero(kept < 0.9).tolist() == list(lossy.corrupted_frames)
    assert len(lossy.corrupted_frames) == 3
    assert np.delete(kept, lossy.corrupted_frames) == pytest.approx(1)


def test_the_noise_is_what_was_asked_for():
    noisy, clean = (simulate(5, frames=14, motion=0, **CLEAN | {"snr": snr}) for snr in (25, math.inf))
    wall = clean.labels == 2
    assert clean.frames[0, wall].mean() / (noisy.frames - clean.frames)[:, wall].std() == pytest.approx(25, rel=0.15)


@pytest.mark.parametrize(("protocol", "bright"), [("steam", False), ("spin-echo", True)])
def test_blood_is_bright_only_in_unweighted_spin_echo(protocol, bright):
    case = simulate(6, frames=2, protocol=protocol, motion=0, **CLEAN)
    blood, wall = (np.median(case.frames[:, case.labels == label], axis=1) for label in (3, 2))
    assert (blood > wall / 2).tolist() == [bright, False]


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32), shape=st.tuples(st.integers(48, 70), st.integers(48, 70)), motion=st.floats(0, 4))
def test_any_case_has_a_whole_heart_and_motion_without_folds(seed, shape, motion):
    case = simulate(seed, shape=shape, frames=5, motion=motion)
    assert case.frames.shape == (5, *shape, 1)
    assert np.isfinite(case.frames).all()
    wall = case.labels[..., 0] == 2
    assert wall[1:-1, 1:-1].sum() == wall.sum() > 30
    gradient = np.stack(np.gradient(case.motion.from_reference(), axis=(1, 2)), axis=-1)
    assert np.linalg.det(np.eye(2) + gradient).min() > 0


def test_training_cases_differ_repeat_with_the_seed_and_have_no_labels():
    first, again = (training_cases(Context(seed=1), 2) for _ in range(2))
    assert np.array_equal(first[1].stack(), again[1].stack())
    assert not np.array_equal(first[0].frames[0], first[1].frames[0])
    assert first[0].labels is None


def test_the_demo_says_that_it_is_simulated():
    check_demo(DiffusionDemo())
    series = DiffusionDemo().example().series
    assert "simulated" in series.notes[0]
    assert series.labels is not None
