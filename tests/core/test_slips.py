"""Slips that a first-time user makes, and results that have been tampered with."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest

import regcore
from regcore import InputError
from regcore.cli import execute
from regcore.testing import example_series
from tests.core.toys import SPEC, write_case
from tests.grids import restored


@pytest.fixture
def case(tmp_path):
    return write_case(tmp_path / "case")


@pytest.fixture
def result(case, tmp_path):
    return regcore.run(SPEC, case[0], labels=case[1], out=tmp_path / "a")


@pytest.mark.parametrize(("inside", "path"), [(".", "."), ("maps", "..")])
def test_a_result_is_analysed_from_within(result, monkeypatch, inside, path):
    (result.folder / "mine.txt").write_text("mine")
    monkeypatch.chdir(result.folder / inside)
    again = regcore.analyze(path, overrides={"analyses.toy-count.text": "again"})
    assert again.summary["checks"][0]["detail"] == "again"
    assert Path().samefile(result.folder / inside)  # the user's shell stands there too
    assert (Path(path) / "mine.txt").read_text() == "mine"
    assert sorted(path.name for path in result.folder.parent.iterdir()) == ["a", "case"]


def test_an_empty_working_folder_can_take_the_result(case, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    assert regcore.run(SPEC, case[0], out=".").frame_count == 3


def test_a_tilde_is_the_home_folder(case, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path / "case")
    regcore.run(SPEC, case[0], out="~/a")
    assert regcore.analyze("~/a").folder == regcore.Result("~/a").folder == tmp_path / "a"


@pytest.mark.parametrize("name", ["summary.json", "input/series.json"])
def test_a_lost_key_is_named_or_harmless(result, name):
    path = result.folder / name
    whole, refusals = json.loads(path.read_text()), []
    for lost in whole:
        path.write_text(json.dumps({key: value for key, value in whole.items() if key != lost}))
        try:
            assert regcore.analyze(result.folder).measures == result.measures
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all(str(path) in refusal and "damaged" in refusal for refusal in refusals)


@pytest.mark.parametrize("name", ["registered.nii.gz", "input/frames.nii.gz"])
def test_a_replaced_or_missing_image_is_named(result, name):
    nibabel.save(nibabel.Nifti1Image(np.ones((5, 5, 5, 3), np.float32), np.eye(4)), result.folder / name)
    with pytest.raises(InputError, match=r"nii\.gz has been replaced"):
        regcore.analyze(result.folder)
    (result.folder / name).unlink()
    with pytest.raises(InputError, match=r"nii\.gz cannot be read"):
        regcore.analyze(result.folder)


def test_stored_labels_that_a_viewer_saved_flipped_stay_in_place(result):
    series = example_series()
    drawn = series.labels.values * (np.indices(series.grid.shape)[0] < series.grid.shape[0] // 2)
    values, grid = restored(drawn.astype(np.int16), series.grid, (0, 1, 2), (0,))
    nibabel.save(nibabel.Nifti1Image(values, grid.affine), result.folder / "input/labels.nii.gz")
    np.testing.assert_array_equal(regcore.Result(result.folder).series.labels.values, drawn)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"stages.secnd": False}, "stages.secnd: there is no such table to remove; did you mean 'second'"),
        ({"analyses.toy-cuont": False}, "no such table to remove; did you mean 'toy-count'"),
        ({"stages.secnd.steps": 5}, "stages.secnd: there is no such table; did you mean 'second'"),
        ({"stages.second.levels": "3,4"}, "square brackets"),
    ],
)
def test_a_slip_in_a_setting_gets_its_remedy(overrides, message):
    spec = SPEC | {"stages": {"first": {"use": "toy"}, "second": {"use": "toy"}}}
    assert list(regcore.load_spec(spec, {"stages.second": False}).stages) == ["first"]
    with pytest.raises(InputError, match=message):
        regcore.load_spec(spec, overrides)


def test_an_image_in_the_presets_place_is_told_so(case, tmp_path, capsys):
    for first in (case[0], case[0].parent):
        assert execute(["run", str(first), str(case[1]), "--out", str(tmp_path / "a")]) == 1
        assert "neither a preset nor a TOML spec" in capsys.readouterr().err


def test_numpys_numbers_and_a_list_of_inputs_are_taken(tmp_path):
    series, one = example_series(), np.int64(1)
    result = regcore.run(
        SPEC,
        list(series.frames),
        affine=series.grid.affine,
        out=tmp_path / "a",
        reference=one,
        seed=one,
        overrides={"stages.toy.levels": np.array([4, 2]), "stages.toy.steps": one},
    )
    assert (result.frame_count, result.summary["reference"], result.summary["seed"]) == (3, 1, 1)


def test_read_series_takes_what_run_takes(case):
    assert len(regcore.read_series(SPEC, str(case[0]))) == 3
    with pytest.raises(InputError, match="read_series"):
        regcore.register(SPEC, case[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "1"}, "frame's number"),
        ({"reference": 1.5}, "frame's number"),
        ({"affine": np.eye(4)}, "affine="),
    ],
)
def test_an_argument_is_never_ignored(case, options, message):
    with pytest.raises(InputError, match=message):
        regcore.read_series(SPEC, nibabel.load(case[0]), **options)


@pytest.mark.parametrize("shape", [(3, 2), (3, 5), (6,)])
def test_points_of_another_shape_are_not_reshaped(result, shape):
    with pytest.raises(InputError, match="three coordinates"):
        result.move_points(np.zeros(shape))


def test_a_tiny_image_is_refused(tmp_path):
    with pytest.raises(InputError, match="4 voxels along two axes"):
        regcore.run(SPEC, np.arange(24.0).reshape(2, 2, 2, 3), affine=np.eye(4), out=tmp_path / "a")


def test_a_reference_that_was_chosen_for_the_user_is_told():
    series = example_series()
    series = series.with_frames([frame * gain for frame, gain in zip(series.frames, (1, 1, 2), strict=True)])
    assert "reference is frame 2" in regcore.read_series({"reference": "brightest"}, series).notes[-1]


@pytest.mark.parametrize("slices", [1, 9])
def test_labels_of_a_crossing_slice_are_told_from_a_bad_drawing(slices):
    voxels = np.random.default_rng(0).random((9, 9, slices, 2))
    crossing = np.array([[0.8, 0, -0.6, 1], [0.6, 0, 0.8, 1], [0, 1, 0, -1], [0, 0, 0, 1]])
    labels = nibabel.Nifti1Image(np.ones((6, 6, 1), np.int16), crossing)
    with pytest.raises(InputError, match="another plane"):
        regcore.read_series({}, voxels, affine=np.eye(4), labels=labels)


def test_only_labels_that_had_to_be_resampled_get_a_note():
    series = example_series()
    values, grid = restored(series.labels.values, series.grid, (1, 2, 0), (1,))
    box = (slice(2, None),) * 3
    finer = grid.affine @ np.diag([0.9, 0.9, 0.9, 1])
    for drawn, affine, notes in [(values[box], grid.crop(box).affine, 0), (values, finer, 1)]:
        assert len(regcore.read_series({}, series, labels=nibabel.Nifti1Image(drawn, affine)).notes) == notes


def test_a_choice_is_offered_once():
    assert regcore.suggest("x", ["ring", "heart", "ring"]) == "choose from heart, ring"
