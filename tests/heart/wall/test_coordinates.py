import attrs
import numpy as np
import pytest

from regcore import Grid, Labels, Series
from regcore_heart.wall import sectors_of, segments_of, short_axis_wall, wall_of
from regcore_heart.wall.segments import level_of
from tests.cine.analysis.hearts import phantom
from tests.grids import oblique_grid


def test_a_wall_has_the_same_sectors_and_directions_slice_by_slice():
    series = phantom(breath_hold_mm=2.5).series
    whole, slicewise = wall_of(series), short_axis_wall(series, slicewise=True)
    np.testing.assert_array_equal(sectors_of(whole), sectors_of(slicewise))
    np.testing.assert_allclose(whole.radial[whole.levels < 3], slicewise.radial[whole.levels < 3])


def test_depth_runs_across_the_wall_and_past_a_papillary_muscle():
    x, y = np.indices((80, 80, 1))[:2] - 39.3
    radius = np.hypot(x, y)
    ring = (radius > 20) & (radius < 30)
    mask = ring | (np.hypot(x - 13, y) < 3)
    wall = wall_of(Series.on_grid([mask], Grid(mask.shape, np.eye(4)), labels=Labels(mask * 1, {"wall": 1})))
    assert wall.depth[ring[mask]] == pytest.approx((radius[ring] - 20) / 10, abs=0.06)


def labelled(mask, grid):
    return Series.on_grid([mask], grid, labels=Labels(mask * 1, {"wall": 1}))


def plane(left_handed=False):
    """An oblique slice, and its pixels' millimetres from the centre along its two axes."""
    grid = oblique_grid((90, 140, 1), (1.0, 0.9, 8.0), left_handed)
    return grid, *np.moveaxis((grid.points() - grid.centre) @ grid.basis.T, -1, 0)


@pytest.mark.parametrize("left_handed", [False, True])
def test_circumferential_is_longitudinal_cross_radial(left_handed):
    grid, x, y = plane(left_handed)
    wall = wall_of(labelled(np.abs(np.hypot(x, y) - 25) < 5, grid))
    radial = (wall.points - grid.centre) / np.linalg.norm(wall.points - grid.centre, axis=1, keepdims=True)
    assert (wall.along * np.cross(wall.axis, radial)).sum(axis=1).min() > 0.999


@pytest.mark.parametrize("left_handed", [False, True])
def test_both_sides_of_a_u_run_towards_the_base_and_deepen_outwards(left_handed):
    grid, x, y = plane(left_handed)
    mask = (np.abs(np.hypot(x, np.minimum(y + 15, 0)) - 25) < 5) & (y < 45)
    wall = wall_of(labelled(mask, grid), "long-axis")
    x, y = x[*wall.voxels.T], y[*wall.voxels.T]
    sides = (y > 0) & (y < 30)
    assert wall.axis @ grid.basis[1] > 0.999
    assert (wall.along[sides] @ grid.basis[1]).min() > 0.999
    assert (wall.radial[sides] @ grid.basis[0] * np.sign(x[sides])).min() > 0.999
    assert wall.depth[sides] == pytest.approx((np.abs(x[sides]) - 20) / 10, abs=0.03)


def test_the_segments_levels_are_the_ahas():
    assert level_of(np.arange(1, 18)).tolist() == [0] * 6 + [1] * 6 + [2] * 4 + [3]


def test_a_voxel_beside_the_segment_map_takes_its_segment_and_one_far_from_it_has_none():
    grid, x, y = plane()
    mask = np.abs(np.hypot(x, y) - 25) < 5
    series = labelled(mask, grid)
    segments = np.where(x > 0, 8, 11) * (mask & (y > 0))
    found = segments_of(attrs.evolve(series, labels=attrs.evolve(series.labels, segments=segments)), wall_of(series))
    near, far = y[mask] > -2, y[mask] < -5
    np.testing.assert_array_equal(found[near], np.where(x > 0, 8, 11)[mask][near])
    assert not found[far].any()
