import attrs
import numpy as np
import pytest

from regcore_heart.structures.fit import LabelFit
from regcore_heart.structures.labeller import Heart
from tests.cine.analysis.hearts import phantom, relabelled, segmented, true_labels

either_way = pytest.mark.parametrize("opinion", [segmented, lambda series: series], ids=["segmenter", "edges"])
SLIPS = {
    "": lambda values: values,
    "flipped within the slices": lambda values: values[::-1],
    "in the reverse order of slices": lambda values: values[..., ::-1],
    "a slice off": lambda values: np.roll(values, 1, axis=2),
    "shifted within the slices": lambda values: np.roll(values, 2, axis=1),
}


@either_way
@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_named_and_moves_no_reference(slip, opinion):
    series = phantom().series
    series = opinion(relabelled(series, SLIPS[slip](series.labels.values)))
    assert LabelFit(series).slip(0)[0] == slip
    assert Heart().frame_of(series) == 0


@either_way
def test_labels_of_end_systole_find_their_frame(opinion):
    heart = phantom()
    assert Heart().frame_of(opinion(relabelled(heart.series, true_labels()[heart.end_systole]))) == heart.end_systole


def test_a_wall_that_is_brighter_than_blood_finds_its_frame_among_other_contrasts():
    series = phantom(view="short-axis").series
    muscle = series.mask("wall").astype(float)
    frames = [3 * np.roll(muscle, 2, axis=0), muscle, np.roll(series.frames[0], 2, axis=1)]
    assert Heart().frame_of(attrs.evolve(series, frames=frames, grids=series.grids[:3], times_s=None)) == 1


def test_merged_values_are_merged_in_every_frame_and_a_segmenters_labels_stay_as_named():
    series = phantom().series
    scarred = np.where((true_labels()[3] == 2) & (np.arange(13) == 6), 4, true_labels()[3])
    series = attrs.evolve(series, labels=attrs.evolve(series.labels, other_frames={3: scarred}))
    np.testing.assert_array_equal(Heart(wall=(4, 2)).name_labels(series).mask("wall", 3), true_labels()[3] == 2)
    automatic = segmented(series, automatic=True)
    assert Heart(wall=3).name_labels(automatic).labels.names["wall"] == 2
