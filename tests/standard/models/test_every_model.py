import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from regcore import Domain, HasStepSize, Model, Transform, jacobians, move_points, parse
from regcore.testing import check_model
from regcore_standard.models import ENTRIES
from regcore_standard.models.affine import affine_from
from regcore_standard.models.fourier_mlp import FourierMLP
from regcore_standard.models.mlp import MLP
from regcore_standard.models.rigid import Rigid
from regcore_standard.models.translation import translation_from
from tests.grids import oblique_grid

GRIDS = [oblique_grid(), oblique_grid(left_handed=True), oblique_grid((20, 1, 8), left_handed=True)]


def shaken(model, grid):
    torch.manual_seed(0)
    field = model.build(Domain(grid, 3, 1))
    for parameter in field.parameters():
        parameter.data += torch.randn_like(parameter) * (1 if isinstance(model, HasStepSize) else 0.02)
    return field


def scattered(grid, *shape):
    """Points in and well beyond the grid."""
    return torch.tensor(grid.centre).float() + 15 * torch.randn(*shape, 3, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("name", [entry.name for entry in ENTRIES])
def test_starts_at_the_identity_and_has_exact_jacobians(name, grid):
    model, frames = parse(Model, {"use": name}), torch.tensor([2, 1, 0])
    points = scattered(grid, 50)
    torch.testing.assert_close(model.build(Domain(grid, 3, 1))(points, frames), points.expand(3, -1, -1))
    field = shaken(model, grid)
    assert (field(points, frames) - points).abs().max() > 0.1
    for where in (points, scattered(grid, 3, 50)):
        by_autograd = Transform.with_jacobian(field, where, frames)
        torch.testing.assert_close(field.with_jacobian(where, frames), by_autograd, atol=1e-4, rtol=0)


@pytest.mark.parametrize("grid", GRIDS)
def test_rigid_motion_has_no_strain(grid):
    found = jacobians(shaken(Rigid(), grid), scattered(grid, 1).numpy(), [2])[0, 0]
    assert np.abs(found - np.eye(3)).max() > 0.005
    np.testing.assert_allclose(found.T @ found, np.eye(3), atol=1e-5)


@pytest.mark.parametrize("grid", GRIDS[:2])
def test_world_matrices_and_shifts_are_taken_as_given(grid):
    matrix = np.eye(4)
    matrix[:3] = np.c_[1.1 * Rotation.from_rotvec([0.1, -0.2, 0.3]).as_matrix(), [3, -4, 5]]
    domain, points = Domain(grid, 2, 0), scattered(grid, 20).numpy()
    moved = move_points(affine_from(domain, [np.eye(4), matrix]), points, [1])[0]
    np.testing.assert_allclose(moved, points @ matrix[:3, :3].T + matrix[:3, 3], atol=1e-4)
    moved = move_points(translation_from(domain, [[0, 0, 0], [3, -4, 5]]), points, [1])[0]
    np.testing.assert_allclose(moved - points, [[3, -4, 5]] * 20, atol=1e-4)


def test_network_moves_nothing_outside_its_support():
    grid = oblique_grid((40, 40, 12))
    field = shaken(MLP(fade_mm=5.0), grid.crop(np.s_[15:25, 12:22, 4:7]))
    distance = (field.map_grid(grid, torch.tensor([0]))[0] - torch.tensor(grid.points()).float()).norm(dim=-1)
    box = field.support(grid)
    assert distance[box].max() > 0.1
    assert distance[box].numel() < distance.numel() / 3
    distance[box] = 0
    assert distance.max() == 0


@pytest.mark.parametrize("name", [entry.name for entry in ENTRIES])
def test_conforms(name):
    check_model(parse(Model, {"use": name}))


def test_network_is_the_tanh_network_of_its_stored_weights():
    grid = GRIDS[1]
    field = shaken(MLP(layers=3, width=16, time_scale=4.0), grid).requires_grad_(False)
    local, radius = torch.tensor([[3.0, -5.0, 8.0]]), grid.extent.max() / 2
    values = torch.cat([torch.tensor([[2.0]]), local / radius], dim=1)
    for weight, bias in zip(field.weights, field.biases, strict=True):
        output = values @ weight + bias
        values = output.tanh()
    torch.testing.assert_close(field.displacement(local, torch.tensor([2]))[0], radius * output, atol=1e-4, rtol=0)


def test_a_stored_turn_goes_from_the_first_axis_towards_the_second():
    grid = GRIDS[1]
    field = Rigid().build(Domain(grid, 2, 0))
    field.turn_mm.data[1, 1, 0] = 0.3 * grid.extent.max() / 2
    moved = move_points(field, [grid.centre + grid.basis[0]], [1])[0, 0]
    np.testing.assert_allclose(grid.basis @ (moved - grid.centre), [np.cos(0.3), np.sin(0.3), 0], atol=1e-4)


def test_fourier_frequencies_have_the_stated_spread():
    torch.manual_seed(0)
    field = FourierMLP(features=1000, sigma=2.5, layers=1, width=2).build(Domain(GRIDS[0], 2, 0))
    assert field.frequencies.std().item() == pytest.approx(2.5, rel=0.05)
