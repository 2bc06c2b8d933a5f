import attrs
import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from regcore import Context, Grid, Series, jacobians, load_spec, move_points, register
from regcore.testing import check_solver, example_series
from regcore_dtcmr.motion.displacements import DisplacementBasis, without_folds
from regcore_dtcmr.motion.groupwise import DiffusionGroupwise
from regcore_dtcmr.motion.raster import Raster
from regcore_dtcmr.simulator.case import simulate
from regcore_standard.numerics.splines import SplineLattice
from tests.dtcmr.analysis.ring import Ring, analyse, apart, slice_grid


def solve(series, **options):
    return DiffusionGroupwise(**options).solve(series, None, Context()).requires_grad_(False)


def displacements(transform, series, mask):
    points = series.grid.points()[mask]
    return move_points(transform, points, range(len(series))) - points


def motion_error(case, series):
    wall = case.labels == 2
    found = displacements(solve(series), series, wall)
    return np.linalg.norm(found - case.displacement_ras_mm[:, wall], axis=-1).mean()


def test_it_conforms():
    check_solver(DiffusionGroupwise(steps=(1, 1, 1, 2)), example_series(2))


@pytest.mark.parametrize(
    "options",
    [
        {"protocol": "steam"},
        {"protocol": "spin-echo"},
        {"frames": 7, "corrupted": 0},
        {"shape": (128, 48), "pixel_mm": 2.8},
        {"shape": (176, 160), "pixel_mm": 1.3, "frames": 14, "corrupted": 0},
    ],
    ids=str,
)
def test_it_recovers_simulated_motion(options):
    case = simulate(46, **{"shape": (72, 72), "frames": 28, "corrupted": 2} | options)
    assert np.linalg.norm(case.displacement_ras_mm[:, case.labels == 2], axis=-1).mean() > 3
    assert motion_error(case, case.series()) < 0.65


def test_it_needs_no_gradients():
    case = simulate(41, shape=(72, 72), frames=28, protocol="steam")
    assert motion_error(case, attrs.evolve(case.series(), facts={})) < 0.8


@pytest.mark.parametrize("protocol", ["steam", "spin-echo"])
def test_contrast_alone_causes_no_warping(protocol):
    case = simulate(42, shape=(72, 72), frames=35, protocol=protocol, snr=np.inf, motion=0, corrupted=0, fading=False)
    assert motion_error(case, case.series()) < 0.2


def test_motion_that_follows_the_direction_is_not_taken_for_contrast():
    grid = slice_grid()
    series = Ring(grid).series(repeats=3, noise=1.0, labelled=False)
    shifts = np.tile([[0, 0], [1, 0], [-2, 1], [0, 2], [1, -1], [-1, -1], [2, 1]], (3, 1))
    moved = series.with_frames([np.roll(f, shift, (0, 1)) for f, shift in zip(series.frames, shifts, strict=True)])
    found = displacements(solve(moved), moved, Ring(grid).wall)
    assert np.linalg.norm(found - (shifts @ grid.affine[:3, :2].T)[:, None], axis=-1).mean() < 0.4


def test_the_helix_map_of_a_simulated_case_is_near_the_truth():
    case = simulate(43, protocol="steam", snr=25)
    series, wall = case.series(labelled=True), case.labels == 2
    transform = solve(case.series())
    found = analyse(attrs.evolve(series, labels=attrs.evolve(series.labels, names={"wall": 2})), transform)
    assert apart(found.maps["helix"], case.helix_deg)[wall].mean() < 5.5
    assert tuple(found.measures["rejected_frames"]) == case.corrupted_frames


def test_each_slice_of_a_stack_moves_by_itself():
    cases = [simulate(seed, shape=(56, 56), frames=21, pixel_mm=2.8, corrupted=0) for seed in (44, 45)]
    grid = Grid((56, 56, 2), np.diag([2.8, 2.8, 8, 1]))
    stack = Series.on_grid(np.concatenate([case.frames for case in cases], axis=-1), grid)
    transform = register(load_spec("dtcmr"), stack).transform
    for index, case in enumerate(cases):
        alone = stack.crop(grid.slice_box(index))
        found, expected = (displacements(t, alone, case.labels == 2) for t in (transform, solve(alone)))
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_intensity_scale_and_an_empty_border_hardly_matter():
    case = simulate(41, shape=(64, 64), frames=21, protocol="steam", corrupted=0)
    series, wall = case.series(), case.labels == 2
    plain = displacements(solve(series), series, wall)
    np.testing.assert_allclose(
        displacements(solve(series.with_frames(case.frames * 1e-6)), series, wall), plain, atol=0.02
    )
    padded = np.pad(case.frames, ((0, 0), (0, 200), (0, 150), (0, 0)))
    large = Series.on_grid(padded, Grid(padded.shape[1:], case.affine), facts=series.facts)
    assert np.linalg.norm(displacements(solve(large), series, wall) - plain, axis=-1).mean() < 0.3


@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(2, 14), st.integers(2, 14)),
    frames=st.integers(2, 9),
    filled=st.sampled_from([0.0, 0.1, 1.0]),
)
def test_any_images_give_finite_motion_without_folds(seed, shape, frames, filled):
    rng = np.random.default_rng(seed)
    images = rng.normal(1, 1, (frames, *shape)) * (rng.random((frames, *shape)) < filled)
    images[:2, 0, 0] = 5
    series = Series.on_grid(images, Grid(shape, np.diag([3.0, 2, 8, 1])))
    transform = solve(series, steps=(1, 1, 1, 2))
    assert np.linalg.det(jacobians(transform, series.grid.points().reshape(-1, 3), range(frames))).min() > 0


def test_a_folding_field_is_smoothed_and_a_gentle_one_is_left_alone():
    raster = Raster.of(torch.zeros(60, 50), np.array([2.0, 2.0]))
    lattice = SplineLattice.covering((118, 98), (15.0, 15.0), rim=0)
    wild = 25 * torch.randn(3, 2 * int(np.prod(lattice.sizes)), generator=torch.Generator().manual_seed(0))

    def least_area(coefficients):
        field = DisplacementBasis(lattice, raster).field(coefficients).numpy()
        (xx, yx), (xy, yy) = (np.moveaxis(np.gradient(field, 2.0, axis=axis), 1, 0) for axis in (2, 3))
        return ((1 + xx) * (1 + yy) - xy * yx).min()

    assert least_area(wild) < 0 < least_area(without_folds(lattice, wild))
    assert torch.equal(without_folds(lattice, wild / 50), wild / 50)
