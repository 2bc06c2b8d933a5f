"""The whole tracker, on simulated ventricles and on awkward input."""

import functools

import attrs
import numpy as np
import pytest
import torch

from regcore import Context, Grid, InputError, Labels, Segmentation, Series, jacobians, load_spec, move_points, resample
from regcore.testing import check_solver
from regcore.testing.examples import example_series
from regcore_cine.analysis.deformation import wall_strain
from regcore_cine.phantoms.ventricle import Ventricle
from regcore_cine.tracking.solver import CineTracker

CLINICAL = Ventricle(frames=2).realistic()


@functools.cache
def _phantom(ventricle):
    return ventricle.make()


def _track(series, **options):
    return CineTracker(**options).solve(series, None, Context()).requires_grad_(False)


def _wall(series):
    return series.grid.to_world(np.argwhere(series.mask("wall")))[::5]


def _mean_distance(first, second, points, frame):
    return np.linalg.norm(move_points(first, points, [frame]) - move_points(second, points, [frame]), axis=-1).mean()


def _drift_error(transform, series):
    """From the example's true motion, which is 1 mm a frame along its first axis."""
    drift = np.arange(len(series)) - series.reference
    truth = _wall(series) + drift[:, None, None] * series.grid.basis[0]
    return np.linalg.norm(move_points(transform, _wall(series), range(len(series))) - truth, axis=-1).mean()


def test_the_solver_conforms():
    check_solver(CineTracker(steps=3))


@pytest.mark.parametrize(
    "ventricle",
    [
        CLINICAL,
        attrs.evolve(CLINICAL, ejection_fraction=0.75, shortening=0.2, seed=2),
        attrs.evolve(CLINICAL, ejection_fraction=0.25, shortening=0.05, twist_deg=5, seed=1),
    ],
    ids=["healthy", "hyperdynamic", "failing"],
)
def test_strain_through_clinical_slices_stays_within_the_documented_limits(ventricle):
    phantom = _phantom(ventricle)
    found, truth = wall_strain(phantom.series, _track(phantom.series)), phantom.true_strain()
    for direction, points in {"circumferential": 2, "longitudinal": 3.5, "radial": 12}.items():
        assert found.engineering(direction)[1] == pytest.approx(truth[direction][1], abs=points), direction
    assert found.jacobian[1].mean() == pytest.approx(1, abs=0.05) and found.jacobian[1].std() < 0.06


def test_storage_order_handedness_and_intensity_scale_change_nothing():
    series = _phantom(CLINICAL).series
    affine = series.grid.crop(np.s_[::-1, :, ::-1]).affine[:, [2, 1, 0, 3]]
    labels = Labels(series.labels.values[::-1, :, ::-1].T, series.labels.names)
    frames = [3000 * frame[::-1, :, ::-1].T - 100 for frame in series.frames]
    stored = Series.on_grid(frames, Grid(labels.values.shape, affine), labels=labels)
    assert _mean_distance(_track(series), _track(stored), _wall(series), 1) < 0.2


@pytest.mark.parametrize("given", ["nothing", "the wall alone", "end-systole"])
def test_it_follows_the_wall_given(given):
    phantom = _phantom(attrs.evolve(CLINICAL, reference=int(given == "end-systole")))
    series, frame = phantom.series, 1 - phantom.series.reference
    labels = {"nothing": None, "the wall alone": Labels(series.mask("wall").astype(int), {"wall": 1})}
    transform = _track(attrs.evolve(series, labels=labels.get(given, series.labels)), steps=20)
    points = _wall(series)
    travelled = np.linalg.norm(move_points(phantom.truth, points, [frame]) - points, axis=-1).mean()
    assert (
        _mean_distance(transform, phantom.truth, points, frame) < (0.55 if given == "end-systole" else 0.4) * travelled
    )


def test_the_field_folds_nowhere_and_leaves_distant_voxels_alone():
    series = _phantom(CLINICAL).series
    wide = Series.on_grid(
        np.pad(series.stack(), ((0, 0), (0, 60), (0, 0), (0, 0)), "edge"), Grid((156, 96, 12), series.grid.affine)
    )
    transform = _track(wide, steps=20)
    assert transform.support(wide.grid)[0].stop < 130
    assert np.linalg.det(jacobians(transform, wide.grid.points()[::3, ::3].reshape(-1, 3), [1])).min() > 0


def test_a_short_axis_slice_may_gain_area():
    phantom = _phantom(Ventricle(view="short-axis", frames=6, shortening=0.2, twist_deg=0))
    gradients = jacobians(_track(phantom.series), _wall(phantom.series), [phantom.end_systole])
    assert np.linalg.det(gradients).mean() > 1.15


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("labelled", [True, False])
def test_identical_frames_give_no_motion(ndim, labelled):
    series = example_series(ndim, frames=4)
    still = attrs.evolve(series, frames=[series.frames[0]] * 4, labels=series.labels if labelled else None)
    assert np.abs(move_points(_track(still), _wall(series), range(4)) - _wall(series)).max() < 0.01


@pytest.mark.parametrize("form", ["two slices", "sparse", "sheared", "one labelled slice", "dark blood"])
def test_awkward_stacks(form):
    series = example_series(3)
    affine = series.grid.affine.copy()
    if form == "two slices":
        series = series.crop(np.s_[:, :, :2])
    elif form == "one labelled slice":
        series = attrs.evolve(series, labels=Labels(series.labels.values * (np.arange(6) == 2), series.labels.names))
    elif form == "dark blood":
        series = series.with_frames([200 - frame for frame in series.frames])
    else:
        affine[:3, 2] = 3.6 * affine[:3, 2] if form == "sparse" else affine[:3, 2] + 0.4 * affine[:3, 1]
        series = attrs.evolve(series, grids=(Grid(series.grid.shape, affine),) * 3)
    assert _drift_error(_track(series, steps=15), series) < 0.3


def test_it_adds_only_what_an_earlier_stage_left_and_records_its_loss():
    series, context = example_series(2), Context()
    first = CineTracker().solve(series, None, context)
    second = CineTracker().solve(series, first.requires_grad_(False), Context())
    assert _drift_error(first, series) < 0.2
    assert np.abs(move_points(second, _wall(series), range(3)) - _wall(series)).mean() < 0.15
    assert len(context.losses[""]) > 20 and torch.tensor(context.losses[""]).isfinite().all()


def test_frames_on_different_grids_are_refused():
    series = example_series(2, frames=2)
    shifted = Grid(series.grid.shape, series.grid.affine + np.eye(4, k=3))
    with pytest.raises(InputError, match="share one grid"):
        CineTracker().check(attrs.evolve(series, grids=(series.grid, shifted)))


SMALL = Ventricle(shape=(48, 48, 10), spacing_mm=(2.8, 2.8, 10), frames=4)


@functools.cache
def _small_motion():
    series = _phantom(SMALL).series
    return move_points(_track(series, steps=12), _wall(series), range(4))


@pytest.mark.parametrize("size", [0.1, 0.5])
def test_a_small_heart_moves_as_the_same_heart_at_an_adults_size(size):
    adult = _phantom(SMALL).series
    small = attrs.evolve(adult, grids=(Grid(adult.grid.shape, np.diag([size] * 3 + [1]) @ adult.grid.affine),) * 4)
    moved = move_points(_track(small, steps=12), _wall(small), range(4)) / size
    assert np.linalg.norm(moved - _small_motion(), axis=-1).mean() < 0.1


def test_a_blank_frame_does_not_disturb_the_others():
    series = _phantom(SMALL).series
    spoilt = series.with_frames([*series.frames[:3], 0 * series.frames[0]])
    moved = move_points(_track(spoilt, steps=12), _wall(series), range(4))
    assert np.linalg.norm(moved - _small_motion(), axis=-1)[:3].mean() < 0.4
    assert np.linalg.norm(moved[3] - (moved[2] + moved[0]) / 2, axis=-1).mean() < 2


def test_a_blank_slice_beyond_the_base_changes_nothing():
    series = _phantom(SMALL).series.crop(np.s_[:, :, :8])
    grown = ((0, 0), (0, 0), (0, 1))
    labels = Labels(np.pad(series.labels.values, grown), series.labels.names)
    frames = [np.pad(frame, grown) for frame in series.frames]
    padded = Series.on_grid(frames, Grid(labels.values.shape, series.grid.affine), labels=labels)
    assert _mean_distance(_track(series, steps=4), _track(padded, steps=4), _wall(series), 1) < 0.01


@pytest.mark.parametrize("source", ["segmenter", "user"])
def test_labels_of_every_frame_lead_both_ventricles_where_the_images_show_nothing(source):
    phantom = _phantom(attrs.evolve(SMALL, frames=2))
    first, last = phantom.labels_in(0), phantom.labels_in(1)
    series = phantom.series.with_frames(np.random.default_rng(0).normal(1, 0.01, (2, *first.shape)))
    if source == "user":
        series = attrs.evolve(series, labels=attrs.evolve(series.labels, other_frames={1: last}))
    else:
        series = attrs.evolve(
            series, segmentation=Segmentation(values=np.uint8([first, last]), names=series.labels.names)
        )
    moved = _track(series, steps=12).map_grid(series.grid, torch.tensor([1]))[0]
    pulled = resample(last, series.grid, moved, "nearest")
    for value in series.labels.names.values():
        missed, unmoved = (np.sum((labels == value) != (first == value)) for labels in (pulled, last))
        assert missed < 0.5 * unmoved


@pytest.mark.parametrize(
    "change",
    [
        {"loss": "l2"},
        {"loss": "lncc"},
        {"minimiser": "adam", "steps": 25},
        {"model": "bspline"},
        {"regularizers.neo-hookean.weight": 1e-3},
        {"regularizers.wall-shear": False},
        {"incompressibility": 0.0},
    ],
    ids=str,
)
def test_each_part_can_be_swapped_and_takes_effect(change):
    def tracked(overrides):
        overrides = {f"stages.track.{key}": value for key, value in ({"steps": 10} | overrides).items()}
        return load_spec("cine", overrides).stages["track"].solve(series, None, Context()).requires_grad_(False)

    series = example_series(3)
    swapped = tracked(change)
    assert _drift_error(swapped, series) < 0.4
    assert _mean_distance(swapped, tracked({}), _wall(series), 0) > 1e-4


def test_options_that_cannot_take_effect_are_refused():
    removed = {"stages.track.regularizers.incompressibility": False, "stages.track.incompressibility": 2}
    with pytest.raises(InputError, match="would have no effect"):
        load_spec("cine", removed)
    with pytest.raises(InputError, match="control points need 2 mm"):
        load_spec("cine", {"stages.track.model.spacing_mm": 0.001})
    with pytest.raises(InputError, match="needs a model with a velocity"):
        load_spec("cine", {"stages.track.regularizers.velocity-l2.weight": 1})
    with pytest.raises(InputError, match="bending_across_mm2 would have no effect"):
        load_spec("cine", {"stages.track.model": "bspline", "stages.track.bending_across_mm2": 10})
