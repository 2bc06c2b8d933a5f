"""Edits of a simulated cine in the browser, and the numbers that they give."""

import shutil
from functools import cache

import attrs
import nibabel
import numpy as np
import pytest

import regcore
from regcore_cine.phantoms.study import STACK, CineStudy
from regcore_heart.structures import CAVITY, STRUCTURES, WALL
from regcore_heart.wall import wall_of
from tests.review.reviewing import as_from_a_file, circle, contents

EDV, ESV = "end_diastolic_volume_ml", "end_systolic_volume_ml"
SPEC = {"extends": "cine", "segmenter": "toy-truth"}


@cache
def made():
    return CineStudy(seed=51, failure=0.2, frames=10, breath_hold_mm=0).make()


@cache
def true_labels():
    return np.uint8([made().labels_in(STACK, frame) for frame in range(10)])


@regcore.component
class Truth:
    """The shipped segmenter knows only real hearts."""

    def segment(self, series, context):
        return regcore.Segmentation(values=true_labels(), names=STRUCTURES)


regcore.registry().add("segmenter", "toy-truth", Truth)


@pytest.fixture(scope="module")
def phantom():
    return made()


@pytest.fixture(scope="module")
def automatic(phantom, tmp_path_factory):
    stack = as_from_a_file(phantom.series[STACK], None)
    return regcore.run(SPEC, stack, out=tmp_path_factory.mktemp("cine") / "result", threads=1)


@pytest.fixture
def folder(automatic, tmp_path):
    return shutil.copytree(automatic.folder, tmp_path / "result")


def measures(folder):
    return regcore.Result(folder).measures


def labels(folder):
    return np.asarray(nibabel.load(folder / "maps/labels.nii.gz").dataobj)


def test_a_slice_is_dropped_with_one_click_and_that_is_undone(reviews, automatic, folder):
    before, frame = automatic.measures, automatic.measures["end_systolic_frame"]
    areas = (labels(folder)[..., frame] == CAVITY).sum(axis=(0, 1))
    index, review = int(np.flatnonzero(areas)[-1]), reviews.start(folder)
    review.press("g")
    tile = review.page.locator(".of-slices figure", has_text=f"slice {index}").locator(".stage").nth(1)
    tile.get_by_role("button", name="Drop").click()
    assert review.settle() == ""
    expected = before[ESV] - areas[index] * automatic.grid.spacing.prod() / 1000
    assert [measures(folder)[key] for key in (EDV, ESV)] == pytest.approx([before[EDV], expected], 1e-5)
    assert review.measure(ESV) == (pytest.approx(expected, abs=0.5), f"was {regcore.readable(before[ESV], ESV)}")
    assert review.measure(EDV)[1] == ""
    assert review.text(".corrected") == "Corrected by a person: drop at end systole"

    tile.get_by_role("button", name="Count").click()
    assert (review.settle(), measures(folder)) == ("", before)
    review.do("u")
    review.do("Control+z")
    assert contents(folder) == contents(automatic.folder)


def test_outlines_are_redrawn_dragged_tracked_kept_and_dropped(reviews, phantom, automatic, folder):
    review, voxel_ml = reviews.start(folder), automatic.grid.spacing.prod() / 1000
    index, frame, old = review.state["slice"], review.state["frame"], labels(folder)
    cavity = np.argwhere(old[:, :, index, frame] == CAVITY)
    centre, radius = cavity.mean(axis=0), 0.7 * np.sqrt(len(cavity) / np.pi)
    review.press("e")
    assert review.draw(circle(centre, radius)) == ""
    lost_ml = (len(cavity) - np.pi * radius**2) * voxel_ml
    assert automatic.measures[EDV] - measures(folder)[EDV] == pytest.approx(lost_ml, rel=0.05)
    assert measures(folder)["mass_g"] - automatic.measures["mass_g"] == pytest.approx(1.05 * lost_ml, rel=0.05)

    edge = max(review.line("Counted", "epicardium"), key=lambda point: point[0])
    assert review.drag(edge, edge + np.array([3, 0])) == ""
    new = labels(folder)
    assert np.argwhere(new[:, :, index, frame] == WALL)[:, 0].max() == pytest.approx(edge[0] + 2.5, abs=1)
    np.testing.assert_array_equal(np.delete(new, index, 2), np.delete(old, index, 2))

    edited = measures(folder)
    review.do("t")
    tracked = measures(folder)
    assert tracked[EDV] == edited[EDV]
    assert tracked["peak_radial_engineering_strain_percent"] != edited["peak_radial_engineering_strain_percent"]
    stack = as_from_a_file(phantom.series[STACK], None)
    assert regcore.run(SPEC, stack, out=folder, overwrite=True, threads=1).measures == tracked

    review = reviews.start(folder)
    review.click("Back to automatic")
    assert (review.settle(), measures(folder)) == ("", automatic.measures)
    assert review.page.locator(".corrected").count() == 0


def test_phases_the_insertion_and_a_mirror_image_are_set(reviews, automatic, folder):
    review, before = reviews.start(folder), automatic.measures
    review.click("Turn over")
    assert review.settle() == ""
    assert measures(folder)["peak_twist_deg"] == pytest.approx(-before["peak_twist_deg"], abs=1e-3)

    line, index = review.line("Counted", "epicardium"), review.state["slice"]
    clicked = automatic.grid.to_world(np.c_[line, np.full(len(line), index)])
    furthest = np.linalg.norm(clicked - before["anterior_insertion_ras_mm"], axis=1).argmax()
    review.press("i")
    review.page.mouse.click(*review.place_of(line[furthest]))
    assert review.settle() == ""
    insertion = automatic.grid.to_index(np.array(measures(folder)["anterior_insertion_ras_mm"]))
    assert np.linalg.norm(insertion[:2] - line[furthest]) < 3

    volumes = (labels(folder) == CAVITY).sum(axis=(0, 1, 2)) * automatic.grid.spacing.prod() / 1000
    for key, frame in (("s", 2), ("f", 9)):
        review.set(frame=frame)
        review.do(key)
    assert [measures(folder)[key] for key in (EDV, ESV)] == pytest.approx(volumes[[9, 2]], 1e-5)


def test_a_lone_long_axis_is_outlined_with_a_few_clicks_and_tracked(reviews, phantom, tmp_path):
    series, strain = phantom.series["four-chamber"], "peak_longitudinal_engineering_strain_percent"
    true = attrs.evolve(series, labels=regcore.Labels(phantom.labels_in("four-chamber"), {"wall": WALL}))
    inner, outer = series.grid.to_index(wall_of(true, "long-axis").outline[:, 0, ::7])[..., :2]
    assert strain not in regcore.run("cine", series, out=tmp_path / "result", threads=1).measures
    review = reviews.start(tmp_path / "result")
    review.press("l")
    assert review.draw(outer, inner) == "The epicardium must go round the endocardium"
    review.press("l")
    assert review.draw(inner, outer[::-1]) == ""
    assert review.measure(strain)[0] == pytest.approx(phantom.true_strain()["longitudinal"][0], abs=3)
    assert review.page.get_by_role("button", name="Track again").is_disabled()
