"""Outlines that agree in time and along the axis, and slices that are put right."""

import functools

import attrs
import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy import ndimage
from skimage.morphology import convex_hull_image

import regcore
from regcore import Context, Series
from regcore_heart.ordering import Ordering
from regcore_heart.segmentation.extent import spanned_slices
from regcore_heart.segmentation.key_frames import Blends
from regcore_heart.segmentation.outlines import fields_of, outlines_of
from regcore_heart.segmentation.segmenter import ShortAxisUNet

EVERYWHERE = np.ones((2, 40, 40), bool)
RADII = np.hypot(*np.indices((40, 40)) - 19.5)


def solidity(mask):
    return mask.sum() / convex_hull_image(mask, offset_coordinates=False).sum()


@functools.cache
def segmented(folder):
    series = regcore.read_nifti(folder / "cine.nii.gz")
    return series, ShortAxisUNet().segment(series, Context())


@given(st.integers(0, 1000))
def test_no_cavity_is_torn(seed):
    masks = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(3, 4, 40, 40)), (0, 0, 2, 2)) > -0.05
    assert all(solidity(left == 3) > 0.8 for left in outlines_of(masks, EVERYWHERE)[0] if (left == 3).sum() > 20)


@pytest.mark.parametrize("presence", [1, 0.5, 0.25])
def test_doubt_of_a_slice_lowers_its_presence_and_keeps_its_shape(presence):
    unevenness = 1 - (1 - presence) * np.linspace(0, 0.6, 40)
    cavity, wall = (presence * unevenness * own for own in (RADII < 10, (RADII >= 10) & (RADII < 15)))
    odds, found = fields_of(
        torch.tensor(np.array([[1 - cavity - wall, 0 * wall, wall, cavity]])), torch.tensor(EVERYWHERE)
    )
    np.testing.assert_array_equal(outlines_of(odds.transpose(0, 1).numpy() > 0, EVERYWHERE)[0][0] == 3, RADII < 10)
    assert found[0, 0] == pytest.approx(presence * unevenness.mean(), abs=0.02)


@given(st.integers(0, 1000), st.integers(0, 11), st.integers(1, 11))
def test_each_end_moves_in_and_out_once(seed, end_diastole, systole):
    evidence = np.random.default_rng(seed).uniform(-0.5, 0.5, (12, 7))
    spanned = spanned_slices(evidence, 3, [(end_diastole, (end_diastole + systole) % 12)])
    assert (np.abs(np.diff(spanned.astype(int), axis=1, prepend=0, append=0)).sum(axis=1) == 2).all()
    beat = np.roll(spanned, -end_diastole, axis=0).astype(int)
    steps = np.diff(beat, axis=0, append=beat[:1])
    assert (steps[:systole] <= 0).all() and (steps[systole:] >= 0).all()


def test_only_the_corners_of_a_path_are_key_frames():
    corners = np.random.default_rng(0).normal(size=(4, 50))
    images = np.array([np.interp(range(20), (0, 7, 12, 19), column) for column in corners.T]).T
    blends = Blends(images)
    assert blends.key_frames().tolist() == [0, 7, 12, 19]
    np.testing.assert_allclose(blends.weights(blends.key_frames()) @ corners, images, atol=1e-9)


@given(st.permutations(range(5)), st.lists(st.integers(-6, 6), min_size=5, max_size=5))
def test_an_ordering_is_undone_by_its_inverse(slices, lags):
    ordering, values = Ordering(np.array(slices), np.array(lags)), np.arange(70).reshape(7, 2, 5)
    np.testing.assert_array_equal(ordering.inverse.mended(ordering.mended(values, 1), 1), values)


@pytest.mark.parametrize("name", ["sunnybrook-101", "stacom-v1"])
def test_a_real_beats_base_is_whole_and_descends_once(name, data):
    series, found = segmented(data / "cine" / name)
    cavities = np.moveaxis(found.values[:, *found.box] == 3, 3, 1)
    held = cavities.any(axis=(2, 3))
    assert (held != np.roll(held, 1, axis=0)).sum(axis=0).max() <= 2
    assert min(solidity(cavity) for cavity in cavities[held] if cavity.sum() > 20) > 0.8
    volumes = cavities.sum(axis=(1, 2, 3))
    assert volumes[0] > 0.95 * volumes.max()
    assert not Ordering.of(attrs.evolve(series, facts=found.facts))


def test_the_reference_frame_changes_no_label(data):
    series, found = segmented(data / "cine/sunnybrook-101")
    np.testing.assert_array_equal(
        ShortAxisUNet().segment(attrs.evolve(series, reference=7), Context()).values, found.values
    )


def test_a_spoilt_stack_is_put_right_and_its_files_stay_as_it_was_stored(data, tmp_path):
    series, found = segmented(data / "cine/sunnybrook-101")
    spoiling = Ordering(np.array([0, 1, 2, 3, 4, 6, 5, 7, 8, 9, 10, 11]), -6 * (np.arange(12) == 4))
    box = np.s_[50:210, 60:220, :]
    frames = spoiling.mended(series.crop(box).frames, 2)
    spoilt = Series.on_grid(frames, series.grid.crop(box), times_s=series.times_s)
    result = regcore.run("cine", spoilt, out=tmp_path / "result", overrides={"stages.track.steps": 1})
    volumes = (found.values == 3).sum(axis=(1, 2, 3)) * np.prod(series.grid.spacing) / 1000
    assert result.tables["ventricle"]["cavity_volume_ml"][:4] == pytest.approx(volumes[:4], rel=0.02)
    assert "slice 4 by +6" in " ".join(result.summary["notes"])
    np.testing.assert_array_equal(result.series.stack(), frames)
    labels = regcore.read_nifti(result.folder / "maps/labels.nii.gz").stack()
    expected = spoiling.mended(found.values[:, *box], 2)
    assert ((labels == 3) & (expected == 3))[..., 4:7].sum() > 0.97 * (expected == 3)[..., 4:7].sum()
    settings = {"analyses.strain.end_diastole": 0, "analyses.strain.count_at_end_diastole": [1]}
    before = result.measures
    again = regcore.analyze(result.folder, labels=result.folder / "maps/labels.nii.gz", overrides=settings)
    assert again.summary["edits"]["settings"] == settings
    assert 5 < again.measures["end_diastolic_volume_ml"] - before["end_diastolic_volume_ml"] < 16  # its own outline
    for name in ("end_systolic_volume_ml", "peak_circumferential_engineering_strain_percent"):
        assert again.measures[name] == pytest.approx(before[name])
