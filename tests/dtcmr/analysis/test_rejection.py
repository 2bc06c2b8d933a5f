import attrs
import numpy as np
import pytest

from regcore import Context, Grid, InputError, Series
from regcore_dtcmr.analysis.diffusion import Diffusion
from tests.dtcmr.analysis import ring as truth
from tests.dtcmr.analysis.ring import Ring, analyse, apart, measure, slice_grid


def with_loss(ring, frames, share=0.7, slices=slice(None), **options):
    series = ring.series(**{"repeats": 5, "noise": 2.0} | options)
    stack = series.stack()
    gain = np.where(ring.radial @ ring.septal < -0.6, 1 - share, 1)
    for frame in frames:
        stack[frame, ..., slices] *= gain[..., slices]
    return series.with_frames(stack)


def rejected(series, **options):
    return np.flatnonzero(~measure(series, **options).frames["kept"]).tolist()


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("frames", [[], [3, 10, 19], [7]])
def test_frames_with_signal_loss_are_rejected_and_no_others(frames, labelled):
    assert rejected(with_loss(Ring(slice_grid()), frames, labelled=labelled)) == frames


def test_rejection_restores_the_angles_and_measures_the_loss():
    ring = Ring(slice_grid())
    series = with_loss(ring, [3, 19])
    found, unfiltered = analyse(series), analyse(series, max_signal_loss_percent=100)
    errors = [apart(f.maps["helix"], ring.helix_deg)[ring.wall].mean() for f in (found, unfiltered)]
    assert errors[0] < 2 and errors[1] > 2 * errors[0]
    np.testing.assert_allclose(found.tables["frames"]["signal_loss_percent"][[3, 19]], 70, atol=4)


def test_labels_confine_the_search_to_the_wall():
    ring = Ring(slice_grid())
    series = ring.series(repeats=5, noise=0.5)
    stack = series.stack()
    stack[4] *= np.where(ring.labels == 1, 0.1, 1)
    assert rejected(series.with_frames(stack)) == []


def test_the_user_overrides_each_slice():
    series = with_loss(Ring(slice_grid(slices=2)), [3], slices=slice(0, 1))

    def left_out(**options):
        table = analyse(series, **options).tables["frames"]
        return np.c_[table["slice"], table["frame"]][~table["kept"]].tolist()

    assert left_out() == [[0, 3]]
    assert left_out(keep=(3,), reject=(8,), keep_in_slice={"0": (8,)}, reject_in_slice={"0": (5,)}) == [[0, 5], [1, 8]]


def test_a_frame_that_the_tensor_needs_is_kept_and_flagged():
    series = with_loss(Ring(slice_grid()), [3], repeats=5)
    found = analyse(series, reject=(10, 17, 24, 31))
    assert found.tables["frames"]["decision"][3] == "kept, as the tensor needs it"
    assert "rejected_frames" in [check.name for check in found.checks if not check.passed]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reject": (14,)}, "no frame 14 .* 0 to 13"),
        ({"keep_in_slice": {"1": (2,)}}, "no slice '1'"),
        ({"reject": (1, 8)}, r"without frames \[1, 8\].* 5 independent .* reject fewer"),
        ({"reject": tuple(range(14))}, "every frame"),
    ],
)
def test_an_impossible_override_is_refused_before_any_work(options, message):
    with pytest.raises(InputError, match=message):
        Diffusion(**options).check(Ring(slice_grid()).series(repeats=2))


def lone_b0(ring, shells, gain):
    bvalues, directions = np.r_[0.0, np.repeat(shells, 6)], np.vstack([np.zeros(3), *[truth.SIX] * len(shells)])
    series = ring.series(bvalues, directions, noise=1.0)
    return series.with_frames([series.frames[0] * gain, *series.frames[1:]])


@pytest.mark.parametrize("local", [False, True])
def test_a_lone_b0_that_lost_signal_is_rejected_if_a_second_shell_can_stand_in(local):
    ring = Ring(slice_grid())
    gain = np.where(ring.radial @ ring.septal < -0.6, 0.4, 1) if local else 0.8
    found = measure(lone_b0(ring, (150, 600, 600), gain))
    assert np.flatnonzero(~found.frames["kept"]).tolist() == [0]
    assert found.frames["signal_loss_percent"][0] == pytest.approx(60 if local else 20, abs=4)
    assert np.median(found.wall.voxels["mean_diffusivity_mm2_s"]) == pytest.approx(1.1e-3, rel=0.01)


@pytest.mark.parametrize("local", [False, True])
def test_a_lone_b0_that_lost_signal_is_flagged_if_nothing_can_stand_in(local):
    ring = Ring(slice_grid())
    gain = np.where(ring.radial @ ring.septal < -0.6, 0.4, 1) if local else 0.8
    found = analyse(lone_b0(ring, (600, 600, 600), gain))
    assert found.tables["frames"]["decision"][0] == "kept, as the tensor needs it"
    assert found.tables["frames"]["signal_loss_percent"][0] == pytest.approx(60 if local else 17, abs=4)
    assert "rejected_frames" in [check.name for check in found.checks if not check.passed]


def test_a_sound_lone_b0_is_kept_and_a_loss_that_cannot_be_known_is_not_zero():
    ring = Ring(slice_grid())
    one, two = (measure(lone_b0(ring, shells, 1)).frames for shells in ((600, 600), (150, 600)))
    assert set(one["decision"]) == set(two["decision"]) == {"kept"}
    np.testing.assert_equal(one["signal_loss_percent"], [np.nan] + [0] * 12)
    assert np.isnan(measure(ring.series()).frames["signal_loss_percent"]).all()


def test_the_report_does_not_saturate_a_wall_in_an_empty_image():
    ring = Ring(slice_grid())
    series = ring.series(labelled=False)
    frames = np.pad(series.stack() * ring.wall, ((0, 0), (0, 100), (0, 100), (0, 0)))
    series = Series.on_grid(frames, Grid(frames.shape[1:], ring.grid.affine), facts=series.facts)
    (view,) = Diffusion().analyse(truth.registered(series), Context()).sections[0].items[0].views
    assert np.mean(view.levels("mean image", 0)[0].T[frames[1, ..., 0] > 0] == 255) < 0.1


def test_a_frame_cannot_be_both_kept_and_rejected():
    assert Diffusion(reject=(2, 3), keep=(3,)).problems() == ["frame 3 is both to reject and to keep"]


def test_the_mean_image_shows_the_wall_beside_bright_blood():
    ring = Ring(slice_grid())
    series = ring.series(labelled=False)
    stack = series.stack()
    stack[:, ring.labels == 3] = np.where(truth.encoding()[0] == 0, 400, 0)[:, None]
    mean = analyse(attrs.evolve(series, frames=stack)).maps["mean"]
    assert mean[ring.labels == 3].max() < 0.1 * mean[ring.wall].min()
