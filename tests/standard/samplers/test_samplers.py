import numpy as np
import pytest
from scipy.spatial import KDTree

from regcore import Context, Labels, Series
from regcore.testing import check_sampler
from regcore_standard.samplers.central import Central
from regcore_standard.samplers.near_labels import NearLabels
from regcore_standard.samplers.uniform import Uniform
from tests.grids import oblique_grid

GRID = oblique_grid(left_handed=True)


def drawn(sampler, labels=None):
    series = Series.on_grid(np.zeros((2, *GRID.shape)), GRID, labels=labels)
    return sampler.prepare(series, Context())().numpy()


@pytest.mark.parametrize("sampler", [Uniform(), Central(), NearLabels(), NearLabels(mask="wall", within_mm=0.0)])
def test_conforms(sampler):
    check_sampler(sampler)


@pytest.mark.parametrize("sampler", [Uniform(points=8000), NearLabels(points=8000)])
def test_without_labels_points_fill_the_grid_between_its_voxel_centres(sampler):
    indices = GRID.to_index(drawn(sampler))
    for shares in (indices / (np.array(GRID.shape) - 1), indices % 1):
        np.testing.assert_allclose(
            np.quantile(shares, (0, 0.25, 0.75, 1), axis=0).T, [[0, 0.25, 0.75, 1]] * 3, atol=0.02
        )


def test_nearness_is_to_the_named_structure_in_millimetres():
    values = np.zeros(GRID.shape, np.int32)
    values[8:10, 10:12, 4], values[0, 0, 0] = 2, 1
    points = drawn(NearLabels(mask="wall", within_mm=6.0), Labels(values, {"wall": 2}))
    distances = KDTree(GRID.points()[values == 2]).query(GRID.to_world(GRID.to_index(points).round()))[0]
    assert 5.5 < distances.max() <= 6.001


def test_central_points_crowd_round_the_labels_or_else_the_middle():
    values = np.zeros(GRID.shape, int)
    values[5, 6, 4] = 1
    for labels, centre in ((None, (np.array(GRID.shape) - 1) / 2), (Labels(values), (5, 6, 4))):
        indices = GRID.to_index(drawn(Central(points=8000, spread=0.05), labels))
        np.testing.assert_allclose(indices.mean(axis=0), centre, atol=0.05)
        np.testing.assert_allclose(indices.std(axis=0), 0.05 * np.array(GRID.shape), rtol=0.05)
