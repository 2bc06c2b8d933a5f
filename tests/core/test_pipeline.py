import json
import shutil

import nibabel
import numpy as np
import pytest

import regcore
from regcore import InputError, Result
from regcore.testing import example_series
from tests.core.toys import SPEC, Preset, write_case
from tests.grids import restored


@pytest.fixture
def case(tmp_path):
    return write_case(tmp_path / "case")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_result_works_after_it_is_moved_and_its_input_is_gone(case, tmp_path):
    regcore.run(SPEC, case[0], out=tmp_path / "a", reference=1)
    labels = shutil.move(case[1], tmp_path)
    shutil.rmtree(tmp_path / "case")
    (tmp_path / "a").rename(tmp_path / "b")
    result, series = regcore.analyze(tmp_path / "b", labels=labels), example_series()
    assert result.measures == {"labelled_voxels": series.mask().sum(), "unknown": None}
    np.testing.assert_array_equal(result.registered[1], series.frames[1])
    offset = np.array([10.0, 0, 0])
    moved = result.move_points([series.grid.centre + offset])[:, 0] - series.grid.centre
    np.testing.assert_allclose(moved, [offset, offset, 1.04 * offset], atol=1e-4)
    assert regcore.load_spec(result.folder / "spec.toml") == regcore.load_spec(SPEC)
    assert not any(str(tmp_path).encode() in data for data in contents(result.folder).values())


def test_arrays_and_nibabel_images_give_what_files_give(case, tmp_path):
    image, labels = map(nibabel.load, case)
    voxels = image.get_fdata()
    expected = regcore.run(SPEC, case[0], labels=case[1], out=tmp_path / "files")
    for index, inputs in enumerate([[image], [voxels], list(np.moveaxis(voxels, -1, 0))]):
        drawn = labels.get_fdata() if index else labels
        result = regcore.run(SPEC, *inputs, labels=drawn, affine=image.affine, out=tmp_path / str(index))
        np.testing.assert_array_equal(result.registered, expected.registered)
        assert result.measures == expected.measures


def test_a_pair_may_lie_on_different_grids(tmp_path):
    series = example_series()
    moving, grid = restored(series.frames[0], series.grid, (2, 0, 1), (0, 2))
    pair = nibabel.Nifti1Image(series.frames[0], series.grid.affine), nibabel.Nifti1Image(moving, grid.affine)
    result = regcore.run(SPEC, *pair, out=tmp_path / "a", overrides={"stages.toy.rate": 0})
    np.testing.assert_allclose(result.registered[1], series.frames[0], atol=1e-2)
    assert result.series.grids[1].matches(grid)


def test_stages_compose(case, tmp_path):
    result = regcore.run({"stages": {name: {"use": "toy", "rate": 0.1} for name in "ab"}}, case[0], out=tmp_path / "a")
    assert np.linalg.det(regcore.jacobians(result.transform, [[0, 0, 0]], [1])) == pytest.approx(1.1**6)


def test_the_seed_decides(case, tmp_path):
    runs = [
        regcore.run(SPEC, case[0], out=tmp_path / str(index), seed=seed, overrides={"stages.toy.noisy": True})
        for index, seed in enumerate((1, 1, 2))
    ]
    first, again, other = ((run.folder / "registered.nii.gz").read_bytes() for run in runs)
    assert first == again != other


def test_the_brightest_frame_can_be_the_reference():
    series = example_series()
    series = series.with_frames([frame * gain for frame, gain in zip(series.frames, (1, 1, 2), strict=True)])
    assert regcore.read_series(regcore.load_spec({"reference": "brightest"}), [series]).reference == 2


def test_labels_are_matched_in_the_world():
    series = example_series()
    values, grid = restored(series.labels.values, series.grid, (1, 2, 0), (1,))
    nudged = grid.affine + np.pad(np.full((3, 1), 1e-5), ((0, 1), (3, 0)))
    read = regcore.read_series(regcore.load_spec({}), [series], labels=nibabel.Nifti1Image(values, nudged))
    np.testing.assert_array_equal(read.labels.values, series.labels.values)


def _bad_inputs():
    series = example_series()
    voxels, labels = np.stack(series.frames, -1), series.labels.values
    far = series.grid.affine.copy()
    far[:3, 3] += 500
    return [
        (np.where(voxels > 100, np.nan, voxels), {}, "NaN"),
        (np.ones_like(voxels), {}, "constant image"),
        (voxels[..., :1], {}, "one frame"),
        (voxels, {"labels": 0 * labels}, "empty mask"),
        (voxels, {"labels": labels / 7}, "whole numbers"),
        (voxels, {"labels": nibabel.Nifti1Image(labels, far)}, "misses the image"),
        (voxels, {"labels": "absent.nii"}, "absent.nii does not exist"),
        (voxels, {"reference": 3}, "out of range: the frames are 0 to 2"),
        (voxels, {"reference": -1}, "out of range"),
        (voxels, {"device": "gpu"}, "no device 'gpu'"),
        (np.broadcast_to(np.float32(1), (1000, 1000, 100, 30)), {}, "too large"),
    ]


@pytest.mark.parametrize(("voxels", "options", "message"), _bad_inputs(), ids=[bad[2] for bad in _bad_inputs()])
def test_bad_input_is_refused_before_the_solver_runs(tmp_path, voxels, options, message):
    never = {"stages.toy.mode": "diverge"}
    with pytest.raises(InputError, match=message):
        regcore.run(SPEC, voxels, affine=example_series().grid.affine, out=tmp_path / "a", overrides=never, **options)
    assert not any(tmp_path.iterdir())


def test_only_a_result_is_replaced_and_only_when_asked(case, tmp_path):
    regcore.run(SPEC, case[0], out=tmp_path / "a")
    (tmp_path / "case/summary.json").write_text('{"mine": 1}')
    before = contents(tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        regcore.run(SPEC, case[0], out=tmp_path / "a")
    for out in (tmp_path / "case", case[0], tmp_path):
        with pytest.raises(InputError, match="not a regcore result"):
            regcore.run(SPEC, case[0], out=out, overwrite=True)
    with pytest.raises(InputError, match="part of the result"):
        regcore.run(SPEC, tmp_path / "a/registered.nii.gz", out=tmp_path / "a", overwrite=True)
    assert contents(tmp_path) == before


def test_files_that_the_user_added_outlive_a_replacement(case, tmp_path):
    regcore.run(SPEC, case[0], out=tmp_path / "a")
    drawn = shutil.copy(case[1], tmp_path / "a/maps/drawn.nii.gz")
    regcore.analyze(tmp_path / "a", labels=drawn)
    regcore.run(SPEC, case[0], labels=drawn, out=tmp_path / "a", overwrite=True)
    assert drawn.read_bytes() == case[1].read_bytes()


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"stages.toy.mode": "interrupt"}, KeyboardInterrupt),
        ({"stages.toy.mode": "diverge"}, regcore.RegcoreError),
        ({"analyses.toy-count.crash": True}, RuntimeError),
    ],
)
def test_a_failure_keeps_the_old_result_and_leaves_nothing(case, tmp_path, change, error):
    regcore.run(SPEC, case[0], out=tmp_path / "a")
    before = contents(tmp_path)
    with pytest.raises(error):
        regcore.run(SPEC, case[0], out=tmp_path / "a", overwrite=True, overrides=change)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("before", ["absent", "empty", "result"])
def test_of_two_writers_at_once_one_is_refused_and_the_other_is_whole(case, tmp_path, monkeypatch, before):
    out, refused = tmp_path / "a", []
    if before == "empty":
        out.mkdir()
    if before == "result":
        regcore.run(SPEC, case[0], out=out)
    rivals = [
        lambda: regcore.run(SPEC, case[0], out=out, overwrite=before == "result"),
        *[lambda: regcore.analyze(out, labels=case[1])] * (before == "result"),
    ]

    def solve(self, *arguments, real=Preset.solve):
        while rivals:
            with pytest.raises(regcore.RegcoreError, match="another process is writing") as caught:
                rivals.pop()()
            refused.append(caught)
        return real(self, *arguments)

    monkeypatch.setattr(Preset, "solve", solve)
    assert regcore.run(SPEC, case[0], out=out, seed=7, overwrite=before == "result").summary["seed"] == 7
    assert len(refused) == 1 + (before == "result")
    assert not list(tmp_path.rglob(".partial-*"))


def test_a_refused_run_leaves_no_folders_above_its_own(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        regcore.run(SPEC, "absent.nii", out=tmp_path / "a/b/c")
    assert not any(tmp_path.iterdir())


def test_text_stays_text(case, tmp_path):
    regcore.run(SPEC, case[0], out=tmp_path / "a", overrides={"analyses.toy-count.text": "=1+1<script>x"})
    assert "<script>x" not in (tmp_path / "a/report.html").read_text()
    assert "=1+1&lt;script&gt;x" in (tmp_path / "a/report.html").read_text()
    assert (tmp_path / "a/tables/count.csv").read_text() == "text,count\n'=1+1<script>x,0\n"


def test_analyze_cannot_change_the_registration(case, tmp_path):
    regcore.run(SPEC, case[0], out=tmp_path / "a")
    with pytest.raises(InputError, match="without registering again"):
        regcore.analyze(tmp_path / "a", overrides={"stages.toy.rate": 0.1})


def test_a_newer_format_is_named(case, tmp_path):
    summary = regcore.run(SPEC, case[0], out=tmp_path / "a").summary
    (tmp_path / "a/summary.json").write_text(json.dumps(summary | {"format_version": 99}))
    with pytest.raises(InputError, match="format 99"):
        Result(tmp_path / "a")


@pytest.mark.parametrize(
    ("given", "read"),
    [((1, 10, 2), (1, 2, 10)), ((10, 1, 2), (1, 2, 10)), ((2, 1, 10), (2, 1, 10)), ((10, 2), (10, 2))],
)
def test_numbered_frames_in_a_shells_order_go_by_their_numbers(tmp_path, given, read):
    for number in given:
        image = nibabel.Nifti1Image(number * np.eye(4, dtype=np.float32), np.eye(4))
        nibabel.save(image, tmp_path / f"frame{number}.nii")
    series = regcore.read_series(regcore.Spec(), [tmp_path / f"frame{number}.nii" for number in given])
    assert tuple(frame.max() for frame in series.frames) == read


def test_a_readers_option_that_cannot_take_effect_is_refused(tmp_path):
    with pytest.raises(InputError, match="dicom reader reads none of the inputs"):
        regcore.run(SPEC, write_case(tmp_path)[0], out=tmp_path / "a", overrides={"readers.dicom.sequence": "steam"})
