import numpy as np
import pytest

from regcore import Grid, Labels, Series
from regcore_heart.wall import sectors_of, short_axis_wall, wall_of
from tests.cine.analysis.hearts import phantom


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
