"""An outline changes the slice that the reader saw, whatever labels a series has and however they are stored."""

import attrs
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import ndimage

import regcore
from regcore import Labels, Study
from regcore_cine.analysis.counting import frame_labels
from regcore_cine.analysis.strain import Strain, measured_wall
from regcore_heart.ordering import Ordering
from regcore_heart.structures import CAVITY, WALL
from regcore_heart.structures.drawing import enclosed, with_loops
from regcore_standard.viewer import Edit, mask_paths
from tests.cine.analysis.hearts import phantom, segmented, true_labels
from tests.review.reviewing import circle

SLICE = 6


def out_of_order():
    slices, lags = np.arange(13), np.zeros(13, int)
    slices[[SLICE, 8]], lags[SLICE] = (8, SLICE), 2
    ordering, series = Ordering(slices, lags), phantom().series
    values = ordering.inverse.mended(true_labels(), 2)
    series = attrs.evolve(series, labels=Labels(values[0], series.labels.names), facts=ordering.facts(8))
    return segmented(series, automatic=True, values=values)


def numbered(*numbers):
    return attrs.evolve(phantom().series, labels=Labels(np.array(numbers)[phantom().series.labels.values]))


def counted(series):
    prepared = Strain().prepare(series)
    labels = frame_labels(prepared, measured_wall(Strain(), prepared))
    return attrs.evolve(labels, given=labels.complete).image()


@pytest.mark.parametrize("end_systole", [False, True])
@pytest.mark.parametrize(
    ("make", "with_segmenter"),
    [(out_of_order, False), (lambda: numbered(0, 3, 2, 1), True), (lambda: numbered(0, 0, 1, 0), True)],
    ids=["out of order", "other numbers", "the wall alone"],
)
def test_an_outline_lands_in_the_image_that_was_shown(make, with_segmenter, end_systole):
    named = regcore.load_spec("cine").labels.name_labels
    series, frame = segmented(named(make())) if with_segmenter else make(), phantom().end_systole * end_systole
    before = counted(series)
    line = circle(np.argwhere(before[:, :, SLICE, frame] == CAVITY).mean(axis=0), 4.2, 32)
    lines = {"endocardium": [line]}
    edit = Edit(tool="outline", series="main", frame=frame, slice=SLICE, lines=lines, changed=lines)
    labels = Strain().change_for(edit, Study.of(series)).labels
    after = counted(Strain().edits_in(series, named(attrs.evolve(series, labels=labels))))
    expected = before[..., frame].copy()
    expected[:, :, SLICE] = np.where(enclosed([line], before.shape[:2]), CAVITY, expected[:, :, SLICE].clip(max=WALL))
    assert (expected != before[..., frame]).sum() > 20
    np.testing.assert_array_equal(after[..., frame], expected)


def test_a_new_long_axis_wall_leaves_the_users_other_labels():
    values, grid = np.zeros((40, 40, 1), int), regcore.Grid((40, 40), np.eye(4))
    values[0], values[20] = 9, 5
    series = regcore.Series.on_grid([values] * 2, grid, labels=Labels(values, {"wall": 5}, other_frames={1: values}))
    inner, outer = (circle((20, 20), radius, 32)[:24] for radius in (8, 12))
    lines = {"endocardium": [inner], "epicardium": [outer]}
    edit = Edit(tool="long-axis", series="main", frame=0, slice=0, lines=lines, changed=lines)
    labels = Strain().change_for(edit, Study.of(series)).labels
    assert (labels.values == 5).sum() == pytest.approx(np.pi * (12**2 - 8**2) * 23 / 32, rel=0.1)
    assert (labels.values[0] == 9).all() and labels.other_frames.keys() == {1}


@given(st.integers(0, 1000))
def test_a_line_that_is_not_moved_gives_its_mask_back(seed):
    mask = np.random.default_rng(seed).random((9, 11)) < 0.5
    (points,) = mask_paths({(0, 0): mask}).values()
    lines = [own[np.isfinite(own[:, 0])] for own in np.split(points, np.flatnonzero(np.isnan(points[:, 0])))]
    np.testing.assert_array_equal(enclosed(lines, mask.shape), mask)


@given(st.sampled_from(["endocardium", "epicardium"]), st.floats(15, 25), st.floats(4, 12))
def test_an_outline_that_crosses_the_other_leaves_a_closed_wall(name, middle, radius):
    ring = {"endocardium": [circle((20, 20), 6, 32)], "epicardium": [circle((20, 20), 10, 32)]}
    values = with_loops(with_loops(np.zeros((40, 40), int), ring), {name: [circle((middle, 20), radius, 32)]})
    assert (values == CAVITY).any()
    assert values[ndimage.binary_dilation(values == CAVITY)].min() == WALL
