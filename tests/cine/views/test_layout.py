import attrs
import numpy as np
import pytest
import torch

from regcore import Grid, Series, Study
from regcore_cine.analysis.counting import frame_labels
from regcore_cine.phantoms.study import CineStudy
from regcore_cine.views.arranger import CineViews
from regcore_cine.views.layout import layout_of
from regcore_cine.views.phases import in_phase, matched_frames
from regcore_heart.wall import wall_of

KINDS = ("two-chamber", "three-chamber", "four-chamber")


@pytest.fixture(scope="module")
def phantom():
    return CineStudy(seed=50, failure=0.1, frames=12).make()


@pytest.fixture(scope="module")
def layout(phantom):
    return layout_of(study_of(phantom))


def study_of(phantom, **changed):
    return Study(series={**phantom.series, **changed}, main="stack")


def displaced(series, shift):
    affine = series.grid.affine.copy()
    affine[:3, 3] += shift
    return attrs.evolve(series, grids=(Grid(series.grid.shape, affine),) * len(series))


def test_views_are_named_by_their_planes_and_not_their_names(phantom):
    misnamed = dict(zip(KINDS, (phantom.series[kind] for kind in np.roll(KINDS, 1)), strict=True))
    found = layout_of(study_of(phantom, **misnamed)).views
    assert [found[name].kind for name in KINDS] == list(np.roll(KINDS, 1))


def test_shifts_are_found_to_within_a_pixel(phantom, layout):
    found, normal = layout.shifts.any(axis=1), phantom.series["stack"].grid.normal
    misses = (phantom.truth["stack"].shifts.numpy() - layout.shifts)[found]
    common = np.median(misses, axis=0)
    within = misses - common - np.outer((misses - common) @ normal, normal)
    assert np.linalg.norm(within, axis=1).max() < 1.4
    for name, view in layout.views.items():
        assert np.linalg.norm(np.cross(phantom.truth[name].shifts.numpy()[0] - common - view.shift, normal)) < 1.4


@pytest.mark.parametrize("kind", KINDS)
def test_the_carried_wall_lies_on_the_true_one(phantom, layout, kind):
    found, true = layout.views[kind].series.mask("wall"), phantom.labels_in(kind) == 2
    assert 2 * (found & true).sum() / (found.sum() + true.sum()) > 0.85


def test_unusable_views_are_left_out_with_their_reasons(phantom):
    view, stack = phantom.series["two-chamber"], phantom.series["stack"]
    noise = np.random.default_rng(0).random((len(view), *view.grid.shape))
    others = {
        "aside": displaced(view, 30 * view.grid.normal),
        "across": attrs.evolve(stack.crop(stack.grid.slice_box(4)), labels=None),
        "still": view.with_frames([view.frames[0]] * len(view)),
        "noise": view.with_frames(noise * np.linspace(1, 3, len(view))[:, None, None, None]),
        "again": displaced(view, 0),
    }
    found = layout_of(study_of(phantom, **others))
    assert list(found.views) == list(KINDS)
    reasons = {"aside": "mm from", "across": "° off", "still": "does not beat", "noise": "does not", "again": "repeats"}
    assert all(words in found.left_out[name] for name, words in reasons.items()), found.left_out


@pytest.mark.parametrize("share", [0.17, -0.3, 0.5])
def test_a_view_that_is_triggered_late_is_brought_into_phase(phantom, layout, share):
    view, stack = phantom.series["four-chamber"], phantom.series["stack"]
    lag = round(share * len(view))
    found = layout_of(study_of(phantom, **{"four-chamber": view.with_frames(np.roll(view.stack(), lag, axis=0))}))
    misses = matched_frames(stack, found.views["four-chamber"].series) - matched_frames(stack, view) - lag
    assert np.abs((misses + len(view) / 2) % len(view) - len(view) / 2).max() <= 1
    assert "four-chamber is out of phase" in " ".join(found.notes)
    assert not layout.notes


@pytest.mark.parametrize(("moved_mm", "kept"), [(0, True), (25, False)])
def test_a_view_in_another_frame_of_reference_is_kept_only_if_it_lies_well(phantom, moved_mm, kept):
    view = displaced(phantom.series["four-chamber"], moved_mm * phantom.series["stack"].grid.normal)
    view = attrs.evolve(view, facts={"other_frame_of_reference": np.ones(len(view), bool)})
    found = layout_of(study_of(phantom, **{"four-chamber": view}))
    assert ("four-chamber" in found.views) == kept
    assert "frame of reference" in found.notes[0]


@pytest.mark.parametrize("missing", [1, 2])
def test_views_find_the_valve_beyond_a_stack_that_lacks_its_base(phantom, layout, missing):
    stack = phantom.series["stack"]
    top = np.flatnonzero(stack.mask("wall").any(axis=(0, 1)))[-1]
    found = layout_of(study_of(phantom, stack=stack.crop(np.s_[:, :, : top + 1 - missing])))
    cut, whole = (
        np.mean([wall_of(view.series, "long-axis").outline[0, 0, [0, -1]] for view in own.views.values()], axis=(0, 1))
        for own in (found, layout)
    )
    assert abs((cut - whole) @ stack.grid.normal) < 4


def test_views_are_left_out_without_a_labelled_stack(phantom):
    found = layout_of(study_of(phantom, stack=attrs.evolve(phantom.series["stack"], labels=None)))
    assert not found.views and set(found.left_out) == set(KINDS)


def test_the_arranger_finds_the_stack_splits_thick_views_and_drops_blank_ones(phantom):
    view = phantom.series["four-chamber"]
    thick = Series.on_grid(np.repeat(view.stack(), 2, axis=3), Grid((*view.grid.shape[:2], 2), view.grid.affine))
    given = {"a": thick, "b": phantom.series["stack"], "c": view.with_frames(0 * view.stack())}
    found = CineViews().arrange(Study(series=given, main="a"))
    assert (found.main, list(found)) == ("b", ["a-1", "a-2", "b"])
    assert "c is left out" in found.notes[0]


def test_frames_are_matched_by_phase_and_a_faster_beat_keeps_more_of_its_systole():
    def beat(frames, seconds):
        return Series.on_grid(
            np.zeros((frames, 2, 2, 1)), Grid((2, 2), np.eye(4)), times_s=np.arange(frames) * seconds / frames
        )

    wave = [np.sin(2 * np.pi * np.arange(count) / count) for count in (20, 27)]
    assert in_phase(beat(20, 1), beat(27, 1)) @ wave[1] == pytest.approx(wave[0], abs=1e-3)
    assert matched_frames(beat(20, 1), beat(20, 0.64))[4] == pytest.approx(4 / 0.8)


@pytest.mark.parametrize("seed", range(3))
def test_a_coarse_stacks_volumes_end_at_the_valve(seed):
    phantom = CineStudy(seed=seed, failure=0.1, frames=8, slice_gap_mm=17, breath_hold_mm=0).make()
    stack, motion, frame = phantom.series["stack"], phantom.truth["stack"].motion, phantom.end_systole()
    stack = attrs.evolve(
        stack, labels=attrs.evolve(stack.labels, other_frames={frame: phantom.labels_in("stack", frame)})
    )
    ring = motion.in_world(motion.placement.new_tensor([[0, 0, 18.0]]))
    valve, wall = motion(ring, torch.arange(8))[:, 0].numpy(), wall_of(stack)
    volumes, _ = frame_labels(stack, wall).cavity_to_valve_ml(valve, wall.axis, 1.0)
    assert 1 - volumes[frame] / volumes[0] == pytest.approx(motion.beat.ejection_fraction, abs=0.03)
