import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st
from scipy import ndimage

from regcore import Labels, Series
from regcore_standard.numerics.boxes import bounding_box, cropped_to_labels
from regcore_standard.numerics.determinants import determinant
from regcore_standard.numerics.information import entropies, joint_histogram
from regcore_standard.numerics.overlap import dice
from regcore_standard.numerics.packed import interpolate_packed
from regcore_standard.numerics.sampling import interpolate
from regcore_standard.numerics.separable import (
    blurred,
    centred,
    filtered,
    gaussian_matrix,
    linear_matrix,
    pyramid_level,
)
from regcore_standard.numerics.splines import SplineLattice
from regcore_standard.numerics.strain import engineering_strain, green_lagrange_strain, stretch
from tests.grids import oblique_grid

CPU = torch.device("cpu")
quick = settings(max_examples=20, deadline=None, derandomize=True)


def noise(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("sigmas", [(1.5,), (0.0, 2.0), (1.0, 0.6, 3.0)])
def test_blurring_is_scipys_over_what_lies_inside(sigmas):
    images = noise(2, 9, 12, 17)
    widths = (0,) * (4 - len(sigmas)) + sigmas
    above, below = (ndimage.gaussian_filter(a, widths, mode="constant", truncate=6) for a in (images, images * 0 + 1))
    np.testing.assert_allclose(blurred(images, sigmas), above / below, atol=1e-5)


@pytest.mark.parametrize("gap", [0.5, 1.0, 2.3])
def test_a_pyramid_level_in_blocks_is_the_whole_matrix(gap):
    images = noise(2, 400, 7)
    level = pyramid_level(images, (1.0, 3.0), (2.0, 1.0), (gap, 3.0))
    rows = gaussian_matrix(centred(level.shape[1], gap, CPU), centred(400, 1.0, CPU), 2.0)
    columns = gaussian_matrix(centred(7, 3.0, CPU), centred(7, 3.0, CPU), 1.0)
    assert level.shape[1] == round(399 / gap) + 1
    torch.testing.assert_close(level, filtered(images, [rows, columns]))


@quick
@given(st.tuples(st.integers(1, 5), st.integers(2, 9), st.integers(2, 9)))
def test_interpolation_is_scipys_inside_and_beyond_the_border(shape):
    images, indices = noise(2, *shape), noise(3, 2, 50) * 12 - 2
    expected = [ndimage.map_coordinates(images[f], indices[:, f], order=1, mode="nearest") for f in range(2)]
    np.testing.assert_allclose(interpolate(images[:, None], indices.unbind())[:, 0], expected, atol=1e-5)


@quick
@given(st.floats(10, 90), st.floats(3, 12), st.booleans())
def test_a_lattice_holds_a_linear_function_over_its_whole_extent(extent, gap, nesting):
    lattice = SplineLattice.nesting((extent, 20), gap) if nesting else SplineLattice.covering((extent, 20), (gap, 5))
    x, y = lattice.knots(CPU)
    coefficients = (2 * x[:, None] - y)[None, None]
    axes = [torch.linspace(-side / 2, side / 2, 7) for side in (extent, 20)]
    points = torch.cartesian_prod(*axes)
    expected = torch.stack([2 * points[:, 0] - points[:, 1], torch.full((49,), 2.0), -torch.ones(49)], dim=1)
    np.testing.assert_allclose(lattice.evaluate(coefficients, points, gradient=True)[0, :, 0], expected, atol=1e-3)
    np.testing.assert_allclose(filtered(coefficients, lattice.matrices(axes)).flatten(), expected[:, 0], atol=1e-3)


@pytest.mark.parametrize("side", [2, 3])
def test_determinants_are_lapacks(side):
    matrices = noise(4, 5, side, side)
    for given_as in (matrices, matrices.numpy()):
        np.testing.assert_allclose(determinant(given_as), np.linalg.det(matrices), atol=1e-6)


def test_a_box_has_its_margin_and_stays_in_the_array():
    mask = np.zeros((10, 8), int)
    assert bounding_box(mask) == (slice(0, 10), slice(0, 8))
    mask[3:5, 6] = 2
    assert bounding_box(mask) == (slice(3, 5), slice(6, 7))
    assert bounding_box(mask, (1.2, 3)) == (slice(1, 7), slice(3, 8))


def test_strain_ignores_a_turn():
    gradient = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]) @ np.diag([1.2, 0.9, 1])
    stretches = stretch(gradient, np.diag([2.0, 1, 0]))
    np.testing.assert_allclose(engineering_strain(stretches), [0.2, -0.1, np.nan])
    np.testing.assert_allclose(green_lagrange_strain(stretches), [0.22, -0.095, np.nan])


def test_entropies_of_equal_and_of_unrelated_images():
    first, second = (torch.cartesian_prod(torch.arange(4), torch.arange(4)).T + 0.5) / 4
    apart, together = entropies(joint_histogram(first, torch.stack([first, second]), 4))
    np.testing.assert_allclose(apart, np.log([16, 16]), rtol=1e-6)
    np.testing.assert_allclose(together, np.log([4, 16]), rtol=1e-6)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("order", [(2, 3, 4), (4, 3, 2), (3, 4, 2)])
def test_packed_planes_interpolate_like_a_volume(channels, order):
    generator = torch.Generator().manual_seed(0)
    images = torch.rand(2, channels, 5, 6, 7, generator=generator).permute(0, 1, *order).requires_grad_()
    indices = (10 * torch.rand(3, 2, 500, generator=generator) - 2).requires_grad_()
    ours, theirs = (read(images, indices.unbind()) for read in (interpolate_packed, interpolate))
    torch.testing.assert_close(ours, theirs)
    gradients = (torch.autograd.grad(values.square().sum(), [images, indices]) for values in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("sizes", [(5, 6), (4, 5, 6)])
def test_the_bending_energys_gradient_is_that_of_its_values(sizes):
    lattice = SplineLattice(sizes, (2.0, 3.0, 4.0)[: len(sizes)])
    coefficients = torch.randn(2, 1, *sizes, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert torch.autograd.gradcheck(lattice.bending_energy, coefficients.requires_grad_())


def test_linear_weights_interpolate_as_numpy_does_and_hold_the_ends():
    known, values, at = centred(5, 2.0, CPU), noise(5), torch.linspace(-7, 7, 29)
    np.testing.assert_allclose(linear_matrix(at, known) @ values, np.interp(at, known, values), atol=1e-6)


def test_a_lattices_derivatives_are_per_millimetre():
    lattice, at = SplineLattice((9,), (4.0,)), torch.linspace(-8, 8, 11)
    squares = lattice.knots(CPU)[0].square()
    np.testing.assert_allclose(lattice.matrix(0, at, 1) @ squares, 2 * at, atol=1e-4)
    np.testing.assert_allclose(lattice.matrix(0, at, 2) @ squares, 2, atol=1e-4)


def test_a_histogram_counts_each_pair_by_its_weight():
    first, second = torch.tensor([[0.1, 0.1, 1.0], [0.9, 0.6, 0.0]])
    assert joint_histogram(first, second, 2, torch.tensor([1.0, 2, 0.5])).tolist() == [[0, 3], [0.5, 0]]


def test_a_crops_margin_is_in_millimetres():
    grid, values = oblique_grid((30, 30, 12), (1.5, 1.25, 4.0)), np.zeros((30, 30, 12), int)
    values[15, 14, 6] = 1
    cropped = cropped_to_labels(Series.on_grid([values, values], grid, labels=Labels(values)), 7.4)
    assert cropped.grid.matches(grid.crop(np.s_[10:21, 8:21, 4:9]))


def test_dice_of_probabilities_and_of_nothing():
    assert dice(np.array([0.5, 1, 0.5]), np.array([True, True, False])) == pytest.approx(2 * 1.5 / 4)
    assert dice(np.zeros(3, bool), np.zeros(3, bool)) == 0
