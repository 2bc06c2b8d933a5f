import numpy as np
import pytest
from hypothesis import given, strategies as st
from nibabel.affines import apply_affine

from regcore import Grid, InputError
from tests.grids import oblique_grid, restored

orders = st.permutations(range(3))
flips = st.sets(st.integers(0, 2))
handedness = pytest.mark.parametrize("left_handed", [False, True])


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
def test_the_normal_and_the_basis_point_towards_higher_indices(left_handed):
    grid = oblique_grid(left_handed=left_handed)
    directions = (grid.affine[:3, :3] / grid.spacing).T
    np.testing.assert_allclose(grid.basis, directions, atol=1e-12)
    np.testing.assert_allclose(grid.normal, directions[2], atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_points_are_the_voxel_centres(dtype):
    grid = oblique_grid()
    points = grid.points(dtype)
    assert points.dtype == dtype
    np.testing.assert_allclose(points, apply_affine(grid.affine, np.moveaxis(np.indices(grid.shape), 0, -1)), atol=1e-5)


def test_a_grid_reaches_to_its_voxels_faces():
    grid = oblique_grid()
    points = grid.to_world([[index, 0, 0] for index in (-0.6, -0.4, 19.4, 19.6)])
    assert grid.contains(points).tolist() == [False, True, True, False]


def test_a_boxs_margin_is_in_millimetres():
    grid = oblique_grid()
    assert grid.box_around(grid.to_world([[10, 10, 1]]), 4.4) == (slice(7, 14), slice(6, 15), slice(0, 4))
