"""Edits of a simulated diffusion slice in the browser, and the numbers that they give."""

import shutil

import numpy as np
import pytest

import regcore
from regcore_dtcmr.simulator.case import simulate
from tests.review.reviewing import as_from_a_file, circle

COUNT = "rejected_frame_count"


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """The run is given labels, in a numbering of the user's own."""
    series = simulate(3).series(labelled=True)
    series = as_from_a_file(series, regcore.Labels(np.array([0, 9, 5, 7])[series.labels.values]))
    return regcore.run("dtcmr", series, out=tmp_path_factory.mktemp("diffusion") / "result", threads=1)


@pytest.fixture
def folder(labelled, tmp_path):
    return shutil.copytree(labelled.folder, tmp_path / "result")


def test_frames_are_rejected_and_restored_as_analyze_does_it(reviews, labelled, folder, tmp_path):
    review, (lost, *others) = reviews.start(folder), labelled.measures["rejected_frames"]
    sound = min({*range(1, 9)} - {lost, *others})
    for frame, count in ((lost, len(others)), (sound, len(others) + 1)):
        review.set(frame=frame)
        review.do("d")
        assert review.measure(COUNT)[0] == count
    overrides = {"analyses.diffusion": {"keep": [lost], "reject": [sound]}}
    expected = regcore.analyze(shutil.copytree(labelled.folder, tmp_path / "other"), overrides=overrides)
    assert regcore.Result(folder).measures == expected.measures != labelled.measures
    review.do("d")
    assert list(regcore.Result(folder).summary["edits"]["settings"].values()) == [[lost]]


def test_the_wall_is_dragged_and_drawn_and_the_given_labels_come_back(reviews, labelled, folder):
    review, old = reviews.start(folder), labelled.series.labels.values[..., 0]
    centre, edge = np.argwhere(old == 7).mean(axis=0), max(review.line("Wall", "Wall"), key=lambda point: point[0])
    assert review.drag(edge, edge + np.array([2, 0])) == ""
    new = regcore.Result(folder).series.labels.values[..., 0]
    assert set(new[new != old]) == {5}
    assert np.argwhere(new == 5)[:, 0].max() == np.argwhere(old == 5)[:, 0].max() + 2

    review.press("o", "Escape", "o")
    assert review.draw(circle(centre, 8), circle(centre, 12)) == ""
    review.do("d")
    assert regcore.Result(folder).series.mask("wall").sum() == pytest.approx(np.pi * (12**2 - 8**2), rel=0.05)
    review.do("t")
    review.click("Back to automatic")
    assert (review.settle(), regcore.Result(folder).measures) == ("", labelled.measures)
    assert not list(folder.glob("input/given/*"))
