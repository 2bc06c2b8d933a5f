import attrs
import numpy as np
import pytest

from regcore import Context, InputError, Labels
from regcore_dtcmr.analysis.diffusion import Diffusion
from regcore_dtcmr.analysis.regions import pooled, segment_rows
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
    assert set(found.meanings) == {*found.headline, *found.regional}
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
    frames = series.stack()[..., 0] * rng.normal(1, 0.03, (56, 1, 1))
    whole = measured(series, frames, rng)[1][0]
    sd = 0.03 * np.sqrt(1 / 8 + 1 / 48) / 600
    assert whole[f"interval_high_{MD}"] - whole[MD] == pytest.approx(1.645 * sd, rel=0.4)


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
