import attrs
import numpy as np
import pytest

from regcore import Grid, Transform
from regcore_cine.analysis.curves import Curve, peaks_of
from regcore_cine.analysis.cycles import Cycle
from tests.cine.analysis.hearts import analysed, flagged, measured, phantom

RATE, STRAIN = "peak_systolic_circumferential_strain_rate_per_s", "peak_radial_engineering_strain_percent"


class Replayed(Transform):
    """Another motion with its frames in any order, at any size."""

    def __init__(self, motion, order, scale=1.0):
        super().__init__()
        self.motion, self.order, self.scale = motion, np.asarray(order), scale

    def forward(self, points, frames):
        return self.scale * self.motion(points / self.scale, frames.new_tensor(self.order)[frames])


def replayed(heart, order):
    series = heart.series
    frames, times = [series.frames[frame] for frame in order], np.arange(len(order)) * series.times_s[1]
    return attrs.evolve(series, frames=frames, grids=(series.grid,) * len(order), times_s=times)


@pytest.mark.parametrize(("count", "beats"), [(24, 3), (21, 2)])
def test_each_of_several_beats_reads_as_one(count, beats):
    heart, order = phantom(view="short-axis"), np.arange(count) % 8
    one = measured(heart.series, heart.truth)
    findings, notes = analysed(replayed(heart, order), Replayed(heart.truth, order))
    assert findings.measures[RATE] == pytest.approx(one[RATE])
    assert findings.tables["beats"]["end_diastolic_frame"][:beats] == [0, 8, 16][:beats]
    assert findings.tables["beats"][STRAIN][:beats] == pytest.approx([one[STRAIN]] * beats)
    assert "whole heartbeats" in notes


def test_a_beat_that_starts_in_systole_is_one_beat():
    heart = phantom(view="short-axis", reference=3)
    order = (np.arange(8) + 3) % 8
    found = measured(attrs.evolve(replayed(heart, order), reference=0), Replayed(heart.truth, order))
    assert (found["end_diastolic_frame"], found["end_systolic_frame"]) == (5, (heart.end_systole - 3) % 8)


def test_a_blank_frame_is_left_out_and_named_whatever_was_tracked_in_it():
    heart = phantom(view="short-axis")
    order = [0, 1, 2, 3, 4, 5, 6, 7, heart.end_systole]
    series = replayed(heart, order)
    findings, notes = analysed(
        series.with_frames([*series.frames[:8], 0 * series.frames[8]]), Replayed(heart.truth, order)
    )
    assert findings.measures[STRAIN] == pytest.approx(measured(heart.series, heart.truth)[STRAIN])
    assert np.isnan(findings.tables["ventricle"]["cavity_area_cm2"]).tolist() == [False] * 8 + [True]
    assert "Frame 8 is blank" in notes
    assert not flagged(findings)


@pytest.mark.parametrize("view", ["stack", "four-chamber"])
def test_a_mouses_heart_gives_an_adults_figures(view):
    heart = phantom(view=view)
    series = heart.series
    grid = Grid(series.grid.shape, np.diag([0.1, 0.1, 0.1, 1]) @ series.grid.affine)
    mouse = attrs.evolve(series, grids=(grid,) * 8, times_s=series.times_s / 9)
    adult, found = measured(series, heart.truth), measured(mouse, Replayed(heart.truth, range(8), 0.1))
    for name, factor in {
        STRAIN: 1,
        "ejection_fraction_percent": 1,
        "end_diastolic_volume_ml": 1e-3,
        "peak_systolic_radial_strain_rate_per_s": 9,
    }.items():
        assert found[name] == pytest.approx(factor * adult[name], rel=1e-3)
    assert found["regions"].keys() == adult["regions"].keys()


def test_a_repetition_time_is_no_frame_time():
    heart = phantom(view="short-axis")
    findings, notes = analysed(attrs.evolve(heart.series, times_s=np.arange(8) * 0.008), heart.truth)
    assert RATE not in findings.measures
    assert "8 ms apart" in notes
    assert "duration_ms" in notes


@pytest.mark.parametrize(("kick", "late"), [(0.5, 0.5), (0, np.nan)])
def test_early_and_late_diastolic_rates_are_two_waves(kick, late):
    phases = np.arange(40) / 40
    rate = sum(size * np.exp(-(((phases - at) / 0.06) ** 2)) for size, at in ((-1.6, 0.2), (1.1, 0.5), (kick, 0.9)))
    strain = rate.cumsum()
    curve = Curve(region="", direction="", engineering=strain, green_lagrange=strain, rate=rate, caution="")
    peaks = peaks_of(curve, Cycle(np.arange(40), 14, phases, 1.0))
    found = [peaks[f"peak_{phase}_strain_rate_per_s"] for phase in ("systolic", "early_diastolic", "late_diastolic")]
    assert found == pytest.approx([-1.6, 1.1, late], abs=1e-3, nan_ok=True)
