import attrs
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.spatial.transform import Rotation

from regcore import Context, Domain, Grid, Labels, Series
from regcore_dtcmr.analysis.angles import helix_angle, sheet_angle, transverse_angle
from regcore_dtcmr.analysis.profiles import helix_profiles, summarise_profiles
from regcore_dtcmr.analysis.regions import segment_rows
from regcore_dtcmr.analysis.wall import walls_of
from regcore_heart.wall import SECTORS
from regcore_standard.models.affine import affine_from
from tests.dtcmr.analysis import ring as truth
from tests.dtcmr.analysis.ring import Ring, analyse, apart, measure, slice_grid

both_hands = pytest.mark.parametrize("left_handed", [False, True])
degrees = st.floats(-80, 80)


def wall_of(mask, grid):
    return walls_of(Series.on_grid([mask], grid, labels=Labels(mask.astype(int), {"wall": 1})))[0][0]


def test_a_right_handed_screw_has_a_positive_helix_angle():
    t = np.linspace(0, 2 * np.pi, 12)
    tangent, radial = np.c_[-np.sin(t), np.cos(t), np.ones(12)] / np.sqrt(2), np.c_[np.cos(t), np.sin(t), 0 * t]
    np.testing.assert_allclose(helix_angle(tangent, radial, np.array([0, 0, 1.0])), 45)


@given(helix=degrees, transverse=degrees, e2a=degrees, seed=st.integers(0, 1000), sign=st.sampled_from([-1, 1]))
def test_only_the_transverse_angle_turns_with_the_long_axis(helix, transverse, e2a, seed, sign):
    radial, long_axis, _ = Rotation.random(None, seed).as_matrix()
    first, second = truth.fibres(radial, long_axis, helix, transverse, e2a)
    for sense in (1, -1):
        assert helix_angle(sign * first, radial, sense * long_axis) == pytest.approx(helix, abs=1e-6)
        assert transverse_angle(sign * first, radial, sense * long_axis) == pytest.approx(sense * transverse, abs=1e-6)
    assert sheet_angle(sign * first, second, radial) == pytest.approx(abs(e2a), abs=1e-6)


@both_hands
def test_the_maps_match_the_truth_round_the_whole_ring(left_handed):
    ring, context = Ring(slice_grid(left_handed)), Context()
    found = analyse(ring.series(), context=context)
    maps = {name: voxels[ring.wall] for name, voxels in found.maps.items()}
    assert apart(maps["helix"], ring.helix_deg[ring.wall]).max() < 1
    assert apart(maps["transverse"], truth.TRANSVERSE_DEG).max() < 2.5
    assert apart(maps["e2a"], truth.E2A_DEG).max() < 2.5
    assert np.abs(maps["depth"] - 100 * ring.depth[ring.wall]).mean() < 2.5
    np.testing.assert_allclose(maps["tensor"], ring.tensors[ring.wall][:, *np.triu_indices(3)], atol=1e-7)
    np.testing.assert_allclose(maps["md"], 1.1e-3, rtol=1e-4)
    np.testing.assert_allclose(maps["fa"], 0.46772, rtol=1e-3)
    assert np.isnan(found.maps["helix"][~ring.wall]).all()
    assert found.measures["helix_slope_deg_per_percent"] == pytest.approx(-1.2, abs=0.03)
    assert found.measures["helix_slope_deg_per_mm"] == pytest.approx(-10, abs=0.05)
    assert found.measures["helix_profiles_kept_percent"] == 100
    assert all(check.passed for check in found.checks)
    assert any(str(ring.long_axis.round(2).tolist()) in note for note in context.notes)


@both_hands
def test_sectors_run_anticlockwise_from_the_apex_with_the_septum_in_two_and_three(left_handed):
    ring = Ring(slice_grid(left_handed))
    found = analyse(ring.series())
    for number in range(1, 7):
        middle = Rotation.from_rotvec(-ring.long_axis * np.radians(60 * number - 150)).apply(ring.septal)
        assert truth.unit(ring.radial[found.maps["sectors"] == number].mean(axis=0)) @ middle > 0.995
    regions = found.tables["regions"]
    assert list(dict.fromkeys(regions["sector"])) == ["all", *SECTORS]
    for layer, expected in {"endocardial": 40, "middle": 0, "epicardial": -40}.items():
        np.testing.assert_allclose(
            np.array(regions["helix_deg"])[np.array(regions["layer"]) == layer], expected, atol=7
        )


def test_segments_replace_sectors_and_a_wall_alone_has_none():
    ring, context = Ring(slice_grid()), Context()
    alone = attrs.evolve(ring.series(), labels=Labels(ring.wall.astype(int), {"wall": 1}))
    assert set(analyse(alone, context=context).tables["regions"]["sector"]) == {"all"}
    assert any("no sectors" in note for note in context.notes)
    segments = np.where(ring.radial @ ring.septal > 0, 8, 11)
    found = analyse(attrs.evolve(alone, labels=attrs.evolve(alone.labels, segments=segments)))
    assert set(found.tables["regions"]["sector"]) == {"all", "8", "11"}


@both_hands
def test_gradient_directions_follow_a_frames_rotation(left_handed):
    ring = Ring(slice_grid(left_handed))
    grid, (bvalues, directions) = ring.grid, truth.encoding()
    matrices, frames = np.tile(np.eye(4), (7, 1, 1)), []
    for frame, matrix in enumerate(matrices):
        turn = Rotation.from_rotvec(grid.normal * 0.3 * (frame > 0)).as_matrix()
        matrix[:3] = np.c_[turn, grid.centre - turn @ grid.centre]
        tensor = turn @ np.diag(truth.EIGENVALUES) @ turn.T
        frames.append(np.full(grid.shape, truth.signals(tensor, bvalues, directions)[frame]))
    series = ring.series().with_frames(frames)
    transform = affine_from(Domain.of(series), matrices).requires_grad_(False)
    expected = np.diag(truth.EIGENVALUES)[np.triu_indices(3)]
    assert np.abs(analyse(series, transform).maps["tensor"][ring.wall] - expected).max() < 1e-7
    assert np.abs(analyse(series, transform, reorient=False).maps["tensor"][ring.wall] - expected).max() > 1e-4


def test_a_mirrored_gradient_table_is_flagged_although_md_is_right():
    series = Ring(slice_grid()).series()
    directions, axis = series.facts["direction"], series.grid.basis[0]
    mirrored = directions - 2 * np.outer(directions @ axis, axis)
    found = analyse(attrs.evolve(series, facts={**series.facts, "direction": mirrored}))
    assert found.measures["mean_diffusivity_mm2_s"] == pytest.approx(1.1e-3, rel=1e-4)
    assert [check.name for check in found.checks if not check.passed] == ["helix_profiles", "gradient_table"]


def test_the_share_of_negative_eigenvalues_is_counted():
    ring = Ring(slice_grid())
    bad = ring.wall & (ring.radial @ ring.septal > 0.8)
    ring.tensors[bad] = np.diag([1e-3, 1e-3, -1e-4])
    found = analyse(ring.series())
    assert found.measures["negative_eigenvalue_percent"] == pytest.approx(100 * bad.sum() / ring.wall.sum())
    assert "negative_eigenvalues" in [check.name for check in found.checks if not check.passed]


def test_profiles_are_kept_if_they_fall_with_r2_above_three_tenths():
    ring = Ring(slice_grid())
    wall = wall_of(ring.wall, ring.grid)
    scatter = np.random.default_rng(0).normal(0, 40, len(wall.depth))
    helix = np.where(wall.radial @ ring.septal > 0.5, 100, -100) * wall.depth + scatter
    table = helix_profiles(helix, wall)
    for line, slope, r2, rmse, kept in zip(
        *(table[name] for name in ("line", "slope_deg_per_percent", "r2", "rmse_deg", "kept")), strict=True
    ):
        x, y = 100 * wall.depth[wall.lines[line]], helix[wall.lines[line]]
        fit = np.polyfit(x, y, 1)
        assert (slope, r2) == pytest.approx((fit[0], np.corrcoef(x, y)[0, 1] ** 2))
        assert rmse == pytest.approx(np.std(y - np.polyval(fit, x)))
        assert kept == (slope < 0 and r2 > 0.3)
    means = summarise_profiles(table)
    assert 20 < means["helix_profiles_kept_percent"] < 60
    assert means["helix_r2"] == pytest.approx(table["r2"][table["kept"]].mean())


def test_the_radial_direction_is_the_normal_of_an_oval_wall():
    grid = Grid((90, 70, 1), np.diag([1.0, 1, 8, 1]))
    offsets = grid.points() - grid.centre
    size = np.linalg.norm(offsets / (1.3, 1, 1), axis=-1)
    mask = (size > 20) & (size < 28)
    cosines = (wall_of(mask, grid).radial * truth.unit(offsets[mask] / (1.3**2, 1, 1))).sum(axis=1)
    assert np.degrees(np.arccos(cosines.clip(max=1))).mean() < 2.5  # it is 9° for rays from the centre


def test_an_open_wall_keeps_its_centre():
    ring = Ring(slice_grid())
    mask = ring.wall & (ring.radial @ ring.septal < 0.3)
    wall = wall_of(mask, ring.grid)
    assert np.median((wall.radial * ring.radial[mask]).sum(axis=1)) > 0.995


@pytest.mark.parametrize("sense", [1, -1])
def test_a_stack_widens_towards_its_base(sense):
    grid = slice_grid(slices=3)
    radius = np.linalg.norm((grid.points() - grid.centre) @ grid.basis[:2].T, axis=-1)
    mask = np.abs(radius - np.array([14, 20, 24])[::sense]) < 4
    np.testing.assert_allclose(wall_of(mask, grid).long_axis, sense * grid.normal)


@given(seed=st.integers(0, 10_000), share=st.sampled_from([0.0, 0.01, 0.1, 0.9]))
def test_any_scribble_can_be_measured(seed, share):
    rng, grid = np.random.default_rng(seed), Grid((9, 12, 1), np.diag([2.0, 3, 8, 1]))
    mask = rng.random(grid.shape) < share
    mask[rng.integers(9), rng.integers(12)] = True
    bvalues, directions = truth.encoding()
    series = Series.on_grid(
        rng.uniform(1, 100, (7, *grid.shape)),
        grid,
        facts={"bvalue": bvalues, "direction": directions},
        labels=Labels(mask.astype(int), {"wall": 1}),
    )
    found = measure(series)
    assert segment_rows(found.wall)[0]["voxels"] == mask.sum()
    assert np.isfinite(found.maps["helix"][mask[..., 0]]).all()


def test_one_voxel_can_be_reported():
    ring = Ring(slice_grid())
    mask = np.zeros_like(ring.labels)
    mask[*np.argwhere(ring.wall)[0]] = 1
    found = analyse(attrs.evolve(ring.series(repeats=2, noise=1.0), labels=Labels(mask, {"wall": 1})))
    assert (found.measures["wall_voxels"], found.measures["helix_profiles"]) == (1, 0)
