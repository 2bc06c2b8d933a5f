import attrs
import numpy as np
import pytest

from regcore import Context, Domain, InputError, Labels
from regcore_dtcmr.analysis.diffusion import Diffusion
from regcore_dtcmr.analysis.phases import Phase, combined
from regcore_dtcmr.analysis.pooling import pooled_findings
from regcore_dtcmr.analysis.regions import LAYERS, pooled, segment_rows
from regcore_standard.models.affine import affine_from
from tests.dtcmr.analysis.coverage import MEASURES, held, measured
from tests.dtcmr.analysis.ring import NAMES, SIX, Ring, analyse, encoding, measure, slice_grid

MD = "mean_diffusivity_mm2_s"


def test_each_segment_has_the_rings_figures_and_each_figure_a_meaning():
    found = analyse(Ring(slice_grid()).series())
    anisotropic = np.array([0.6, -0.1, -0.5])
    expected = {
        "axial_diffusivity_mm2_s": (1.7e-3, 1e-4),
        "radial_diffusivity_mm2_s": (0.8e-3, 1e-4),
        "mode": (3 * 6**0.5 * anisotropic.prod() / np.linalg.norm(anisotropic) ** 3, 1e-3),
        "helix_slope_deg_per_percent": (-1.2, 0.05),
        "helix_slope_deg_per_mm": (-10, 0.02),
        "helix_range_deg": (110, 0.05),  # 120°, less what lies beyond the centres of the end voxels
    }
    for name, (value, share) in expected.items():
        regions = ["global", *(f"segment_{number}" for number in range(7, 13))]
        assert found.regional[name] == pytest.approx(dict.fromkeys(regions, value), rel=share)
        assert found.measures[name] == pytest.approx(found.regional[name]["global"])
    assert {*found.headline, *found.regional} <= set(found.meanings) <= set(found.measures)
    assert "weighted linear least squares" in found.methods
    assert np.isnan(found.measures["intervals"][MD]).all()  # seven frames show no noise


def test_three_slices_fill_the_sixteen_segments_and_levels_can_be_given():
    ring = Ring(slice_grid(slices=3))
    found = analyse(ring.series(), resamples=0)
    assert list(found.regional[MD]) == ["global", *(f"segment_{number}" for number in range(1, 17))]
    segments = analyse(ring.series(), levels=("apex", "apex", "base")).maps["segments"]
    numbers = [set(segments[..., index][ring.wall[..., index]]) for index in range(3)]
    assert numbers == [set(range(13, 17)), set(range(13, 17)), set(range(1, 7))]
    with pytest.raises(InputError, match=r"one for each labelled slice, \[0, 1, 2\]"):
        Diffusion(levels=("mid",)).check(ring.series())


@pytest.mark.parametrize("source", ["labels", "segments"])
def test_the_users_regions_are_measured_beside_the_segments(source):
    ring = Ring(slice_grid())
    scar = ring.wall & (ring.radial @ ring.septal < -0.8)
    ring.tensors[scar] *= 1.5
    drawn = np.where(scar, 4, ring.labels)
    labels = Labels(drawn, NAMES) if source == "labels" else Labels(ring.labels, NAMES, drawn * ring.wall)
    series = attrs.evolve(ring.series(), labels=labels)
    found = analyse(series, regions={"scar": 4, "remote": 2})
    assert [found.regional[MD][name] for name in ("scar", "remote")] == pytest.approx([1.65e-3, 1.1e-3], rel=1e-4)
    assert found.measures["wall_voxels"] == ring.wall.sum()
    assert len(found.regional[MD]) == 1 + 6 + 2
    with pytest.raises(InputError, match="'scar' has the value 3, but no voxel"):
        Diffusion(regions={"scar": 3}).check(series)


@pytest.mark.parametrize("regions", [{"global": 4}, {"segment_2": 4}, {"=A1": 4}, {"a": 4, "b": 4}])
def test_regions_that_could_be_confused_are_refused(regions):
    assert len(Diffusion(regions=regions).problems()) == 1


def test_quartiles_and_snr():
    ring = Ring(slice_grid())
    found = analyse(ring.series(repeats=6, noise=4.0))
    lower, upper = np.percentile(found.maps["md"][ring.wall], (25, 75))
    assert found.measures["quartiles"][MD] == pytest.approx([lower, upper], rel=1e-5)
    assert found.measures["snr"] == pytest.approx(25, rel=0.04)
    assert found.measures["snr_highest_b"] == pytest.approx(25 * np.exp(-0.66), rel=0.05)


SPIRAL = np.arange(24) + 0.5
SPIRAL = np.c_[
    np.sqrt(1 - (SPIRAL / 24) ** 2)[:, None] * np.c_[np.cos(2.4 * SPIRAL), np.sin(2.4 * SPIRAL)], SPIRAL / 24
]
ENCODINGS = {
    "four repeats": encoding(4),
    "a lone b = 0": (np.r_[0.0, [600] * 18], np.vstack([np.zeros(3), SIX, SIX, SIX])),
    "no repeats": (np.r_[0.0, [600] * 24], np.vstack([np.zeros(3), SPIRAL])),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_the_intervals_hold_the_noise_free_value_about_nine_times_in_ten(name):
    series, rng = Ring(slice_grid()).series(*ENCODINGS[name]), np.random.default_rng(0)
    clean = series.stack()[..., 0]
    truths = measured(series, clean, rng, resamples=0)[1]
    scans = [measured(series, clean + rng.normal(0, 1.5, clean.shape), rng, resamples=30)[1] for _ in range(8)]
    assert 0.82 < np.mean([held(rows, truths) for rows in scans]) < 0.98


def test_a_gain_that_a_whole_frame_shares_widens_the_interval():
    series, rng = Ring(slice_grid()).series(repeats=8), np.random.default_rng(0)
    gains = rng.normal(1, 0.03, (56, 1, 1))
    frames = series.stack()[..., 0] * gains
    whole = measured(series, frames, rng, resamples=400)[1][0]
    # MD is the mean log signal at b = 0 less that at b = 600, over 600. The gains are those that were drawn.
    variances = np.log(gains).reshape(8, 7).var(axis=0, ddof=1)
    sd = np.sqrt(variances[0] / 8 + variances[1:].mean() / 48) / 600
    assert whole[f"interval_high_{MD}"] - whole[MD] == pytest.approx(1.645 * sd, rel=0.1)


def test_slices_with_their_own_frames_and_b_values_pool():
    ring = Ring(slice_grid())
    bvalues, directions = encoding(3)
    walls = [
        measure(series).wall
        for series in (ring.series(repeats=2, noise=0.5), ring.series(0.7 * bvalues, directions, noise=0.5))
    ]
    whole = segment_rows(pooled(walls))[0]
    assert whole["voxels"] == 2 * ring.wall.sum()
    assert whole[MD] == pytest.approx(1.1e-3, rel=0.01)
    assert all(whole[f"interval_low_{name}"] < whole[name] for name in MEASURES)
    assert np.isnan(segment_rows(pooled([*walls, measure(ring.series()).wall]))[0][f"interval_low_{MD}"])


def test_a_header_with_no_orientation_is_said_to_have_none():
    series, context = Ring(slice_grid()).series(), Context()
    analyse(attrs.evolve(series, facts={**series.facts, "orientation_unknown": np.ones(7)}), context=context)
    assert any("no orientation" in note for note in context.notes)
    assert not any("usually lies" in note for note in context.notes)


def test_layers_are_thirds_of_the_walls_depth():
    wall = measure(Ring(slice_grid()).series(), resamples=0).wall
    counts = {row["layer"]: row["voxels"] for row in segment_rows(wall) if row["region"] == "global"}
    assert [counts[layer] for layer in LAYERS] == np.histogram(wall.voxels["depth_percent"], 3, (0, 100))[0].tolist()


def test_mobility_is_systole_less_diastole_with_the_uncertainty_of_both():
    ring = Ring(slice_grid())
    slices = {
        "diastole": measure(ring.series(repeats=2, noise=1.0)),
        "systole": measure(ring.series(repeats=2, noise=3.0)),
    }
    phases = [
        Phase(name=name, slices={0: one}, triggers_ms={0: 300.0}, findings=pooled_findings([one]))
        for name, one in slices.items()
    ]
    rows = [segment_rows(one.wall)[0] for one in slices.values()]
    change, widths = rows[1]["e2a_deg"] - rows[0]["e2a_deg"], [r["interval_high_e2a_deg"] - r["e2a_deg"] for r in rows]
    table = combined(phases).tables["mobility"]
    assert table["e2a_mobility_deg"][0] == pytest.approx(change)
    assert table["interval_high_e2a_mobility_deg"][0] == pytest.approx(change + np.hypot(*widths))


def test_a_frames_motion_is_the_walls_mean_and_its_area_ratio_the_determinant():
    ring = Ring(slice_grid(left_handed=True))
    series, grid = ring.series(), ring.grid
    change = grid.basis.T @ np.array([[0.1, 0.2], [0.15, -0.05]]) @ grid.basis
    matrices = np.tile(np.eye(4), (7, 1, 1))
    matrices[3, :3] += np.c_[change, -change @ grid.centre]
    transform = affine_from(Domain.of(series), matrices).requires_grad_(False)
    frames = analyse(series, transform, resamples=0).tables["frames"]
    motion_mm = np.linalg.norm((grid.points()[ring.wall] - grid.centre) @ change.T, axis=1).mean()
    assert frames["motion_mm"][2:4] == pytest.approx([0, motion_mm], abs=1e-3)
    assert frames["least_area_ratio"][2:4] == pytest.approx([1, 1.1 * 0.95 - 0.2 * 0.15], abs=1e-3)
