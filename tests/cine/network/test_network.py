"""The motion network as a stage: its geometry, its place in `cine`, and its training."""

import functools

import attrs
import numpy as np
import pytest
import torch

import regcore
from regcore import Context, Grid, InputError, Labels, Segmentation, Series, move_points
from regcore.testing import check_solver
from regcore_cine.network.examples import MotionExamples
from regcore_cine.network.network import MOVED, SIDE, MotionNetwork
from regcore_cine.network.solver import MotionUNet
from regcore_cine.phantoms.ventricle import Ventricle
from regcore_cine.simulator.heart import RestingHeart
from regcore_standard.learning.training import train
from regcore_standard.learning.weights import trained


@functools.cache
def phantom(**changes):
    """With its true labels as a segmenter's, since the network takes part only where there are such."""
    made = attrs.evolve(Ventricle(frames=4).realistic(), **changes).make()
    found = Segmentation(values=np.uint8([made.labels_in(frame) for frame in range(4)]), names=made.series.labels.names)
    labels = attrs.evolve(made.series.labels, automatic=True)
    return attrs.evolve(made, series=attrs.evolve(made.series, labels=labels, segmentation=found))


def wall(series):
    return series.grid.to_world(np.argwhere(series.mask("wall")))[::7]


def share_missed(transform, made, frame):
    points = wall(made.series)
    found, true = (move_points(one, points, [frame])[0] for one in (transform, made.truth))
    return np.linalg.norm(found - true, axis=1).mean() / np.linalg.norm(true - points, axis=1).mean()


@pytest.mark.parametrize("changes", [{}, {"left_handed": True}, {"reference": 1}], ids=str)
def test_it_predicts_a_heart_that_it_has_never_seen(changes):
    made = phantom(**changes)
    frame = 0 if made.series.reference else made.end_systole
    assert share_missed(MotionUNet().solve(made.series, None, Context()), made, frame) < 0.35


def test_storage_order_size_and_brightness_change_nothing():
    series, found = phantom().series, phantom().series.segmentation

    def stored(values):
        return np.swapaxes(values[..., ::-1, :, ::-1], -1, -3)

    affine = np.diag([0.5, 0.5, 0.5, 1]) @ series.grid.crop(np.s_[::-1, :, ::-1]).affine[:, [2, 1, 0, 3]]
    other = Series.on_grid(
        3000 * stored(series.stack()) - 100,
        Grid(series.grid.shape[::-1], affine),
        labels=Labels(stored(series.labels.values), found.names, automatic=True),
        segmentation=Segmentation(values=stored(found.values), names=found.names),
    )
    moved = [
        move_points(MotionUNet().solve(own, None, Context()), size * wall(series), range(4)) / size
        for own, size in ((series, 1), (other, 0.5))
    ]
    assert np.linalg.norm(moved[0] - moved[1], axis=-1).mean() < 0.05


def test_a_series_that_the_segmenter_does_not_know_is_left_still():
    series = attrs.evolve(phantom().series, segmentation=None)
    assert np.allclose(
        move_points(MotionUNet().solve(series, None, Context()), wall(series), [1]), wall(series), atol=1e-4
    )


def test_it_conforms_and_must_come_first():
    check_solver(MotionUNet())
    series = phantom().series
    with pytest.raises(InputError, match="must be the first stage"):
        MotionUNet().solve(series, phantom().truth, Context())


def test_the_fit_takes_the_predictions_place_and_stays_near_it():
    series = phantom().series
    spec, frames = regcore.load_spec("cine"), range(4)
    predicted = move_points(MotionUNet().solve(series, None, Context()), wall(series), frames)

    def distance(weight):
        held = regcore.load_spec(spec, {"stages.track.prediction_per_mm2": weight, "segmenter": False})
        moved = move_points(regcore.register(held, series).transform, wall(series), frames)
        return np.linalg.norm(moved - predicted, axis=-1).mean()

    assert distance(spec.stages["track"].prediction_per_mm2) < min(0.6, distance(0) / 1.5)


@pytest.mark.parametrize("fitted", [True, False])
def test_a_result_opens_again_with_any_reference(fitted, tmp_path):
    made = phantom(reference=1)
    overrides = {"segmenter": False} | ({} if fitted else {"stages.track": False})
    regcore.run("cine", made.series, reference=1, out=tmp_path / "result", overrides=overrides)
    result = regcore.Result(tmp_path / "result")
    assert result.measures["end_diastolic_frame"] == 0
    assert share_missed(result.transform, made, 0) < 0.35
    assert ("interval_low_peak_circumferential_engineering_strain_percent" in result.measures) == fitted
    assert ("peak_twist_deg" in result.summary["headline"]) == fitted
    assert ("peak_twist_deg" in result.summary["no_statistics"]) != fitted


def test_examples_in_any_turn_and_mirror_image_teach_their_own_truth():
    examples = MotionExamples([RestingHeart.of(phantom().series)])
    shown, truth = examples.draw(48, np.random.default_rng(0))
    assert shown.shape == (48, 3 + len(MOVED) + 4, SIDE, SIDE)
    with torch.no_grad():
        misses = (trained(MotionNetwork(), "acdc")(shown) - truth[:, :3])[:, :2].norm(dim=1)
    assert (misses * truth[:, 3]).sum() < 0.35 * (truth[:, :2].norm(dim=1) * truth[:, 3]).sum()


def test_training_lowers_the_error_and_gives_a_spec_that_runs(tmp_path):
    cases = [attrs.evolve(phantom(seed=seed).series, segmentation=None) for seed in (0, 1)]
    cases = [attrs.evolve(case, labels=attrs.evolve(case.labels, automatic=False)) for case in cases]
    schedule = {"from_scratch": True, "epochs": 1, "steps_per_epoch": 25, "batch_size": 4, "learning_rate": 2e-3}
    overrides = {"segmenter": False, "stages.predict.training": schedule | {"optimiser": "muon"}}
    made = train("cine", *cases, out=tmp_path / "weights", overrides=overrides)
    assert "kept epoch 1" in made.notes[-1]
    stage = regcore.load_spec(made.spec).stages["predict"]
    assert share_missed(stage.solve(phantom().series, None, Context()), phantom(), phantom().end_systole) < 0.9
