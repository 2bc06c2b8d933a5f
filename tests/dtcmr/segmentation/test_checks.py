import numpy as np
import pytest

from regcore import Grid, Labels, Series
from regcore_dtcmr.segmentation.checks import CERTAINTY, found_wall_checks

RADIUS = np.hypot(*(np.indices((32, 32)) - 15.5))
RING = (RADIUS > 6) & (RADIUS < 10)
OPEN = RING & (np.arange(32) < 20)


def stack(walls, certainty=None, automatic=True):
    values = 2 * np.stack(walls, axis=-1).astype(np.int32)
    return Series.on_grid(
        np.zeros((2, *values.shape)),
        Grid(values.shape, np.diag([2.5, 2.5, 8, 1])),
        labels=Labels(values, {"wall": 2}, automatic=automatic),
        facts={CERTAINTY: np.array([certainty] * 2)} if certainty else {},
    )


@pytest.mark.parametrize("certainty", [[0.9], None])
def test_a_closed_ring_passes_whether_or_not_the_segmenter_gives_its_certainty(certainty):
    assert [check.passed for check in found_wall_checks(stack([RING], certainty))] == [True]


def test_each_doubtful_slice_is_named_with_its_reason():
    (check,) = found_wall_checks(stack([RING, OPEN, RING, 0 * RING], [0.9, 0.9, 0.6, 0]))
    assert not check.passed
    assert "slice 0" not in check.detail
    for doubt in ("1 the wall is not a closed ring", "2 the segmenter is unsure", "3 no wall was found"):
        assert f"in slice {doubt}" in check.detail


def test_the_users_labels_are_not_judged():
    assert found_wall_checks(stack([OPEN], [0.6], automatic=False)) == []
