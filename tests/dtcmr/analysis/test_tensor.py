import numpy as np
import pytest
from dipy.core.gradients import gradient_table
from dipy.reconst import dti
from hypothesis import given, strategies as st
from scipy.spatial.transform import Rotation

from regcore_dtcmr.analysis.gradients import lack_for_tensor
from regcore_dtcmr.analysis.tensor import eigensystem, fit_tensors, fractional_anisotropy, tensor_mode
from tests.dtcmr.analysis.ring import EIGENVALUES, SIX, encoding, signals

FITS = ("linear", "weighted", "robust", "nonlinear")


def random_tensors(count, seed=0, eigenvalues=EIGENVALUES):
    turns = Rotation.random(count, seed).as_matrix()
    return turns * eigenvalues @ turns.swapaxes(1, 2)


def noisy(count=200, sigma=3.0):
    bvalues, directions = encoding(9)
    bvalues[-14:] /= 4
    tensors = random_tensors(count)
    clean = signals(tensors, bvalues, directions)
    return tensors, clean + sigma * np.random.default_rng(1).standard_normal(clean.shape), bvalues, directions


def dipy_fit(measured, bvalues, directions, method, **options):
    return dti.TensorModel(gradient_table(bvalues, bvecs=directions), fit_method=method, **options).fit(measured.T)


@pytest.mark.parametrize(("fit", "method"), [("linear", "OLS"), ("weighted", "WLS")])
def test_least_squares_fits_equal_dipys(fit, method):
    _, measured, bvalues, directions = noisy()
    theirs, ours = dipy_fit(measured, bvalues, directions, method), fit_tensors(measured, bvalues, directions, fit)
    values, vectors = eigensystem(ours)
    np.testing.assert_allclose(ours, theirs.quadratic_form, atol=1e-10)
    np.testing.assert_allclose(values.mean(axis=1), theirs.md, rtol=1e-7)
    np.testing.assert_allclose(fractional_anisotropy(values), theirs.fa, rtol=1e-7)
    np.testing.assert_allclose(np.abs((vectors[:, 0] * theirs.evecs[..., 0]).sum(axis=1)), 1, atol=1e-9)


def test_the_nonlinear_fit_and_the_mode_equal_dipys():
    _, measured, bvalues, directions = noisy()
    theirs, ours = (
        dipy_fit(measured, bvalues, directions, "NLLS"),
        fit_tensors(measured, bvalues, directions, "nonlinear"),
    )
    np.testing.assert_allclose(ours, theirs.quadratic_form, atol=1e-8)
    np.testing.assert_allclose(tensor_mode(eigensystem(ours)[0]), theirs.mode, atol=1e-3)


def test_the_robust_fit_ignores_outliers_as_dipys_restore_does():
    truth, measured, bvalues, directions = noisy(40, sigma=1.0)
    measured[[3, 12, 30]] *= 0.3
    restore = dipy_fit(measured, bvalues, directions, "RESTORE", sigma=1.0).quadratic_form
    robust, weighted = (fit_tensors(measured, bvalues, directions, fit) for fit in ("robust", "weighted"))
    assert np.abs(robust - restore).mean() < 1e-5
    assert np.abs(robust - truth).mean() < 1.2 * np.abs(restore - truth).mean() < np.abs(weighted - truth).mean() / 4


@given(seed=st.integers(0, 10_000), fit=st.sampled_from(FITS), gain=st.floats(1e-6, 1e6))
def test_clean_signals_give_back_the_tensor_at_any_brightness(seed, fit, gain):
    tensors, (bvalues, directions) = random_tensors(3, seed), encoding(2)
    found = fit_tensors(gain * signals(tensors, bvalues, directions), bvalues, directions, fit)
    np.testing.assert_allclose(found, tensors, atol=1e-10)


@pytest.mark.parametrize("fit", FITS)
def test_negative_eigenvalues_are_not_clipped(fit):
    tensors = random_tensors(4, eigenvalues=[1.5e-3, 1e-3, -2e-4])
    found = fit_tensors(signals(tensors, *encoding()), *encoding(), fit)
    np.testing.assert_allclose(eigensystem(found)[0][:, 2], -2e-4, atol=1e-10)


def test_each_frame_keeps_its_own_b_value_as_steam_needs():
    bvalues, directions = encoding(3)
    directions[bvalues == 0], bvalues[bvalues == 0] = np.ones(3) / np.sqrt(3), 35  # the spoiler
    bvalues *= np.linspace(0.7, 1.2, len(bvalues))  # the R–R intervals
    tensors = random_tensors(4)
    found = fit_tensors(signals(tensors, bvalues, directions), bvalues, directions)
    np.testing.assert_allclose(found, tensors, atol=1e-10)


def test_a_trace_image_is_not_taken_for_an_unweighted_one():
    tensors, (bvalues, directions) = random_tensors(4), encoding()
    measured = signals(tensors, bvalues, directions)
    trace = np.exp(np.log(measured[1:]).mean(axis=0))
    found = fit_tensors(np.vstack([measured, trace]), np.r_[bvalues, 600], np.vstack([directions, np.zeros(3)]))
    np.testing.assert_allclose(found, tensors, atol=1e-10)


@pytest.mark.parametrize("fit", FITS)
def test_unusable_samples_and_empty_voxels_do_no_harm(fit):
    tensors, (bvalues, directions) = random_tensors(3), encoding(3)
    measured = signals(tensors, bvalues, directions)
    measured[4, 0], measured[:, 1] = 0, 0
    found = fit_tensors(measured, bvalues, directions, fit, usable=measured > 0)
    np.testing.assert_allclose(found, tensors * np.array([1, 0, 1])[:, None, None], atol=1e-8)


def test_what_an_encoding_lacks_is_named():
    bvalues, directions = encoding(2)
    assert lack_for_tensor(bvalues, directions) is None
    assert "only one b-value" in lack_for_tensor(np.full(6, 600.0), SIX)
    assert lack_for_tensor(bvalues[:7], np.vstack([directions[:6], -SIX[0]])).startswith("5 independent")
    angles = np.arange(14.0)
    assert lack_for_tensor(bvalues, np.c_[np.cos(angles), np.sin(angles), 0 * angles]).startswith("3 independent")
    assert lack_for_tensor(0 * bvalues, 0 * directions).startswith("0 independent")
