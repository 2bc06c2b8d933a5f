import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

import regcore
from regcore import Domain, Grid, Series, Slicewise, Transform, compose
from regcore.testing import check_model
from tests.core.toys import Stretch, Stretching, stretching
from tests.grids import oblique_grid, restored

orders = st.permutations(range(3))
flips = st.sets(st.integers(0, 2))
handedness = pytest.mark.parametrize("left_handed", [False, True])


def ramp(points):
    return points @ np.array([0.3, -0.2, 0.5]) + 100


class Formula(Transform):
    """A function of world points, in every frame."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, points, frames):
        return self.function(points).expand(len(frames), -1, -1)


@handedness
@pytest.mark.parametrize(("shape", "volume_ratio"), [((20, 24, 8), 1.331), ((20, 1, 8), 1.21)])
def test_derivatives_are_taken_in_millimetres(left_handed, shape, volume_ratio):
    grid = oblique_grid(shape, left_handed=left_handed)
    gradients = regcore.jacobians(stretching(grid, rate=0.1), grid.points(), [0, 1])
    np.testing.assert_allclose(np.linalg.det(gradients[0]), 1, atol=1e-5)
    np.testing.assert_allclose(np.linalg.det(gradients[1]), volume_ratio, atol=1e-5)


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
@given(order=orders, flipped=flips)
def test_a_registered_frame_is_the_frame_at_the_moved_points(interpolation, order, flipped):
    grid = oblique_grid((30, 30, 24))
    moving, moving_grid = restored(ramp(grid.points()), grid, order, flipped)
    series = Series(frames=[np.zeros(grid.shape), moving], grids=(grid, moving_grid))
    registered = regcore.warp(series, stretching(grid, rate=-0.5), interpolation)
    np.testing.assert_allclose(registered[1], ramp((grid.points() + grid.centre) / 2), atol=2e-3)


def test_outside_the_image_reads_zero_or_a_negative_background():
    grid = oblique_grid()
    outside = torch.tensor(grid.to_world([[-0.4, 0, 0], [-0.6, 0, 0]]), dtype=torch.float32)
    image = np.full(grid.shape, 5.0)
    assert regcore.resample(image, grid, outside).tolist() == pytest.approx([5, 0])
    image[-1] = -1000
    assert regcore.resample(image, grid, outside).tolist() == pytest.approx([5, -1000])


def test_a_diverged_transform_fails_loudly():
    grid = oblique_grid()
    with pytest.raises(regcore.RegcoreError, match="diverged"):
        regcore.resample(np.ones(grid.shape), grid, torch.full((2, 3), torch.nan))


@given(st.floats(-0.3, 0.8), st.floats(0, 1.8))
def test_inversion_undoes_large_motion(rate, wave):
    grid = oblique_grid()
    transform, points = stretching(grid, rate, wave), grid.points()[::3, ::3].reshape(-1, 3)
    found, misses = regcore.invert_points(transform, regcore.move_points(transform, points, [2])[0], 2)
    assert misses.max() <= 1e-3
    np.testing.assert_allclose(found, points, atol=0.03)


def test_composition_applies_the_later_stage_first():
    grid = oblique_grid()
    inner, outer = stretching(grid, wave=2), stretching(grid, rate=0.3)
    points, frames = torch.tensor(grid.points()[::4, ::4].reshape(-1, 3), dtype=torch.float32), torch.tensor([1, 2])
    both = compose(inner, outer)
    moved, gradient = both.with_jacobian(points, frames)
    torch.testing.assert_close(moved, outer(inner(points, frames), frames))
    torch.testing.assert_close(gradient, regcore.Transform.with_jacobian(both, points, frames)[1])


@handedness
def test_each_slice_follows_its_own_transform(left_handed):
    grid = oblique_grid((10, 12, 3), left_handed=left_handed)
    slices = [grid.crop(grid.slice_box(index)) for index in range(3)]
    transform = Slicewise(grid, [stretching(part, rate=0.1 * index) for index, part in enumerate(slices)])
    ratios = np.linalg.det(regcore.jacobians(transform, grid.points(), [1])).reshape(grid.shape)
    np.testing.assert_allclose(ratios, np.broadcast_to([1, 1.21, 1.44], grid.shape), atol=1e-5)
    moved = transform.map_grid(grid, torch.tensor([1]))[0].reshape(-1, 3)
    np.testing.assert_allclose(regcore.invert_points(transform, moved, 1)[0], grid.points().reshape(-1, 3), atol=2e-3)


def test_a_minimal_model_conforms():
    check_model(Stretch())


def test_the_jacobian_of_stages_is_the_outer_ones_times_the_inner_ones():
    first, second = torch.eye(3) + torch.diag(torch.ones(2), 1), torch.diag(torch.tensor([1.0, 2, 3]))
    both = compose(Formula(lambda x: x @ first.T), Formula(lambda x: x @ second.T))
    np.testing.assert_allclose(regcore.jacobians(both, [[1, 2, 3]], [1])[0, 0], second @ first)


def test_an_analytic_gradient_is_turned_into_world_axes_and_spares_the_reference():
    gradient = torch.tensor([[0.1, 0.3], [0, -0.2]])

    class Shearing(Stretching):
        def displacement(self, local, frames):
            return (local @ gradient.T).expand(len(frames), -1, -1)

        def with_gradient(self, local, frames):
            return self.displacement(local, frames), gradient.expand(len(frames), len(local), 2, 2)

    grid = oblique_grid((8, 9, 1), left_handed=True)
    moving, reference = regcore.jacobians(Shearing(Stretch(), Domain(grid, 2, 1)), [grid.centre], [0, 1])[:, 0]
    np.testing.assert_allclose(moving, np.eye(3) + grid.basis.T @ gradient.numpy() @ grid.basis, atol=1e-6)
    np.testing.assert_array_equal(reference, np.eye(3))


def test_stages_that_move_different_boxes_both_take_effect():
    def shifting(low, high):
        stage = Formula(lambda x: x + ((x[..., :1] >= low) & (x[..., :1] < high)) * torch.tensor([0, 1.0, 0]))
        stage.support = lambda grid: (slice(low, high), *grid.whole_box[1:])
        return stage

    rows = np.indices((8, 5, 1))[1]
    series = Series.on_grid([rows, rows], Grid((8, 5), np.eye(4)))
    registered = regcore.warp(series, compose(shifting(1, 3), shifting(2, 6)))
    np.testing.assert_allclose(registered[1, :, 0, 0], [0, 1, 2, 1, 1, 1, 0, 0], atol=1e-5)


def test_a_point_between_slices_follows_the_nearest():
    grid = oblique_grid((6, 6, 3))
    transform = Slicewise(grid, [Formula(lambda x, index=index: x + index) for index in range(3)])
    points = grid.to_world([[2, 2, across] for across in (-3, 0.4, 0.6, 1.4, 1.6, 9)])
    shifts = regcore.move_points(transform, points, [1])[0] - points
    np.testing.assert_allclose(shifts[:, 0], [0, 0, 1, 1, 2, 2], atol=1e-4)


@pytest.mark.parametrize("interpolation", ["nearest", "linear", "cubic"])
def test_a_stack_is_resampled_slice_by_slice_as_it_is_whole(interpolation):
    grid = oblique_grid((12, 3, 10), spacing=(1.5, 6, 1.25))
    transform = Slicewise(grid, [stretching(grid.crop(grid.slice_box(n)), rate=-0.13 * (n + 1)) for n in range(3)])
    series = Series.on_grid(np.random.default_rng(0).random((2, *grid.shape)), grid)
    whole = regcore.resample(series.frames[1], grid, transform.map_grid(grid, torch.tensor([1]))[0], interpolation)
    np.testing.assert_allclose(regcore.warp(series, transform, interpolation)[1], whole, atol=1e-4)


def test_labels_are_read_at_the_nearest_voxel():
    grid = oblique_grid()
    points = torch.tensor(grid.to_world([[3.4, 0, 0], [3.6, 0, 0], [19.4, 0, 0]]), dtype=torch.float32)
    assert regcore.resample(np.indices(grid.shape)[0], grid, points, "nearest").tolist() == [3, 4, 19]


def test_inversion_converges_where_whole_newton_steps_overshoot():
    found, misses = regcore.invert_points(Formula(torch.atan), [[0.5, 0, 0]], 1, start=[[4, -3, 2]])
    assert misses[0] <= 1e-3
    np.testing.assert_allclose(found, [[np.tan(0.5), 0, 0]], atol=2e-3)


def test_at_a_fold_inversion_finds_the_point_nearest_its_start_or_says_how_far_it_missed():
    found, misses = regcore.invert_points(Formula(torch.square), [[4, 4, 4], [-1, 4, 4]], 1, start=[[-3, 3, -1]] * 2)
    np.testing.assert_allclose(found[0], [-2, 2, -2], atol=1e-3)
    assert misses[1] >= 1
