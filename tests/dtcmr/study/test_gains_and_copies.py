"""Scans that are joined as repeats: their gains are matched, and a copy is no repeat."""

import attrs
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import regcore
from regcore import Context, InputError, Study
from regcore_dtcmr.analysis.diffusion import Diffusion
from regcore_dtcmr.study.gains import gain_check
from tests.dtcmr.analysis.ring import EIGENVALUES, Ring, analyse, encoding, registered, signals, slice_grid
from tests.dtcmr.study.test_slices_and_phases import breath_hold, grid_at
from tests.standard.dicom.scanner import with_pixels, write

RING = Ring(slice_grid())
NOMINAL, DIRECTIONS = encoding()


def scan(seed, gain=1.0, bvalues=NOMINAL, directions=DIRECTIONS, ring=RING):
    """Magnitudes in whole numbers, with air round the heart."""
    rng = np.random.default_rng(seed)
    clean = 10 * signals(ring.tensors, bvalues, directions) * (ring.labels > 0)
    frames = np.hypot(clean + rng.normal(0, 15, clean.shape), rng.normal(0, 15, clean.shape))
    return ring.series(bvalues, directions).with_frames(np.rint(gain * frames))


def read(*scans):
    return regcore.read_series("dtcmr", [attrs.evolve(one, labels=None) for one in scans])


def in_one_file(*scans):
    return read(regcore.joined(list(scans)))


def scales(found, *scans):
    return found.stack().mean(axis=(1, 2, 3)) / regcore.joined(list(scans)).stack().mean(axis=(1, 2, 3))


@settings(max_examples=12)
@given(gains=st.lists(st.sampled_from([0.25, 1, 1.1, 1.6]), min_size=2, max_size=5), apart=st.booleans())
def test_scans_of_any_gain_are_brought_to_one(gains, apart):
    found = (read if apart else in_one_file)(*(scan(seed, gain) for seed, gain in enumerate(gains)))
    left = scales(found, *map(scan, range(len(gains))))
    np.testing.assert_allclose(left, left[0], rtol=0.01)
    assert any("gain changes" in note for note in found.notes) == (len(set(gains)) > 1)


def test_shells_are_matched_by_their_b0_and_diffusivity_comes_out_right():
    found = attrs.evolve(read(scan(0), scan(1, 1.6, NOMINAL / 4)), labels=RING.series().labels)
    measures = analyse(found, resamples=0).measures
    assert measures["mean_diffusivity_mm2_s"] == pytest.approx(EIGENVALUES.mean(), rel=0.02)


@pytest.mark.parametrize("join", [read, in_one_file])
def test_heart_rate_and_lost_signal_are_no_gain(join):
    scans = [scan(seed, bvalues=NOMINAL * beat) for seed, beat in enumerate((0.88, 1.0, 1.15, 1.0))]
    scans[3] = scans[3].with_frames(scans[3].stack() * np.array([1, 1, 1, 1, 0.6, 0.6, 0.6])[:, None, None, None])
    assert (scales(join(*scans), *scans) == 1).all()


def test_each_slice_of_a_stack_has_its_own_gain():
    ring = Ring(slice_grid(slices=2))
    scans = [scan(0, ring=ring), scan(1, ring=ring), scan(2, np.array([1, 2]), ring=ring)]
    np.testing.assert_allclose(read(*scans).stack()[14:].mean((0, 1, 2)), scans[0].stack().mean((0, 1, 2)), rtol=0.01)


def test_dicom_series_are_matched_and_a_second_export_is_left_out(tmp_path):
    first, second, again = breath_hold(1, 0, 300, 900), breath_hold(2, 0, 300, 1000), breath_hold(1, 0, 300, 900)
    expected = np.mean([one.pixel_array for one in second])
    for one in again:
        one.SeriesNumber, one.SeriesInstanceUID = 3, "1.2.5.3"
    write(tmp_path, [*first, *(with_pixels(one, 1.5 * one.pixel_array) for one in second), *again])
    found = regcore.read_series("dtcmr", tmp_path)
    assert (len(found), found.grid.matches(grid_at(0))) == (14, True)
    assert found.stack()[7:].mean() / found.stack()[:7].mean() == pytest.approx(
        expected / np.mean([one.pixel_array for one in first]), rel=0.02
    )


def unshared(gain):
    parts = scan(0, 1, *(values[:1] for values in encoding())), scan(1, gain, *(values[1:] for values in encoding()))
    return attrs.evolve(read(*parts), labels=RING.series().labels)


@pytest.mark.parametrize(
    ("gain", "options", "passed"), [(1, {}, [True]), (1.6, {}, [False]), (1.6, {"same_gain": True}, [])]
)
def test_scans_that_share_no_encoding_are_judged_by_their_noise(gain, options, passed):
    found = analyse(unshared(gain), resamples=0, **options)
    assert [check.passed for check in found.checks if check.name == "gains"] == passed
    assert ("mean_diffusivity_mm2_s" in found.measures) == ("md" in found.maps) == all(passed)


def test_masked_scans_have_no_noise_to_judge_by():
    series = unshared(1)
    assert gain_check(series.with_frames(series.stack() * RING.wall)).passed


def test_a_doubted_slice_costs_only_itself():
    beside = Ring(slice_grid(slices=2))
    study = Study(
        series={"doubted": unshared(1.6), "sound": scan(2, ring=beside).crop(beside.grid.slice_box(1))}, main="sound"
    )
    found = Diffusion(resamples=0).analyse_study(
        study, {name: registered(one) for name, one in study.items()}, Context()
    )
    assert found.measures["mean_diffusivity_mm2_s"] == pytest.approx(EIGENVALUES.mean(), rel=0.02)
    assert [check.detail.partition(":")[0] for check in found.checks if check.name == "gains"] == ["doubted"]


@pytest.mark.parametrize("join", [read, in_one_file])
@pytest.mark.parametrize("gain", [1, 1.6])
def test_a_copy_is_no_repeat(join, gain):
    found = join(scan(0), scan(1), scan(0, gain))
    np.testing.assert_array_equal(found.stack(), regcore.joined([scan(0), scan(1)]).stack())
    assert any("Left out" in note for note in found.notes)


def test_simulated_repeats_without_noise_stay():
    assert len(read(RING.series(repeats=2))) == 14


def test_the_same_images_with_another_table_are_refused():
    with pytest.raises(InputError, match="frames 1 and 8 are the same image with different b-values"):
        read(scan(0), scan(0, bvalues=NOMINAL / 4).with_frames(scan(0).frames))
