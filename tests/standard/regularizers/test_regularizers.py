import math

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy.spatial.transform import Rotation

from regcore import Context, Domain, Field, InputError, Labels, Series, Step, compose
from regcore.testing import check_regularizer
from regcore_standard.models.affine import affine_from
from regcore_standard.models.bspline import BSpline, spline_from_coefficients
from regcore_standard.models.bspline_velocity import BSplineVelocity
from regcore_standard.models.fourier_mlp import FourierMLP
from regcore_standard.regularizers.at_points import AtPoints
from regcore_standard.regularizers.bending import Bending
from regcore_standard.regularizers.fold_barrier import FoldBarrier
from regcore_standard.regularizers.incompressibility import Incompressibility
from regcore_standard.regularizers.neo_hookean import SMALL_J, NeoHookean, strain_energy
from regcore_standard.regularizers.velocity_l2 import VelocityL2
from tests.grids import oblique_grid
from tests.standard.models.flows import flow_of

GRIDS = [oblique_grid(), oblique_grid(left_handed=True), oblique_grid((20, 24, 1), left_handed=True)]
on_grids = pytest.mark.parametrize("grid", GRIDS)


def penalty_of(regularizer, field, grid, *, labels=None, earlier=None, progress=1.0):
    series = Series.on_grid(np.zeros((2, *grid.shape)), grid, labels=labels)
    points = torch.tensor(grid.points().reshape(-1, 3)[::7], dtype=torch.float32)
    step = Step(
        field=field, transform=compose(field, earlier), points=points, frames=torch.tensor([1]), progress=progress
    )
    return regularizer.prepare(series, Context())(step).item()


def linear(grid, matrix):
    full = np.eye(4)
    full[:3, :3] = matrix
    return affine_from(Domain(grid, 2, 0), [np.eye(4), full])


def half_labelled(grid):
    values = np.zeros(grid.shape, np.int32)
    values[:10] = 2
    return Labels(values, {"wall": 2})


@pytest.mark.parametrize(
    ("regularizer", "model"),
    [
        (NeoHookean(), BSpline()),
        (NeoHookean(mask="wall"), FourierMLP(layers=2, width=8)),
        (Bending(), BSplineVelocity()),
        (Bending(), FourierMLP(layers=2, width=8)),
        (VelocityL2(), BSplineVelocity()),
    ],
)
def test_conforms(regularizer, model):
    check_regularizer(regularizer, model)


@on_grids
def test_energy_of_a_tenth_more_length_with_each_sides_lambda(grid):
    field, volume = linear(grid, 1.1 * np.eye(3)), 1.1**grid.ndim
    shape, change = 0.21 * grid.ndim - 2 * math.log(volume), (volume - 1) ** 2
    regularizer = NeoHookean(weight=0.5, mask="wall", lambda_inside=100.0, lambda_outside=3.0)
    labels = half_labelled(grid)
    assert penalty_of(regularizer, field, grid, labels=labels) == pytest.approx(shape + 51.5 * change, rel=1e-4)
    at_first = penalty_of(regularizer, field, grid, labels=labels, progress=0.0)
    assert at_first == pytest.approx(shape + 3 * change, rel=1e-4)
    assert penalty_of(regularizer, field, grid) == pytest.approx((shape + 3 * change) / 2, rel=1e-4)


@on_grids
def test_only_the_masks_own_change_of_volume_meets_its_lambda(grid):
    index = np.indices(grid.shape)[0][..., None]
    costs = []
    for stretched in (index.clip(max=7), index.clip(min=12)):
        vectors = 0.2 * stretched * grid.affine[:3, 0]
        field = spline_from_coefficients(grid, [vectors, vectors], 0)
        costs.append(penalty_of(NeoHookean(weight=1.0, lambda_inside=1e3), field, grid, labels=half_labelled(grid)))
    assert costs[0] > 20 > 0.2 > costs[1]


def test_energy_is_that_of_all_stages_together():
    grid = GRIDS[1]
    grown, shrunk = linear(grid, 1.25 * np.eye(3)), linear(grid, 0.8 * np.eye(3))
    assert penalty_of(NeoHookean(weight=1.0), shrunk, grid, earlier=grown) == pytest.approx(0, abs=1e-5)


@given(st.tuples(*[st.floats(-3, 3)] * 3))
def test_a_turn_costs_nothing(vector):
    turn = torch.from_numpy(Rotation.from_rotvec(vector).as_matrix())
    assert strain_energy(turn, 1e5).item() == pytest.approx(0, abs=1e-9)


def test_a_fold_has_finite_energy_that_pushes_it_back_out():
    squash = torch.tensor([-2, -0.5, 0, SMALL_J - 1e-6, SMALL_J + 1e-6, 0.5], dtype=torch.float64, requires_grad=True)
    energy = strain_energy(torch.diag_embed(torch.stack([squash, squash**0, squash**0], dim=-1)), 0.0)
    (slope,) = torch.autograd.grad(energy.sum(), squash)
    assert energy.isfinite().all()
    assert (slope < 0).all()
    assert (energy[3].item(), slope[3].item()) == pytest.approx((energy[4].item(), slope[4].item()), rel=1e-4)


def test_a_misspelt_structure_is_refused_with_a_suggestion():
    grid = GRIDS[0]
    with pytest.raises(InputError, match=r"'wal'.*wall"):
        NeoHookean(mask="wal").check(Series.on_grid(np.zeros((2, *grid.shape)), grid, labels=half_labelled(grid)))


class Bowed(Field):
    """u₀ = 0.01 x² + 0.02 x y, whose squared second derivatives sum to 0.02² + 2 × 0.02²."""

    def displacement(self, local, frames):
        x, y = local[..., :1], local[..., 1:2]
        return ((0.01 * x * x + 0.02 * x * y) * torch.eye(local.shape[-1])[0]).expand(len(frames), -1, -1)


@on_grids
def test_bending_of_a_parabola_is_the_same_for_a_spline_and_any_other_field(grid):
    bowed = Bowed(BSpline(), Domain(grid, 2, 0))
    vectors = bowed.map_grid(grid, torch.arange(2)).numpy() - grid.points()
    for field in (bowed, spline_from_coefficients(grid, vectors, 0)):
        assert penalty_of(Bending(weight=2.0, length_mm=10.0), field, grid) == pytest.approx(200 * 0.0012, rel=2e-3)


def test_bending_relaxes_to_its_own_weight():
    grid, bending = GRIDS[0], Bending(weight=1.0, length_mm=1.0, stiffer_at_first=30.0)
    found = [penalty_of(bending, Bowed(BSpline(), Domain(grid, 2, 0)), grid, progress=done) for done in (0.0, 0.8, 1.0)]
    assert found == pytest.approx([0.036, 0.0012, 0.0012], rel=2e-3)


@on_grids
def test_affine_motion_does_not_bend(grid):
    matrix = np.random.default_rng(0).normal(0, 0.1, (3, 3))
    vectors = (grid.points() - grid.centre) @ matrix
    for field in (linear(grid, np.eye(3) + matrix), spline_from_coefficients(grid, [vectors, vectors], 0)):
        assert penalty_of(Bending(weight=1.0, length_mm=1.0), field, grid) == pytest.approx(0, abs=1e-6)


@on_grids
def test_velocity_is_measured_in_millimetres(grid):
    vectors = np.broadcast_to(3 * grid.basis[0] + 4 * grid.basis[1], (2, *grid.shape, 3))
    field = flow_of(grid, vectors, squarings=4)
    assert penalty_of(VelocityL2(weight=0.1), field, grid) == pytest.approx(2.5, rel=1e-4)


def test_a_solvers_own_weighted_points_give_the_same_energy():
    grid = GRIDS[0]
    field, labels = linear(grid, 1.1 * np.eye(3)), half_labelled(grid)
    points = torch.tensor(grid.points().reshape(-1, 3), dtype=torch.float32)
    weights = torch.full((len(points),), 1 / len(points))
    step = Step(field=field, transform=field, points=points, frames=torch.tensor([1]), progress=1.0, weights=weights)
    penalty = NeoHookean().prepare(Series.on_grid(np.zeros((2, *grid.shape)), grid, labels=labels), Context())
    assert penalty(step).item() == pytest.approx(penalty_of(NeoHookean(), field, grid, labels=labels), rel=1e-4)


def test_bendings_default_length_is_a_tenth_of_the_longest_side():
    grid = GRIDS[0]
    found = penalty_of(Bending(weight=1.0), Bowed(BSpline(), Domain(grid, 2, 0)), grid)
    assert found == pytest.approx((grid.extent.max() / 10) ** 2 * 0.0012, rel=2e-3)


def test_lambda_rises_geometrically_over_the_ramp():
    regularizer = NeoHookean(lambda_inside=99.0, lambda_outside=0.0, ramp=0.4)
    assert [regularizer.bulk_inside(done) for done in (0, 0.2, 0.4, 1)] == pytest.approx([0, 9, 99, 99])


@on_grids
def test_incompressibility_is_that_of_the_structure_alone(grid):
    bowed, labels = Bowed(BSpline(), Domain(grid, 2, 0)), Labels(1 * (np.indices(grid.shape)[0] < 5), {"wall": 1})
    x, y = ((grid.points() - grid.centre) @ grid.basis[:2].T).reshape(-1, 2)[::7][labels.values.ravel()[::7] > 0].T
    change = 0.02 * x + 0.02 * y  # J − 1
    expected = np.mean(change**2) if grid.ndim == 3 else 0.1 * change.var()
    found = penalty_of(Incompressibility(weight=3.0, slice_share=0.1), bowed, grid, labels=labels)
    assert found == pytest.approx(3 * expected, rel=1e-3)


def test_the_fold_barrier_stiffens_to_its_own_weight():
    grid, barrier = GRIDS[1], FoldBarrier(weight=2.0, least_volume=0.1, softer_at_first=100.0)
    found = [penalty_of(barrier, linear(grid, np.diag([-0.2, 1, 1])), grid, progress=done) for done in (0, 0.5, 1)]
    assert found == pytest.approx([0.0018, 0.018, 0.18], rel=1e-3)


def test_maps_are_read_again_at_new_points():
    grid = GRIDS[0]
    read = AtPoints(np.indices(grid.shape), grid, torch.device("cpu"))
    for voxel in ([3, 4, 5], [6, 2, 1]):
        assert read(torch.tensor(grid.to_world([voxel])).float())[:, 0].tolist() == pytest.approx(voxel, abs=1e-3)
