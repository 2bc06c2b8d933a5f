import numpy as np
import pytest
import torch
from scipy.linalg import expm
from scipy.ndimage import map_coordinates

from regcore import Domain, Grid, InputError, Transform, jacobians, move_points
from regcore_standard.models.bspline import BSpline, spline_from_coefficients, spline_through
from regcore_standard.models.bspline_velocity import BSplineVelocity
from tests.grids import oblique_grid
from tests.standard.models.flows import flow_of

GRIDS = [
    oblique_grid(),
    oblique_grid(left_handed=True),
    oblique_grid((20, 24, 1)),
    oblique_grid((1, 24, 8), left_handed=True),
]
on_grids = pytest.mark.parametrize("grid", GRIDS)


def random_field(model, grid):
    field = model.build(Domain(grid, 3, 1)).requires_grad_(False)
    field.coefficients.normal_(generator=torch.Generator().manual_seed(0))
    return field


def inner_points(grid, share=1.0):
    last = np.array(grid.shape) - 1
    return grid.to_world(last * (0.5 + share * np.random.default_rng(0).uniform(-0.5, 0.5, (200, 3))))


def in_plane(vectors, grid):
    return vectors @ grid.basis.T @ grid.basis


@on_grids
def test_coefficients_give_scipys_spline(grid):
    vectors = in_plane(np.random.default_rng(1).normal(size=(2, *grid.shape, 3)), grid)
    points = inner_points(grid, 0.7)
    indices = grid.to_index(points).T
    expected = [map_coordinates(vectors[1, ..., i], indices, prefilter=False, mode="nearest") for i in range(3)]
    moved = move_points(spline_from_coefficients(grid, vectors, 0), points, [0, 1])
    np.testing.assert_allclose(moved[0], points, atol=1e-4)
    np.testing.assert_allclose(moved[1] - points, np.transpose(expected), atol=1e-4)


@on_grids
def test_spline_passes_through_a_dense_field(grid):
    vectors = in_plane(np.random.default_rng(1).normal(size=(2, *grid.shape, 3)), grid)
    moved = spline_through(grid, vectors, 0).map_grid(grid, torch.tensor([1])).detach()
    np.testing.assert_allclose(moved[0] - torch.tensor(grid.points()), vectors[1], atol=1e-3)


@on_grids
@pytest.mark.parametrize("model", [BSpline, BSplineVelocity])
def test_separable_map_equals_the_pointwise_one(grid, model):
    field, frames = random_field(model(spacing_mm=7.0), grid), torch.arange(3)
    for target in (grid, grid.crop(np.s_[::2, 3:9, :1]), oblique_grid((5, 6, 4))):
        expected = Transform.map_grid(field, target, frames)
        torch.testing.assert_close(field.map_grid(target, frames), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("grid", [*GRIDS, Grid(GRIDS[0].shape, GRIDS[0].affine @ (np.eye(4) + 0.3 * np.eye(4, k=1)))])
def test_linear_velocity_flows_to_the_matrix_exponential(grid):
    matrix = grid.basis.T @ np.random.default_rng(2).normal(0, 0.15, (grid.ndim, grid.ndim)) @ grid.basis
    velocity = (grid.points() - grid.centre) @ matrix.T
    field = flow_of(grid, [0 * velocity, velocity], squarings=8)
    np.testing.assert_allclose(jacobians(field, inner_points(grid, 0.1), [1])[0], [expm(matrix)] * 200, atol=1e-3)


def test_flow_does_not_fold_where_the_same_displacement_does():
    grid = oblique_grid((60, 60, 1))
    local = (grid.points() - grid.centre) @ grid.basis.T
    push = 25 * np.exp(-(local**2).sum(-1, keepdims=True) / 200) * grid.basis[0]
    fields = spline_from_coefficients(grid, [push, push], 0), flow_of(grid, [push, push], squarings=6)
    least = [np.linalg.det(jacobians(field, grid.points(), [1])).min() for field in fields]
    assert least[0] < 0 < least[1]


@on_grids
def test_finer_lattice_takes_over_exactly(grid):
    model, points = BSpline(spacing_mm=5.0), inner_points(grid)
    coarse = random_field(model.coarsened(2, Domain(grid, 3, 1)), grid)
    fine = model.build(coarse.domain)
    fine.start_from(coarse)
    np.testing.assert_allclose(move_points(fine, points, [0, 2]), move_points(coarse, points, [0, 2]), atol=1e-4)


def test_absurdly_fine_lattice_is_refused():
    with pytest.raises(InputError, match="raise spacing_mm"):
        BSpline(spacing_mm=0.01).build(Domain(GRIDS[0], 2, 0))


@pytest.mark.parametrize("grid", [oblique_grid((9, 8, 7)), oblique_grid((9, 8, 1))])
def test_many_points_without_gradients_move_as_with_them(grid):
    """Also far outside the lattice, and for points of each frame's own."""
    field = spline_from_coefficients(grid, np.random.default_rng(0).normal(size=(3, *grid.shape, 3)), 0)
    points = torch.tensor(grid.centre).float() + 10 * torch.randn(
        2, 9000, 3, generator=torch.Generator().manual_seed(0)
    )
    for some in (points, points[0]):
        expected = field.with_jacobian(some, torch.tensor([2, 1]))
        with torch.no_grad():
            torch.testing.assert_close(field.with_jacobian(some, torch.tensor([2, 1])), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("cells", "spacing_mm"), [(4, 25.0), (50, 8.0)])
def test_the_automatic_spacing_cuts_the_longest_side_into_cells_of_at_least_four_voxels(cells, spacing_mm):
    grid = oblique_grid((50, 20, 8), (2.0, 2.5, 4.0))
    np.testing.assert_allclose(BSpline(cells=cells).lattice(grid).spacing, spacing_mm)
