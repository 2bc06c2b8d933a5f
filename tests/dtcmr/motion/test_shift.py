import numpy as np
import pytest
from hypothesis import given, strategies as st

from regcore import Context, InputError, Labels, Series, move_points
from regcore.testing import check_solver, example_series
from regcore_dtcmr.motion.shift import DftShift, correlation_peaks
from regcore_dtcmr.simulator.case import simulate
from tests.grids import oblique_grid

GRID = oblique_grid((70, 81, 1), (2.0, 2.5, 8.0), left_handed=True)


def blob(centre, sigma=3.0):
    x, y = np.indices(GRID.shape[:2])
    return np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / (2 * sigma**2))


@pytest.mark.parametrize("crop", ["none", "moving", "labels"])
def test_it_conforms(crop):
    check_solver(DftShift(crop=crop), example_series(2))


@given(x=st.floats(-12, 12), y=st.floats(-12, 12))
def test_shifts_equal_the_truth_and_a_blank_frame_has_none(x, y):
    frames = np.stack([blob((35 + x, 40 + y)), blob((35, 40)), np.zeros(GRID.shape[:2])])
    np.testing.assert_allclose(correlation_peaks(frames, 1, 100), [(x, y), (0, 0), (0, 0)], atol=0.006)


@pytest.mark.parametrize(("crop", "share"), [("none", 0), ("moving", 1), ("labels", 1)])
def test_a_crop_follows_the_heart_and_not_a_brighter_still_organ(crop, share):
    shifts = np.array([[0, 0], [1.5, -0.7], [-2.2, 1.1]])
    frames = [blob(shift + np.array([20, 22])) + 8 * blob((55, 65)) for shift in shifts]
    series = Series.on_grid(frames, GRID, labels=Labels((blob((20, 22))[..., None] > 0.5).astype(int)))
    moved = move_points(DftShift(crop=crop, crop_mm=70).solve(series, None, Context()), [GRID.centre], range(3))
    np.testing.assert_allclose(moved[:, 0] - GRID.centre, share * shifts @ GRID.affine[:3, :2].T, atol=0.1)


@pytest.mark.parametrize("seed", [0, 4, 19])
def test_bright_blood_in_the_reference_does_not_lead_it_astray(seed):
    case = simulate(seed, shape=(48, 48), frames=28, pixel_mm=3.0, motion=0.3, corrupted=0)
    series, wall = case.series(), case.labels == 2
    points = series.grid.points()[wall]
    moved = move_points(DftShift().solve(series, None, Context()), points, range(28))
    assert np.linalg.norm(moved - points - case.displacement_ras_mm[:, wall], axis=-1).mean() < 1.5


def test_what_it_cannot_do_is_refused():
    with pytest.raises(InputError, match="needs --labels"):
        DftShift(crop="labels").check(Series.on_grid([blob((5, 5))] * 2, GRID))
    with pytest.raises(InputError, match="per-slice"):
        DftShift().solve(example_series(3), None, Context())
