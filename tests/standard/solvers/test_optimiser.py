import subprocess
import sys
from itertools import product

import attrs
import numpy as np
import pytest
import torch
from rich.progress import Progress

from regcore import (
    Domain,
    Grid,
    InputError,
    Labels,
    RegcoreError,
    Solver,
    component,
    compose,
    load_spec,
    move_points,
    parse,
    register,
    running,
)
from regcore.testing import check_solver
from regcore_standard import losses, models, regularizers
from regcore_standard.minimisers.adam import Adam
from regcore_standard.minimisers.soap import Soap
from regcore_standard.models.translation import Translation, translation_from
from regcore_standard.solvers.optimiser import Optimiser
from tests.standard.solvers.scenes import SLICE, VOLUME, loss_table, mean_error_mm, moving_series, shifted, waved

MODELS = [entry.name for entry in models.ENTRIES]
LOSSES, REGULARIZERS = ([entry.name for entry in package.ENTRIES] for package in (losses, regularizers))
SHIFT = shifted(SLICE, 2.0, -1.5)
PAIR = moving_series(SLICE, [SHIFT])
SERIES_3D = moving_series(VOLUME, [shifted(VOLUME, 1.0, 0, 0), shifted(VOLUME, 2.0, -1.5, 1.0)])
on_grids = pytest.mark.parametrize("grid", [SLICE, VOLUME], ids=["2D", "3D"])


def optimiser(**options):
    defaults = {"model": "translation", "levels": [2, 1], "steps": 25, "sampler": {"use": "uniform", "points": 256}}
    return parse(Solver, {"use": "optimiser"} | defaults | options)


def solve(solver, series, earlier=None, seed=0):
    with running(device="cpu", seed=seed) as context:
        return solver.solve(series, earlier, context)


@pytest.mark.parametrize("model", ["affine", "bspline-velocity", "fourier-mlp"])
def test_conforms(model):
    check_solver(optimiser(model=model, steps=2))


@pytest.mark.parametrize(("model", "loss"), list(product(MODELS, LOSSES)))
def test_every_model_follows_every_loss_with_every_regularizer_it_allows(model, loss):
    allowed = [name for name in REGULARIZERS if name != "velocity-l2" or model == "bspline-velocity"]
    solver = optimiser(
        model=model, loss=loss_table(loss), regularizers={name: {} for name in allowed}, levels=[2], steps=6
    )
    for series, local_mm in ((PAIR, (2.0, -1.5)), (SERIES_3D, (2.0, -1.5, 1.0))):
        back = shifted(series.grid, *local_mm)
        error = mean_error_mm(solve(solver, series), series.grid, back, len(series) - 1)
        assert error < 0.95 * np.linalg.norm(local_mm)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "mlp", "regularizers": {"velocity-l2": {}}}, "needs a model with a velocity"),
        ({"levels": [1, 2]}, "coarse to fine"),
        ({"levels": []}, "levels is empty"),
        ({"steps": [5, 5, 5]}, "one for each level"),
        ({"steps": 0}, "nothing would move"),
        ({"method": "lbfgs", "final_rate": 0.5}, "final_rate would have no effect"),
        ({"method": "lbfgs", "frames_per_step": 2}, "frames_per_step would have no effect"),
    ],
)
def test_what_cannot_work_is_refused_with_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        optimiser(**options)


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_finds_each_frames_shift(loss):
    found = solve(optimiser(loss=loss_table(loss), frames_per_step=1, steps=50), SERIES_3D)
    assert mean_error_mm(found, VOLUME, shifted(VOLUME, 1.0, 0, 0), 1) < 0.15
    assert mean_error_mm(found, VOLUME, shifted(VOLUME, 2.0, -1.5, 1.0), 2) < 0.15


@on_grids
def test_a_spline_recovers_a_wave(grid):
    back = waved(grid, 2.5)
    solver = optimiser(
        model={"use": "bspline", "spacing_mm": 10.0}, regularizers={"bending": {"weight": 0.01}}, steps=50
    )
    assert mean_error_mm(solve(solver, moving_series(grid, [back])), grid, back) < 0.25


def test_a_later_stage_adds_only_what_is_left():
    earlier = translation_from(Domain.of(PAIR), [[0, 0, 0], 3.0 * SLICE.basis[0]]).requires_grad_(False)
    found = solve(optimiser(), PAIR, earlier)
    assert mean_error_mm(compose(found, earlier), SLICE, SHIFT) < 0.1
    assert mean_error_mm(found, SLICE, shifted(SLICE, -1.0, -1.5)) < 0.1


def test_any_frame_may_be_the_reference():
    found = solve(optimiser(), attrs.evolve(PAIR, reference=1))
    assert mean_error_mm(found, SLICE, shifted(SLICE, -2.0, 1.5), frame=0) < 0.1


@pytest.mark.parametrize("other", [SLICE, SLICE.crop(np.s_[1:, 2:, :])], ids=["one grid", "two"])
def test_with_a_margin_only_what_lies_near_the_labels_counts(other):
    def back(points):
        return np.where(SLICE.to_index(points)[..., :1] < 20, SHIFT(points), shifted(SLICE, -2.0, 0)(points))

    values = np.zeros(SLICE.shape, np.int32)
    values[6:12, 15:40] = 1
    series = attrs.evolve(moving_series(SLICE, [back], other=other), labels=Labels(values))
    assert mean_error_mm(solve(optimiser(margin_mm=5.0), series), SLICE, SHIFT) < 0.15


def test_what_lies_outside_a_smaller_frame_does_not_pull():
    series = moving_series(SLICE, [SHIFT], other=SLICE.crop(np.s_[4:30, 10:44, :]))
    assert mean_error_mm(solve(optimiser(), series), SLICE, SHIFT) < 0.1


def test_the_seed_decides_the_result():
    solver = optimiser(model="fourier-mlp", steps=2)
    first, again, other = (move_points(solve(solver, PAIR, seed=seed), [SLICE.centre], [1]) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@component
class Quartic:
    def __call__(self, fixed, moved):
        return (moved - fixed).pow(4).mean()


@component
class Undefined:
    def __call__(self, fixed, moved):
        return (moved - 2).sqrt().mean()


def test_a_new_loss_needs_only_its_formula():
    found = solve(Optimiser(model=Translation(), loss=Quartic(), levels=(2, 1), steps=40), PAIR)
    assert mean_error_mm(found, SLICE, SHIFT) < 0.2


@pytest.mark.parametrize(("model", "method"), [*product(MODELS, ["adam"]), ("mlp", "soap"), ("bspline", "lbfgs")])
def test_nan_stops_the_fit(model, method):
    with pytest.raises(RegcoreError, match="diverged"):
        solve(attrs.evolve(optimiser(model=model, method=method, steps=12), loss=Undefined()), PAIR)


def test_a_fit_that_flies_off_the_image_stops():
    with pytest.raises(RegcoreError, match="lower its learning_rate"):
        solve(optimiser(learning_rate=100.0, final_rate=1.0), PAIR)


def test_slices_in_different_planes_are_refused():
    affine = SLICE.affine.copy()
    affine[:3, 3] += 10 * SLICE.normal
    with pytest.raises(InputError, match="different planes"):
        optimiser().check(attrs.evolve(PAIR, grids=(SLICE, Grid(SLICE.shape, affine))))


def test_every_step_is_reported_and_recorded():
    advances = []

    class Counting(Progress):
        def advance(self, task):
            advances.append(task)

    with running(device="cpu") as context:
        context.progress, context.stage = Counting(), "fit"
        optimiser(steps=[55, 5]).solve(PAIR, None, context)
    assert len(advances) == len(context.losses["fit"]) == 60
    assert context.losses["fit"][-1] < context.losses["fit"][0] / 5


def test_soap_follows_a_slanted_valley_in_which_adam_crawls():
    generator = torch.Generator().manual_seed(0)
    turn = torch.linalg.qr(torch.randn(8, 8, generator=generator)).Q
    target = torch.randn(8, 8, generator=generator)
    errors = []
    for method in (Adam, Soap):
        weights = torch.zeros(8, 8, requires_grad=True)

        def objective(weights=weights):
            return ((weights - target) @ turn * torch.logspace(0, -3, 8)).square().sum()

        list(method().steps(objective, [weights], 200, 0.2, final_rate=0))
        errors.append((weights - target).norm().item())
    assert errors[1] < errors[0] / 2


def test_levels_can_count_from_a_coarser_voxel_and_take_fewer_points():
    patches = []

    @component
    class Watching:
        window = 2

        def __call__(self, fixed, moved):
            patches.append(fixed.detach())
            return moved.mean()

    ramp = (SLICE.points() - SLICE.centre) @ SLICE.basis[0]
    solver = attrs.evolve(optimiser(steps=1, thin_out=True, voxels_across=18), loss=Watching())
    solve(solver, PAIR.with_frames([ramp, ramp]))
    assert [patch.shape for patch in patches] == [(1, 128, 4), (1, 256, 4)]
    apart_mm = [(patch[..., 2] - patch[..., 0]).median().item() * np.ptp(ramp) for patch in patches]
    assert apart_mm == pytest.approx([8, 4], rel=0.05)


def test_adam_does_not_import_the_compiler():
    script = (
        "import sys, torch; from regcore_standard.minimisers.adam import Adam; x = torch.ones(2, requires_grad=True);"
        "values = list(Adam().steps(lambda: x @ x, [x], 30, 0.2)); assert values[-1] < 0.1;"
        "assert 'torch._dynamo' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("loss", ["l2", "lncc"])
def test_a_line_search_fits_every_frame_under_a_regularizer_that_draws_points(loss):
    regularizers = {"neo-hookean": {}, "bending": {"stiffer_at_first": 10}}
    found = solve(optimiser(model="affine", loss=loss, method="lbfgs", regularizers=regularizers), SERIES_3D)
    assert mean_error_mm(found, VOLUME, shifted(VOLUME, 1.0, 0, 0), 1) < 0.15
    assert mean_error_mm(found, VOLUME, shifted(VOLUME, 2.0, -1.5, 1.0), 2) < 0.15


@pytest.mark.parametrize(
    "options", [{"loss": "nmi"}, {"regularizers": {"bending": {}}}, {"method": "soap"}, {"learning_rate": 0.1}]
)
def test_a_stage_that_only_predicts_refuses_the_options_of_a_fit(options):
    stage = {"use": "optimiser", "model": "unet", "method": "adam", "loss": "l2", "steps": 0}
    parse(Solver, stage)
    parse(Solver, stage | options | {"steps": 5})
    with pytest.raises(InputError, match=f"{next(iter(options))} would have no effect"):
        parse(Solver, stage | options)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"model.spacing_mm": 0.001}, "spacing_mm = 0.001 does not suit"),
        ({"model.spacing_mm": 1e9}, "does not suit"),
        ({"sampler.points": 1_000_000, "loss.window": 15, "thin_out": False}, "one step would compare"),
    ],
)
def test_absurd_sizes_get_a_message(overrides, cause):
    overrides = {f"stages.deform.{key}": value for key, value in overrides.items()}
    with pytest.raises(InputError, match=cause):
        register(load_spec("pair", overrides | {"stages.search": False, "stages.affine": False}), PAIR)


def test_two_threads_repeat_themselves_and_agree_with_one():
    solver, moved = optimiser(model="bspline-velocity", loss="lncc", levels=[1], steps=3), []
    series = moving_series(VOLUME, [waved(VOLUME, 2.0)])
    for threads in (1, 2, 2):
        with running(device="cpu", threads=threads) as context:
            moved.append(move_points(solver.solve(series, None, context), VOLUME.points()[::4, ::4, ::4], [1]))
    np.testing.assert_array_equal(moved[1], moved[2])
    assert np.abs(moved[0] - moved[1]).mean() < 1e-3
