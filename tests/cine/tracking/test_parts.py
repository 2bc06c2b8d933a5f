"""The tracker's parts against analytic truth."""

import attrs
import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st
from scipy.spatial.transform import Rotation

from regcore import Context, Domain, Grid, Step, Transform, jacobians
from regcore.testing import check_model, check_regularizer
from regcore.testing.common import check_transform
from regcore.testing.examples import example_series
from regcore_cine.tracking.modes import MotionModes
from regcore_cine.tracking.modes_on_raster import ModesOnRaster, spline_through
from regcore_cine.tracking.raster import Raster
from regcore_cine.tracking.rebased import as_tracked, seen_from, with_reference
from regcore_cine.tracking.region import find_region
from regcore_cine.tracking.temporal_basis import gram_matrix, temporal_basis
from regcore_cine.tracking.unfolding import unfold
from regcore_cine.tracking.wall_terms import EvenStretch, WallShear
from regcore_standard.regularizers.fold_barrier import FoldBarrier
from regcore_standard.regularizers.incompressibility import Incompressibility

CPU = torch.device("cpu")
TERMS = [Incompressibility(), WallShear(), EvenStretch(), FoldBarrier()]


class Linear(Transform):
    def __init__(self, matrix):
        super().__init__()
        self.matrix = torch.tensor(matrix, dtype=torch.float32)

    def forward(self, points, frames):
        return (points @ self.matrix.T).expand(len(frames), -1, -1)


def penalty(term, series, matrix):
    """Of a linear map, given along the grid's own axes."""
    basis = series.grid.basis
    transform = Linear(np.eye(3) + basis.T @ (matrix - np.eye(len(basis))) @ basis)
    points = torch.tensor(series.grid.points().reshape(-1, 3), dtype=torch.float32)
    step = Step(field=transform, transform=transform, points=points, frames=torch.tensor([0]), progress=1.0)
    with torch.no_grad():
        return float(term.prepare(series, Context())(step))


def test_the_model_conforms():
    check_model(MotionModes())


@pytest.mark.parametrize("term", TERMS, ids=lambda term: type(term).__name__)
def test_the_terms_conform(term):
    check_regularizer(term, MotionModes())


def test_motion_fades_smoothly_to_nothing_and_keeps_its_exact_jacobian():
    field = MotionModes(fade_mm=20.0).build(Domain(Grid((10, 12, 4), np.diag([2, 2, 8, 1])), 2, 0))
    field.requires_grad_(False).coefficients.normal_(2.0, 0.5, generator=torch.Generator().manual_seed(0))
    points = field.centre + torch.linspace(0, 45, 300)[:, None] * torch.tensor([0.7, -0.6, 0.9])
    moved, jacobian = field.with_jacobian(points, torch.tensor([1]))
    assert (moved[0, 0] - points[0]).norm() > 2
    assert torch.equal(moved[0, -1], points[-1])
    assert jacobian.diff(dim=1).abs().max() < 0.02
    assert torch.allclose(jacobian, Transform.with_jacobian(field, points, torch.tensor([1]))[1], atol=1e-4)


def random_motion(domain, size=1.0):
    field = MotionModes().build(domain).requires_grad_(False)
    field.coefficients.normal_(0, size, generator=torch.Generator().manual_seed(0))
    return field


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_fast_way_to_the_motion_is_the_fields_own(ndim):
    region, frames = find_region(example_series(ndim), None, 10.0), torch.tensor([0, 2])
    raster = Raster(region, 4.0, CPU)
    fast = ModesOnRaster(random_motion(region.domain()), raster, 8.0, torch.ones(ndim)).requires_grad_(False)
    fast.amplitudes.normal_(generator=torch.Generator().manual_seed(1))
    moved, gradients = fast.current().with_jacobian(raster.points, frames)
    assert (moved - raster.points).abs().max() > 0.5
    torch.testing.assert_close(fast(raster.points, frames), moved, atol=1e-3, rtol=0)
    torch.testing.assert_close(fast.with_jacobian(raster.points, frames)[1], gradients, atol=1e-4, rtol=0)
    torch.testing.assert_close(fast.bending_energy(frames), fast.current().bending_energy(frames))


def test_a_spline_through_a_smooth_motion_gives_it_back():
    region = find_region(example_series(3), None, 10.0)
    raster, field = Raster(region, 2.5, CPU), MotionModes(modes=1).build(region.domain()).requires_grad_(False)
    displacement = 2 * torch.sin(raster.everywhere / 12)
    field.coefficients.copy_(spline_through(field, raster, displacement[None]))
    field.courses[:] = 1
    assert (field(raster.everywhere, torch.tensor([0]))[0] - raster.everywhere - displacement).abs().max() < 0.03


def test_thinned_points_stand_for_the_space_round_them():
    region = find_region(example_series(2), None, 30.0)
    raster = Raster(region, 1.0, CPU)
    radii = (raster.points - torch.tensor(region.series.grid.centre)).norm(dim=1)
    within = [float(raster.shares[radii < reach].sum()) for reach in (12, 24)]
    assert len(raster.points) < 0.6 * len(raster.everywhere)
    assert within[1] / within[0] == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("ndim", [2, 3])
def test_another_reference_follows_the_same_tissue(ndim):
    series, frames = example_series(ndim, frames=4), torch.arange(4)
    motion = random_motion(Domain.of(series), 0.8)
    paths = motion(torch.tensor(series.grid.points()[8:24:3, 8:28:3].reshape(-1, 3)).float(), frames)
    rebased = with_reference(motion, 3)
    assert (paths[3] - paths[series.reference]).abs().max() > 0.5
    torch.testing.assert_close(rebased(paths[3], frames), paths, atol=3e-3, rtol=0)
    check_transform(rebased, attrs.evolve(series, reference=3))
    assert as_tracked(rebased) is motion is seen_from(rebased, 3, series.reference)


@settings(max_examples=10)
@given(st.tuples(*[st.floats(-1, 1)] * 3))
def test_a_rigid_turn_costs_nothing(turn):
    turned = Rotation.from_rotvec(turn).as_matrix()
    assert [penalty(term, example_series(3), turned) for term in TERMS] == pytest.approx([0] * 4, abs=1e-6)


@pytest.mark.parametrize(("ndim", "expected"), [(3, 4 * 0.331**2), (2, 0.0)])
def test_only_a_stack_resists_swelling(ndim, expected):
    swollen = penalty(Incompressibility(weight=4), example_series(ndim), 1.1 * np.eye(ndim))
    assert swollen == pytest.approx(expected, abs=1e-3)


def test_the_walls_terms_have_their_analytic_values_on_a_ring():
    # Round a ring, diag(a, b) leans by (a² − b²) sin θ cos θ, and stretches by √(a² sin² θ + b² cos² θ).
    ring, stretched = example_series(2), np.diag([1.2, 0.9])
    angles = np.linspace(0, np.pi, 180, endpoint=False)
    assert penalty(WallShear(weight=1), ring, stretched) == pytest.approx((1.2**2 - 0.9**2) ** 2 / 8, rel=0.05)
    variance = np.hypot(1.2 * np.sin(angles), 0.9 * np.cos(angles)).var()
    assert penalty(EvenStretch(weight=1), ring, stretched) == pytest.approx(variance, rel=0.05)


def test_the_barrier_is_felt_only_near_a_fold():
    barrier, series = FoldBarrier(weight=2, least_volume=0.1), example_series(3)
    assert penalty(barrier, series, np.diag([0.2, 1, 1])) == 0
    assert penalty(barrier, series, np.diag([-0.2, 1, 1])) == pytest.approx(2 * 0.3**2, rel=1e-3)


@pytest.mark.parametrize("slices", [1, 6])
def test_a_fold_is_smoothed_away_and_the_rest_is_left_alone(slices):
    grid = Grid((40, 40, slices), np.diag([2, 2, 8, 1]))
    field = MotionModes().build(Domain(grid, 2, 0)).requires_grad_(False)
    field.coefficients.normal_(0, 0.2, generator=torch.Generator().manual_seed(0))
    field.coefficients[0, 0, 5, 5] += 25
    before, points = field.coefficients.clone(), np.random.default_rng(0).uniform(0, (80, 80, 8 * slices), (9000, 3))
    assert np.linalg.det(jacobians(field, points, [1])).min() < 0
    unfold(field)
    assert np.linalg.det(jacobians(field, points, [1])).min() > 0
    assert torch.equal(field.coefficients[:, :, 11:], before[:, :, 11:])


@given(st.integers(2, 40), st.integers(0, 5), st.integers(0, 1000))
def test_key_frames_determine_the_temporal_basis_whatever_its_rank(count, rank, seed):
    reference = seed % count
    motion = torch.randn(count, rank, generator=torch.Generator().manual_seed(seed))
    motion = motion - motion[reference]
    basis, frames = temporal_basis(gram_matrix(motion), 5, 8, reference)
    assert reference not in frames and len(frames.unique()) == min(8, count - 1)
    assert not basis[reference].any()
    assert torch.allclose(basis @ (basis[frames].T @ motion[frames]) / len(frames), motion, atol=1e-3)
