"""A reader's edits and decisions, with the phantom's true labels standing for a segmenter's."""

import attrs
import numpy as np
import pytest
from scipy.ndimage import binary_dilation

import regcore
from regcore import InputError, Labels
from regcore.errors import SpecError
from regcore.results.edits import changes
from regcore_cine.analysis.strain import Strain
from regcore_cine.end_diastole import end_diastole, from_end_diastole
from regcore_heart.ordering import PRESENCE
from regcore_heart.phases import beats_in
from tests.cine.analysis.hearts import FILM, analysed, film_labels, phantom, relabelled, segmented

ES = phantom(**FILM).end_systole
VOXEL_ML = np.prod(phantom(**FILM).series.grid.spacing) / 1000


def automatic(values=None, **parts):
    values = film_labels() if values is None else values
    series = segmented(relabelled(phantom(**FILM).series, values[0]), automatic=True, values=values)
    return attrs.evolve(series, segmentation=attrs.evolve(series.segmentation, **parts))


def given(series, frames):
    return attrs.evolve(series, labels=Labels(frames[0], series.labels.names, None, dict(enumerate(frames[1:], 1))))


def measure(series, **options):
    findings, notes = analysed(series, phantom(**FILM).truth, **options)
    labels = np.moveaxis(findings.maps["labels"], -1, 0).copy()
    return findings.measures, findings.tables["ventricle"]["cavity_volume_ml"], labels, notes


def enlarged(frames, frame=ES):
    frames = frames.copy()
    frames[frame][binary_dilation(frames[frame] == 3, np.ones((3, 3, 1))) & (frames[frame] == 2)] = 3
    return frames


def millilitres(values):
    return (values == 3).sum() * VOXEL_ML


def top_slice(frame):
    return int(np.flatnonzero((film_labels()[frame] == 3).any(axis=(0, 1)))[-1])


def test_an_enlarged_end_systole_stays_the_phase_and_its_neighbours_follow():
    _, before, labels, _ = measure(automatic())
    drawn = enlarged(labels)
    measures, after, published, _ = measure(given(automatic(), drawn))
    assert millilitres(drawn[ES]) > before[ES + 1] + 5  # so that the phase would hop
    assert measures["end_systolic_frame"] == after.argmin() == ES
    assert measures["end_systolic_volume_ml"] == pytest.approx(millilitres(drawn[ES]))
    assert after[[0, 1, -1]] == pytest.approx(before[[0, 1, -1]])
    np.testing.assert_array_equal(published[ES], drawn[ES])


@pytest.mark.parametrize("first", ["automatic", "drawn at end-diastole"])
def test_a_correction_of_corrected_labels_counts_too(first):
    series = automatic() if first == "automatic" else segmented(enlarged_at_rest(), values=film_labels())
    for _ in range(2):
        drawn = enlarged(measure(series)[2])
        series = Strain().edits_in(series, given(series, drawn))
        measures, volumes, _, _ = measure(series)
        assert measures["end_systolic_frame"] == volumes.argmin() == ES
        assert measures["end_systolic_volume_ml"] == pytest.approx(millilitres(drawn[ES]))
        assert measures["end_diastolic_volume_ml"] == pytest.approx(millilitres(drawn[0]))


def enlarged_at_rest():
    return relabelled(phantom(**FILM).series, enlarged(film_labels(), 0)[0])


def test_without_a_segmenter_an_enlarged_end_systole_stays_the_phase():
    assert measure(given(phantom(**FILM).series, enlarged(film_labels())))[0]["end_systolic_frame"] == ES


def test_an_edit_of_another_frame_changes_that_frame_alone():
    _, before, labels, _ = measure(automatic())
    _, after, published, _ = measure(given(automatic(), drawn := enlarged(labels, 9)))
    assert np.flatnonzero(after != before).tolist() == [9]
    np.testing.assert_array_equal(published, drawn)


@pytest.mark.parametrize("reference", [0, 3, ES, 15])
def test_neither_a_slice_that_comes_and_goes_nor_the_reference_moves_end_diastole(reference):
    values = film_labels().copy()
    values[-3, ..., top_slice(0) :] = values[0, ..., top_slice(0), None]
    values[-3, ..., 0] = values[0, ..., top_slice(0)]
    assert millilitres(values[-3]) > 1.05 * millilitres(values[0])
    series = attrs.evolve(relabelled(phantom(**FILM).series, values[reference]), reference=reference)
    series = segmented(series, automatic=True, values=values)
    assert end_diastole(series) == from_end_diastole(series).reference == 0


def test_phases_that_are_set_hold_for_the_analysis_and_the_stages():
    measures, volumes, _, _ = measure(automatic(), end_diastole=15, end_systole=ES + 1)
    assert (measures["end_diastolic_frame"], measures["end_systolic_frame"]) == (15, ES + 1)
    assert measures["ejection_fraction_percent"] == pytest.approx(100 * (1 - volumes[ES + 1] / volumes[15]))
    assert from_end_diastole(Strain(end_diastole=15).prepare(automatic())).reference == 15


def test_a_drawn_frame_near_an_extreme_is_that_phase():
    sizes = np.array([100, 90, 60, 42, 40, 45, 80, 92, 101.0])
    assert beats_in(sizes) == [(0, 4)]
    assert beats_in(sizes, drawn=[7, 3]) == [(7, 3)]
    assert beats_in(sizes, drawn=[2]) == [(0, 4)]


def test_a_doubtful_basal_slice_is_named_with_both_fractions_and_can_be_counted():
    top, truth = top_slice(ES), measure(automatic())[0]["ejection_fraction_percent"]
    values, spare, presence = film_labels().copy(), 0 * film_labels(), np.ones((16, 13))
    spare[ES - 1 : ES + 2, ..., top], values[ES - 1 : ES + 2, ..., top] = values[ES - 1 : ES + 2, ..., top], 0
    presence[ES, top] = 0.4
    series = attrs.evolve(automatic(values, spare=spare * (spare > 1)), facts={PRESENCE: presence})
    measures, _, _, notes = measure(series)
    assert measures["doubtful_basal_slice"] == top
    assert measures["ejection_fraction_with_other_basal_slice_percent"] == pytest.approx(truth)
    assert (
        f"slice {top}" in notes
        and f"{truth:.1f}%" in notes
        and f"{measures['ejection_fraction_percent']:.1f}%" in notes
    )
    measures, _, labels, notes = measure(series, count_at_end_systole=(top,))
    assert measures["ejection_fraction_percent"] == pytest.approx(truth)
    np.testing.assert_array_equal(labels >= 2, film_labels() >= 2)
    assert "in doubt" not in notes


def test_a_dropped_slice_takes_away_its_volume_and_a_new_one_has_its_neighbours_outline():
    before, top = measure(automatic())[0], top_slice(0)
    after = measure(automatic(), drop_at_end_diastole=(top,), count_at_end_systole=(top_slice(ES) + 1,))[0]
    lost = millilitres(film_labels()[0, ..., top])
    assert after["end_diastolic_volume_ml"] == pytest.approx(before["end_diastolic_volume_ml"] - lost)
    gained = after["end_systolic_volume_ml"] - before["end_systolic_volume_ml"]
    assert gained == pytest.approx(millilitres(film_labels()[ES, ..., top_slice(ES)]))


def test_a_mirror_image_swaps_anterior_with_inferior_and_turns_the_twist_over():
    heart = phantom()
    plain, mirrored = (analysed(heart.series, heart.truth, mirror_image=value)[0] for value in ("auto", True))
    assert [own.measures["mirror_image"] for own in (plain, mirrored)] == [False, True]
    assert mirrored.measures["mirror_image_sure"]
    assert mirrored.measures["peak_twist_deg"] == pytest.approx(-plain.measures["peak_twist_deg"])
    assert (mirrored.maps["segments"][plain.maps["segments"] == 7] == 10).all()


def test_the_insertion_places_the_segments():
    heart = phantom()
    plain = analysed(heart.series, heart.truth)[0]
    segments, grid = plain.maps["segments"], heart.series.grid
    same = analysed(
        heart.series, heart.truth, anterior_insertion_ras_mm=tuple(plain.measures["anterior_insertion_ras_mm"])
    )
    assert (same[0].maps["segments"] == segments)[segments > 0].mean() > 0.99
    border = grid.to_world(np.argwhere(binary_dilation(segments == 8) & (segments == 9))).mean(axis=0)
    turned = analysed(heart.series, heart.truth, anterior_insertion_ras_mm=tuple(border))[0].maps["segments"]
    assert (turned[segments == 8] == 7).mean() > 0.85


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"end_systole": 16}, "frames are 0 to 15"),
        ({"end_systole": 0}, "cannot both be frame 0"),
        ({"drop_at_end_systole": (13,)}, "slices are 0 to 12"),
        ({"drop_at_end_systole": tuple(range(13))}, "leaves no ventricle"),
    ],
)
def test_decisions_that_do_not_fit_the_scan_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        measure(automatic(), **options)


@pytest.mark.parametrize(
    "options",
    [
        {"count_at_end_systole": [2], "drop_at_end_systole": [2]},
        {"end_diastole": 3, "end_systole": 3},
        {"anterior_insertion_ras_mm": [1, 2]},
        {"accept": ["covrage"]},
    ],
)
def test_decisions_that_contradict_themselves_are_refused(options):
    with pytest.raises(SpecError):
        regcore.parse(Strain, options)


def test_changes_name_the_measures_and_checks_that_differ():
    def summary(volume, passed):
        checks = [{"name": "coverage", "passed": passed}, {"name": "folds", "passed": False}]
        return {
            "headline": ["mass_g", "volume_ml"],
            "measures": {"mass_g": 90.0, "volume_ml": volume},
            "checks": checks,
        }

    found = changes(summary(None, False), summary(69.5, True))
    assert [row[1:] for row in found] == [("–", "69.5"), ("flagged", "passed")]
