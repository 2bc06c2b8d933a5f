import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

import regcore
from regcore import Grid, InputError, Series, Slicewise, compose
from regcore.testing import check_model
from tests.core.toys import Stretch, stretching
from tests.grids import oblique_grid, restored

orders = st.permutations(range(3))
flips = st.sets(st.integers(0, 2))
handedness = pytest.mark.parametrize("left_handed", [False, True])


def ramp(points):
    return points @ np.array([0.3, -0.2, 0.5]) + 100


@given(orders, flips)
def test_stored_order_changes_no_world_fact(order, flipped):
    grid = oblique_grid()
    points, other = restored(grid.points(), grid, order, flipped)
    np.testing.assert_allclose(other.points(), points, atol=1e-9)
    np.testing.assert_allclose(other.centre, grid.centre)
    assert abs(other.normal @ grid.normal) == pytest.approx(1)
    assert sorted(other.extent) == pytest.approx([30, 30, 32])


def test_a_crop_keeps_its_voxels_in_place():
    grid, box = oblique_grid(), (slice(2, 11, 2), slice(None, None, -1), slice(3, 4))
    np.testing.assert_allclose(grid.crop(box).points(), grid.points()[box])
    assert grid.crop(box).ndim == 2


@pytest.mark.parametrize("affine", [np.zeros((4, 4)), np.full((4, 4), np.nan), np.eye(3)])
def test_an_unusable_affine_is_refused(affine):
    with pytest.raises(InputError, match="affine"):
        Grid((4, 4, 4), affine)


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
