"""What the user did to a result outlives its replacement."""

import json
import os

import nibabel
import numpy as np
import pytest

import regcore
from regcore import InputError
from regcore.testing import example_series
from tests.core.toys import SPEC

SERIES = example_series()
DRAWN = SERIES.labels.values
HALF = DRAWN * (np.indices(DRAWN.shape)[0] < 16)
THIRD = DRAWN * (np.indices(DRAWN.shape)[0] < 13)
TEXT = "analyses.toy-count.text"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def again(case, out):
    return lambda spec=SPEC, image=case[0], **options: regcore.run(spec, image, out=out, overwrite=True, **options)


def text_of(result):
    return result.summary["checks"][0]["detail"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def save_over(path, values):
    nibabel.save(nibabel.Nifti1Image(values.astype(np.int16), SERIES.grid.affine), path)
    return path.read_bytes()


def as_released(out):
    summary = json.loads((out / "summary.json").read_text())
    del summary["edits"], summary["checksums"]
    (out / "summary.json").write_text(json.dumps(summary))


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("first", [None, DRAWN], ids=["unlabelled", "labelled"])
def test_edits_outlive_the_same_command_again_and_again(again, out, first, released):
    again(labels=first)
    regcore.analyze(out, labels=HALF, segments=THIRD)
    regcore.analyze(out, overrides={TEXT: "mine"})
    if released:
        as_released(out)
    for rate in (0.03, 0.04):
        result = again(labels=first, overrides={"stages.toy.rate": rate})
        np.testing.assert_array_equal(result.series.labels.values, HALF)
        np.testing.assert_array_equal(result.series.labels.segments, THIRD)
        assert text_of(result) == "mine"
        assert f"the labels, the segments, {TEXT}" in result.summary["notes"][-1]
    result = again(labels=first, discard_edits=True)
    assert (text_of(result), result.measures["labelled_voxels"]) == ("plain", np.count_nonzero(first))


def test_what_the_run_itself_was_given_is_no_edit(again, out):
    again(labels=DRAWN, overrides={TEXT: "run's"})
    regcore.analyze(out)
    result = again()
    assert (text_of(result), result.series.labels) == ("plain", None)


def test_a_setting_gives_way_only_to_a_new_argument(again, out):
    again(overrides={TEXT: "first"})
    regcore.analyze(out, overrides={TEXT: "mine"})
    assert text_of(again(overrides={TEXT: "first"})) == "mine"
    result = again(overrides={"analyses": {"toy-count": {"text": "new"}}})
    assert text_of(result) == "new"
    assert f"{TEXT} = mine" in result.summary["notes"][-1]


def test_a_duration_needs_no_new_registration_and_outlives_one(again, out):
    again(overrides={"duration_ms": 600})
    for result in (regcore.analyze(out, overrides={"duration_ms": 900}), again(overrides={"duration_ms": 600})):
        np.testing.assert_allclose(result.series.times_s, [0, 0.3, 0.6])
        assert ["300 ms" in note for note in result.summary["notes"] if "frame to frame" in note] == [True]
    with pytest.raises(InputError, match="replaced the file's times"):
        regcore.analyze(out, overrides={"duration_ms": False})


def test_a_setting_that_was_put_back_is_no_edit(again, out):
    again()
    regcore.analyze(out, overrides={TEXT: "mine"})
    assert regcore.analyze(out, overrides={TEXT: "plain"}).summary["edits"]["settings"] == {}


def test_an_analysis_that_was_added_stays_with_its_file(again, out, tmp_path):
    again()
    (tmp_path / "Doe.csv").write_text("1,2")
    regcore.analyze(out, overrides={"analyses.toy-drawn.table": tmp_path / "Doe.csv", "analyses.toy-count": False})
    (tmp_path / "Doe.csv").unlink()
    for _ in range(2):
        assert again().measures == {"share_percent": 59.0432, "read": "1,2"}


def test_new_labels_win_and_the_corrected_ones_are_set_aside(again, out):
    again(labels=DRAWN)
    regcore.analyze(out, labels=HALF)
    np.testing.assert_array_equal(again(labels=THIRD).series.labels.values, THIRD)
    np.testing.assert_array_equal(nibabel.load(out / "input/kept-labels.nii.gz").dataobj, HALF)


def test_kept_labels_keep_their_frame(again, out):
    again(reference=2)
    regcore.analyze(out, labels=HALF)
    assert again().summary["reference"] == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"image": SERIES.with_frames(SERIES.frames[::-1])}, "other images"),
        ({"image": example_series(frames=4)}, "other images"),
        ({"reference": 1}, "belong to frame 0"),
        ({"spec": {"stages": SPEC["stages"]}}, "no analyses.toy-count"),
        ({"spec": SPEC | {"analyses": {"toy-count": {"use": "alignment"}}}}, "unknown key"),
    ],
)
def test_edits_that_do_not_fit_stop_the_run(again, out, options, cause):
    again()
    regcore.analyze(out, labels=HALF, overrides={TEXT: "mine"})
    before = contents(out)
    with pytest.raises(InputError, match=f"{cause}.*--discard-edits"):
        again(**options)
    assert contents(out) == before


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("name", ["maps/mean.nii.gz", "input/labels.nii.gz"])
def test_a_file_that_was_saved_over_is_never_lost(again, out, name, released):
    for kept, replace, values in [("kept-", again, HALF), ("kept-kept-", lambda: regcore.analyze(out), THIRD)]:
        again(labels=DRAWN, discard_edits=True)
        if released:
            as_released(out)
        mine, path = save_over(out / name, values), out / name
        os.utime(path, (path.stat().st_mtime + 60 * released,) * 2)
        result = replace()
        assert path.with_name(kept + path.name).read_bytes() == mine
        assert f"Your version of {name}" in result.summary["notes"][-1]
        if name.startswith("input"):
            np.testing.assert_array_equal(result.series.labels.values, values)
    assert len(list(again(discard_edits=True).folder.rglob("kept-*"))) == 2


def test_a_registered_image_that_was_saved_over_is_still_known_after_analyze(again, out):
    again()
    mine = save_over(out / "registered.nii.gz", np.stack([HALF] * 3, -1))
    regcore.analyze(out)
    again()
    assert (out / "kept-registered.nii.gz").read_bytes() == mine


def test_a_users_file_makes_way_for_a_new_one_of_its_name(again, out):
    again({"stages": SPEC["stages"]})
    (out / "maps").write_text("mine")
    (out / "tables").mkdir()
    (out / "tables/count.csv").write_text("mine")
    again()
    assert (out / "kept-maps").read_text() == (out / "tables/kept-count.csv").read_text() == "mine"
    again({"stages": SPEC["stages"]})
    assert not (out / "tables/count.csv").exists()


def test_a_segmenters_labels_stand_until_the_user_gives_some(again, out):
    spec, bright = SPEC | {"segmenter": "toy-threshold"}, SERIES.stack() > 70
    for result in (again(spec, reference=1), regcore.analyze(out), regcore.analyze(out, segments=THIRD), again(spec)):
        assert result.series.labels.automatic
        np.testing.assert_array_equal(result.series.mask("wall"), bright[1])
        np.testing.assert_array_equal(result.series.segmentation.values, bright)
    np.testing.assert_array_equal(result.series.labels.segments, THIRD)
    for result in (regcore.analyze(out, labels=np.stack([0 * HALF, HALF, THIRD], -1)), again(spec)):
        assert not result.series.labels.automatic
        for frame, expected in enumerate([bright[0], HALF > 0, THIRD > 0]):
            np.testing.assert_array_equal(result.series.mask(frame=frame), expected)
    series = regcore.analyze(out, labels=DRAWN).series
    np.testing.assert_array_equal(series.mask(frame=1), DRAWN > 0)
    np.testing.assert_array_equal(series.mask(frame=2), bright[2])


def test_names_that_were_given_to_automatic_labels_outlive_a_run(again, out):
    spec = SPEC | {"segmenter": "toy-threshold", "labels": "toy-wall"}
    again(spec)
    regcore.analyze(out, overrides={"labels.name": "ring"})
    labels = again(spec).series.labels
    assert (labels.names, labels.automatic) == ({"ring": 1}, True)


def test_register_segments_and_a_segmenter_may_decline(again, case):
    spec = SPEC | {"segmenter": "toy-threshold"}
    assert regcore.register(spec, regcore.read_series(spec, case[0])).series.labels.automatic
    result = again(spec, overrides={"segmenter.level": 1000})
    assert (result.series.labels, result.series.segmentation) == (None, None)
    assert regcore.analyze(result.folder).summary["notes"] == ["Nothing is bright."]
