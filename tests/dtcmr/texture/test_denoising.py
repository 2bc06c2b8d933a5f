import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

from regcore import Context, Series
from regcore.testing import check_preprocessor, example_series
from regcore_dtcmr.simulator.case import simulate
from regcore_dtcmr.texture.denoising import PCADenoising, holds_signal, is_autocorrelated, noise_power
from tests.grids import oblique_grid, restored


def test_it_conforms():
    check_preprocessor(PCADenoising(), example_series(3, frames=12))


@given(frames=st.integers(10, 80), shape=st.tuples(st.integers(2, 14), st.integers(2, 14)))
def test_the_mean_image_is_kept_and_no_variance_is_added(frames, shape):
    stack = np.random.default_rng(frames).gamma(2, size=(frames, *shape, 1))
    denoised = PCADenoising().process(Series.on_grid(stack, oblique_grid((*shape, 1))), Context()).stack()
    np.testing.assert_allclose(denoised.mean(0), stack.mean(0), atol=1e-4)
    assert denoised.var(0).sum() <= stack.var(0).sum() * 1.001


def test_the_noise_fit_continues_a_parabola_under_the_signal():
    noise = 10 - 0.2 * np.arange(30) + 0.002 * np.arange(30) ** 2
    signal = np.r_[900, 75, 20, 5, np.zeros(26)]
    assert noise_power(noise + signal) == pytest.approx(noise)
    assert np.flatnonzero(holds_signal(noise + signal, 0.97)).tolist() == [0, 1]
    assert np.flatnonzero(holds_signal(noise + signal, 0.99)).tolist() == [0, 1, 2]


def test_only_slowly_varying_components_are_autocorrelated():
    frames = np.arange(60)
    components = np.stack([np.cos(2 * np.pi * frames / period) for period in (30, 8, 2)], axis=1)
    assert is_autocorrelated(components, 3).tolist() == [True, False, False]
    assert is_autocorrelated(components, 1).tolist() == [True, True, False]
    assert not is_autocorrelated(components, 0).any()


@pytest.mark.parametrize(("patch_mm", "left"), [(32.0, 0.85), ("slice", 0.95)])
def test_denoising_brings_frames_nearer_the_noise_free_ones(patch_mm, left):
    noisy, clean = (simulate(4, shape=(48, 48), snr=snr) for snr in (12, math.inf))
    denoised = PCADenoising(patch_mm=patch_mm).process(noisy.series(), Context()).stack()
    assert (denoised - clean.frames).std() < left * (noisy.frames - clean.frames).std()


def test_neither_the_stored_order_nor_other_slices_matter():
    voxels = np.random.default_rng(0).gamma(2, size=(37, 30, 2, 15))
    grid = oblique_grid(voxels.shape[:3], (2.5, 3.0, 8.0))

    def denoised(array, grid):
        series = Series.on_grid(np.moveaxis(array, -1, 0), grid)
        return np.moveaxis(PCADenoising().process(series, Context()).stack(), 0, -1)

    plain = denoised(voxels, grid)
    storage = ((2, 1, 0), (1, 2))
    np.testing.assert_allclose(
        denoised(*restored(voxels, grid, *storage)), restored(plain, grid, *storage)[0], atol=1e-4
    )
    np.testing.assert_allclose(denoised(voxels[:, :, 1:], grid.crop(grid.slice_box(1))), plain[:, :, 1:], atol=1e-4)


def test_a_blank_series_stays_blank():
    series = Series.on_grid(np.zeros((12, 20, 20, 1)), oblique_grid((20, 20, 1)))
    assert not PCADenoising().process(series, Context()).stack().any()


def test_too_few_frames_pass_unchanged_with_a_note():
    series, context = simulate(0, shape=(48, 48), frames=7).series(), Context()
    assert PCADenoising().process(series, context) is series
    assert "skipped" in context.notes[0]
