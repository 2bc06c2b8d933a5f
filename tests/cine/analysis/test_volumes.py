import attrs
import numpy as np
import pytest
from scipy.ndimage import binary_erosion

from regcore import Labels
from regcore_cine.analysis.deformation import wall_strain
from regcore_heart.wall import segments_of, wall_of
from tests.cine.analysis.hearts import analysed, flagged, keeping, measured, phantom, relabelled, segmented, true_labels

FIGURES = ("end_diastolic_volume_ml", "end_systolic_volume_ml", "mass_g", "right_ventricle_ejection_fraction_percent")


def millilitres(heart, value):
    return (true_labels() == value).sum(axis=(1, 2, 3)) * np.prod(heart.series.grid.spacing) / 1000


def emptying(heart, value):
    return 100 * (1 - millilitres(heart, value)[heart.end_systole] / millilitres(heart, value)[0])


def test_volumes_are_the_voxels_of_each_frames_labels():
    heart = phantom()
    findings, _ = analysed(segmented(heart.series, automatic=True), heart.truth)
    cavity, found = millilitres(heart, 3), findings.measures
    np.testing.assert_allclose(findings.tables["ventricle"]["cavity_volume_ml"], cavity)
    assert found["stroke_volume_ml"] == pytest.approx(cavity[0] - cavity.min())
    assert found["mass_g"] == pytest.approx(1.05 * millilitres(heart, 2)[0])
    assert found["right_ventricle_ejection_fraction_percent"] == pytest.approx(emptying(heart, 1))
    np.testing.assert_array_equal(np.moveaxis(findings.maps["labels"], -1, 0), true_labels())
    assert all(check.passed for check in findings.checks)
    assert {*findings.headline, *findings.regional, *findings.curves} <= set(findings.meanings)
    assert findings.curves["cavity_volume_ml"]["global"][[0, 25]] == pytest.approx(cavity[[0, 4]])


def _smaller_cavity(values):
    inner = binary_erosion(values == 3, np.ones((3, 3, 1)))
    return np.where((values == 3) & ~inner, 2, values)


CONVENTIONS = {
    "a smaller cavity": _smaller_cavity,
    "no basal slice": lambda values: values * (np.arange(13) < np.flatnonzero(values.any(axis=(0, 1)))[-1]),
    "every other slice": lambda values: values * (np.arange(13) % 2),
    "three slices": lambda values: values * np.isin(np.arange(13), (5, 6, 7)),
    "the wall alone": lambda values: values * (values == 2),
}


@pytest.mark.parametrize("name", CONVENTIONS)
def test_one_labelled_frame_wins_without_biasing_the_ejection_fraction_and_the_label_image_goes_back_in(name):
    heart = phantom()
    drawn = CONVENTIONS[name](heart.series.labels.values)
    series = segmented(relabelled(heart.series, drawn))
    deformation = wall_strain(series, heart.truth)
    volumes, image = deformation.beat.curves["cavity_volume_ml"], deformation.beat.labels.image()
    np.testing.assert_array_equal(image[..., 0], drawn)
    np.testing.assert_allclose(volumes / volumes[0], millilitres(heart, 3) / millilitres(heart, 3)[0], atol=0.002)
    if name in ("a smaller cavity", "no basal slice"):
        assert volumes[0] == pytest.approx((drawn == 3).sum() * np.prod(series.grid.spacing) / 1000)
    else:
        assert volumes[0] == pytest.approx(millilitres(heart, 3)[0])
    others = {frame: image[..., frame] for frame in range(1, len(series))}
    again = attrs.evolve(series, labels=Labels(image[..., 0], series.labels.names, other_frames=others))
    first, second = measured(series, heart.truth), measured(again, heart.truth)
    assert [second[name] for name in FIGURES] == pytest.approx([first[name] for name in FIGURES])


@pytest.mark.parametrize("with_segmenter", [True, False])
def test_labels_of_end_systole_are_counted_as_drawn(with_segmenter):
    heart = phantom()
    drawn = _smaller_cavity(true_labels()[heart.end_systole])
    labels = attrs.evolve(heart.series.labels, other_frames={heart.end_systole: drawn})
    series = attrs.evolve(heart.series, labels=labels)
    found = measured(segmented(series) if with_segmenter else series, heart.truth)
    assert found["ejection_fraction_percent"] == pytest.approx(
        100 * (1 - (drawn == 3).sum() / (labels.values == 3).sum())
    )
    assert found["right_ventricle_ejection_fraction_percent"] == pytest.approx(emptying(heart, 1))


def test_a_segmenter_that_found_something_else_is_not_counted():
    heart = phantom()
    series = segmented(heart.series, values=np.roll(true_labels(), 26, axis=2))
    assert measured(series, heart.truth)["ejection_fraction_percent"] == pytest.approx(62, abs=1.5)


def test_a_segmenters_labels_that_are_no_ring_bring_a_request_for_labels():
    heart = phantom()
    solid = 2 * (heart.series.labels.values >= 2)
    findings, _ = analysed(segmented(relabelled(heart.series, solid), automatic=True), heart.truth)
    assert "ejection_fraction_percent" not in findings.measures
    assert "ventricle_found" in flagged(findings)


def test_segments_take_the_segmenters_right_ventricle_when_the_labels_have_none():
    series = phantom().series
    without = segmented(keeping(series, "wall", "cavity"))
    np.testing.assert_array_equal(segments_of(without, wall_of(without)), segments_of(series, wall_of(series)))
