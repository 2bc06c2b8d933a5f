import numpy as np
import pytest
import torch

import regcore
from regcore import InputError, Solver, move_points, parse, running
from regcore.testing import check_solver
from regcore.transforms import resampling
from regcore_standard.models.translation import translation_from
from tests.grids import oblique_grid
from tests.standard.solvers.scenes import moving_series

STACK = oblique_grid((40, 44, 3), (1.5, 1.25, 8.0), left_handed=True)
SHIFTS = np.array([[2.0, 0], [-1.0, 1.5], [0, -2.0]]) @ STACK.basis[:2]


def per_slice(steps):
    stage = {"use": "optimiser", "model": "translation", "levels": [1], "steps": steps}
    return parse(Solver, {"use": "per-slice", "stages": {"first": stage, "second": stage}})


def test_conforms():
    check_solver(per_slice(2))


def test_each_slice_gets_its_own_shift_and_a_blank_one_stays():
    series = moving_series(STACK, [lambda points: points - SHIFTS])
    series.frames[0][..., 1] = 0
    with running(device="cpu") as context:
        found = per_slice(25).solve(series, None, context)
    points = STACK.points()[20, 20]
    np.testing.assert_allclose(move_points(found, points, [1])[0] - points, SHIFTS * [[1], [0], [1]], atol=0.15)
    assert "Slice 1 is blank" in context.notes[0]


def test_needs_stages():
    with pytest.raises(InputError, match="no stages"):
        parse(Solver, {"use": "per-slice"})


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_a_stack_is_warped_by_slices_and_in_slabs_as_it_is_whole(monkeypatch, interpolation):
    grid = oblique_grid((20, 18, 7))
    random = np.random.default_rng(0)
    series = regcore.Series.on_grid(random.random((2, *grid.shape)), grid)
    domains = [regcore.Domain(grid.crop(grid.slice_box(index)), 2, 0) for index in range(7)]
    stack = regcore.Slicewise(grid, [translation_from(domain, random.normal(size=(2, 3))) for domain in domains])
    moved = torch.from_numpy(regcore.move_points(stack, grid.points(), [1])).view(*grid.shape, 3)
    monkeypatch.setattr(resampling, "VOXELS_PER_BATCH", 1000)
    still = translation_from(regcore.Domain(grid, 2, 0), np.zeros((2, 3)))
    whole = regcore.resample(series.frames[1], grid, moved, interpolation)
    for transform in (stack, regcore.compose(stack, still)):
        np.testing.assert_allclose(regcore.warp(series, transform, interpolation)[1], whole, atol=1e-3)
