"""Scans that are not one whole heart, beating once."""

import attrs
import numpy as np
import pytest

from regcore import Grid, Series
from regcore_cine.analysis.whole_heart import slice_order_of
from regcore_cine.phantoms.study import CineStudy
from regcore_heart.ordering import CERTAINTY, Ordering, mended
from tests.cine.analysis.hearts import FILM, analysed, film_labels, flagged, phantom, relabelled, segmented
from tests.cine.analysis.test_cycles import Replayed

EF, EDV = "ejection_fraction_percent", "end_diastolic_volume_ml"
STRAIN, RATE = "peak_circumferential_engineering_strain_percent", "peak_systolic_circumferential_strain_rate_per_s"
FRAMES = np.arange(16)


def stored(change=lambda values: values, order=FRAMES, facts=None, **options):
    """The findings for the phantom's (F, X, Y, Z) images and labels, with their frames in an order and then changed."""
    heart = phantom(**FILM)
    frames, labels = (change(values[order].copy()) for values in (heart.series.stack(), film_labels()))
    facts = {name: np.broadcast_to(value, (len(order), *np.shape(value)[1:])) for name, value in (facts or {}).items()}
    times, grid = np.arange(len(order)) / 16, Grid(frames.shape[1:], heart.series.grid.affine)
    series = Series.on_grid(frames, grid, times_s=times, labels=heart.series.labels, facts=facts)
    series = segmented(relabelled(series, labels[0]), automatic=True, values=labels)
    return analysed(series, Replayed(heart.truth, order), **options)[0], series


def late(values):
    values[..., 6] = np.roll(values[..., 6], 5, axis=0)
    return values


def swapped(values):
    return values[..., [0, 1, 2, 8, 4, 5, 6, 7, 3, 9, 10, 11, 12]]


def detail(findings, name):
    return next(check.detail for check in findings.checks if check.name == name)


def test_a_sound_beat_is_not_flagged_wherever_it_starts():
    assert not flagged(stored()[0])
    assert not flagged(stored(order=FRAMES[:-1])[0])
    assert flagged(stored(order=np.roll(FRAMES, 2))[0]) <= {"tracking_agrees"}


def test_a_slice_out_of_phase_is_named_and_nothing_spoiled_is_written():
    findings, _ = stored(late, drawn=True)
    assert "slice 6" in detail(findings, "slices_in_phase")
    assert np.isnan([findings.measures[name] for name in (EF, EDV, STRAIN, "peak_twist_deg", "mass_g")]).all()
    assert np.isnan(findings.measures["regions"]["segment_07"]["radial"]["peak_engineering_strain_percent"])
    assert np.isnan(findings.tables["strain"]["engineering_strain_percent"]).all()
    assert np.isnan(findings.tables["ventricle"]["cavity_volume_ml"]).all()
    assert np.isnan(list(findings.regional[STRAIN].values())).all() and not findings.curves
    assert findings.maps["labels"].any()


def test_an_accepted_flag_stays_and_withholds_nothing():
    findings, _ = stored(late, accept=("slices_in_phase",))
    assert "slices_in_phase" in flagged(findings)
    assert findings.measures[EDV] == pytest.approx(120, rel=0.2)


@pytest.mark.parametrize(
    ("change", "ordering"),
    [
        (late, Ordering(np.arange(13), 5 * (np.arange(13) == 6))),
        (swapped, Ordering(swapped(np.arange(13)), 0 * FRAMES[:13])),
    ],
)
def test_slices_that_are_put_right_read_as_sound_ones_and_their_labels_stay_as_stored(change, ordering):
    sound, whole = stored()
    findings, series = stored(change, facts=ordering.facts(1))
    np.testing.assert_array_equal(mended(series).stack(), whole.stack())
    assert not flagged(findings)
    assert [findings.measures[name] for name in (EF, STRAIN)] == [sound.measures[name] for name in (EF, STRAIN)]
    np.testing.assert_array_equal(np.moveaxis(findings.maps["labels"], -1, 0), series.segmentation.values)


def test_slices_out_of_order_are_flagged():
    assert "out of order" in detail(stored(swapped)[0], "slice_order")


def test_frames_in_reverse_are_read_backwards():
    sound, order = stored()[0].measures, np.roll(FRAMES[::-1], 1)
    findings, _ = stored(order=order)
    assert flagged(findings) == {"frames_reversed"}
    for name in (EF, STRAIN, RATE):
        assert findings.measures[name] == pytest.approx(sound[name], rel=0.01)
    assert not flagged(stored(order=order, frames_reversed=True)[0])
    times = [
        own["regions"]["global"]["circumferential"]["time_to_peak_s"]
        for own in (sound, findings.measures, stored(order=order, frames_reversed=False)[0].measures)
    ]
    assert times == pytest.approx([6 / 16, 6 / 16, 10 / 16])


def test_a_beat_that_ends_early_keeps_what_it_shows():
    findings, _ = stored(order=FRAMES[:9], drawn=True)
    assert flagged(findings) == {"whole_beat"}
    assert findings.measures[EF] == stored()[0].measures[EF]
    assert np.isnan(findings.measures[RATE])
    findings, _ = stored(order=FRAMES[:5])
    assert "end-systole" in detail(findings, "both_phases")
    assert np.isnan(findings.measures[EF])


def test_shuffled_frames_are_flagged():
    assert "frame_order" in flagged(stored(order=FRAMES * 7 % 16)[0])


def test_a_stack_without_its_base_gives_strain_and_no_volumes():
    findings, _ = stored(lambda values: values[..., :8], drawn=True)
    assert "short of the base" in detail(findings, "coverage")
    assert np.isnan([findings.measures[name] for name in (EF, EDV, "peak_twist_deg")]).all()
    assert findings.measures[STRAIN] < -10


def test_a_wrong_pixel_size_withholds_sizes_and_no_ratio():
    heart = phantom()
    grid = Grid(heart.series.grid.shape, np.diag([2, 2, 2, 1]) @ heart.series.grid.affine)
    findings, _ = analysed(
        attrs.evolve(heart.series, grids=(grid,) * 8), Replayed(heart.truth, range(8), 2), drawn=True
    )
    assert flagged(findings) == {"heart_size"}
    assert "pixel size" in detail(findings, "heart_size")
    assert np.isnan([findings.measures[name] for name in (EDV, "mass_g", "wall_thickness_mm")]).all()
    assert findings.measures[EF] == pytest.approx(62, abs=1.5)


def test_poor_images_are_flagged_with_their_cause():
    def dimmed(values):
        return values + 2 * values.max() if values.dtype.kind == "f" else values

    assert not flagged(stored(facts={CERTAINTY: 0.85})[0])
    assert "certainty is 0.75" in detail(stored(facts={CERTAINTY: 0.75})[0], "outlines")
    assert "contrast is poor" in detail(stored(dimmed, facts={CERTAINTY: 0.85})[0], "outlines")


def test_unlike_stroke_volumes_are_noted():
    heart, values = phantom(**FILM), film_labels().copy()
    values[(values == 0) & (values[0] == 1)] = 1  # a right ventricle that does not empty
    assert "stroke volumes differ" in analysed(segmented(heart.series, automatic=True, values=values), heart.truth)[1]


def test_breath_hold_shifts_in_a_phantom_are_no_wrong_order_and_a_swap_still_is():
    stack = CineStudy(seed=0, failure=0.1, frames=16).make().series["stack"]
    assert slice_order_of(stack).check.passed
    order = [0, 1, 7, 3, 4, 5, 6, 2, *range(8, stack.grid.shape[2])]
    labels = attrs.evolve(stack.labels, values=stack.labels.values[..., order])
    assert not slice_order_of(attrs.evolve(stack.with_frames(stack.stack()[..., order]), labels=labels)).check.passed
