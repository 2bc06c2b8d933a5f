import shutil

import attrs
import numpy as np
import pytest
import torch

from regcore import Grid, InputError, Series, analyze, load_spec, move_points, register, run
from regcore.testing import check_model, check_solver, example_series
from regcore_dtcmr.simulator.case import simulate
from regcore_dtcmr.texture.model import VelocityUNet
from regcore_dtcmr.texture.unet import SHIPPED, VelocityNetwork
from regcore_standard.learning.weights import write_tensors
from tests.grids import oblique_grid, restored


def displacements(series, points, spec="dtcmr-noisy", **overrides):
    """(F, N, 3) mm."""
    transform = register(load_spec(spec, overrides), series).transform
    return transform(torch.tensor(points, dtype=torch.float32), torch.arange(len(series))).numpy() - points


def wall_of(case):
    """The wall's points, and their true displacements."""
    wall = case.labels == 2
    return case.series().grid.points()[wall], case.displacement_ras_mm[:, wall]


def distance(first, second):
    return np.linalg.norm(first - second, axis=-1).mean()


@pytest.fixture(scope="module")
def case():
    return simulate(21, shape=(52, 48), frames=7, pixel_mm=2.8, protocol="steam", snr=25, motion=1.5, corrupted=0)


def test_it_conforms():
    check_model(VelocityUNet())
    check_solver(load_spec("dtcmr-noisy").stages["slices"])


@pytest.mark.parametrize(("pixel_mm", "every"), [(1.4, 1), (1.4, 2), (3.6, 1)])
def test_it_finds_the_true_motion_with_any_pixel_size(pixel_mm, every):
    side = round(160 / pixel_mm)
    case = simulate(
        21, shape=(side, side), frames=5, pixel_mm=pixel_mm, protocol="steam", snr=30, motion=2, corrupted=0
    )
    points, truth = wall_of(case)
    series = case.series().crop(np.s_[:, ::every, :])
    assert distance(displacements(series, points), truth) < 0.3 * distance(0, truth)


def test_the_motion_comes_from_the_weights(case, tmp_path):
    write_tensors(tmp_path / "unet.safetensors", "unet", VelocityNetwork().state_dict())
    untrained = {"stages.slices.stages.predict.model.weights": str(tmp_path)}
    assert distance(displacements(case.series(), wall_of(case)[0], **untrained), 0) < 1e-4


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (0,)), ((2, 1, 0), (1,))])
def test_the_stored_order_and_the_unit_of_intensity_do_not_matter(case, order, flips):
    series, points = case.series(), wall_of(case)[0]
    voxels, grid = restored(np.moveaxis(case.frames, 0, -1), series.grid, order, flips)
    other = Series.on_grid(1e-5 * np.moveaxis(voxels, -1, 0), grid)
    assert distance(*(displacements(one, points, "dtcmr-texture") for one in (series, other))) < 0.01


@pytest.mark.parametrize("steps", [0, 1])
def test_a_result_outlives_the_weights_that_made_it(case, steps, tmp_path):
    weights, stage = shutil.copytree(SHIPPED / "noisy", tmp_path / "weights"), "stages.slices.stages.predict"
    overrides = {f"{stage}.model.weights": str(weights), f"{stage}.steps": steps}
    overrides |= {f"{stage}.levels": [1]} if steps else {}
    run("dtcmr-noisy", case.series(), out=tmp_path / "result", overrides=overrides, reference=0)
    shutil.rmtree(weights)
    points, truth = wall_of(case)
    moved = move_points(analyze(tmp_path / "result").transform, points, range(len(truth)))
    assert distance(moved - points, truth) < 0.5 * distance(0, truth)


def test_any_frame_can_be_the_reference(case):
    points, truth = wall_of(case)
    found = displacements(attrs.evolve(case.series(), reference=3), points + truth[3], "dtcmr-texture")
    assert distance(found, truth - truth[3]) < 0.35 * distance(truth, truth[3])


def test_each_slice_of_a_stack_is_registered_by_itself(case):
    frames = np.concatenate([case.frames[:, ::-1], case.frames, 0 * case.frames], axis=3)
    affine = case.affine.copy()
    affine[:3, 3] -= affine[:3, 2]
    stack, points = Series.on_grid(frames, Grid(frames.shape[1:], affine)), wall_of(case)[0]
    assert distance(*(displacements(one, points, "dtcmr-texture") for one in (stack, case.series()))) < 0.01


@pytest.mark.parametrize("spec", ["dtcmr-noisy", "dtcmr-texture"])
def test_a_blank_frame_stays_where_it_is(spec):
    case = simulate(21, shape=(48, 48), frames=12)
    case.frames[2] = 0
    assert distance(displacements(case.series(), wall_of(case)[0], spec)[2], 0) < 1e-4


def test_a_volume_needs_a_per_slice_stage():
    spec = {"stages": {"predict": {"use": "optimiser", "steps": 0, "model": {"use": "unet"}}}}
    with pytest.raises(InputError, match="per-slice"):
        register(spec, example_series(3))


@pytest.mark.parametrize("pixel_mm", [0.0028, 2800])
def test_a_wrong_unit_of_length_is_refused(pixel_mm):
    series = Series.on_grid(np.ones((3, 96, 96, 1)), oblique_grid((96, 96, 1), [pixel_mm] * 3))
    with pytest.raises(InputError, match="Check the voxel size"):
        register("dtcmr-noisy", series)
