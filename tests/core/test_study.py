"""Several series in one run."""

import shutil

import attrs
import numpy as np
import pytest

import regcore
from regcore import Findings, Grid, InputError, Result, Series, Study, component, write_nifti
from regcore.cli import execute
from tests.core.toys import SPEC, Count, Preset, Threshold, stretching

SIDE = 12
ACROSS = np.array([[2.0, 0, 0, 0], [0, 0, -8, 8], [0, 2, 0, 0], [0, 0, 0, 1]])


@component
class Everything:
    def arrange(self, study):
        return study.with_notes("All is used.")


@component
class Together(Preset):
    def solve_study(self, study, earlier, context):
        return {name: stretching(one.grid, 0.01 * len(study), frames=len(one)) for name, one in list(study.items())[:2]}


@component
class Total(Count):
    def check(self, series):
        assert len(series) == 3

    def analyse_study(self, study, registrations, context):
        means = {name: {"mean": one.registered.mean(axis=0)} for name, one in registrations.items()}
        return Findings(measures={"frames": sum(map(len, study.values()))}, series_maps=means)


@component
class Afterwards(Threshold):
    sees_registered = True

    def segment(self, series, context):
        return attrs.evolve(super().segment(series, context), facts={"seen": series.stack().sum(axis=(1, 2, 3))})


for kind, cls in {"arranger": Everything, "solver": Together, "analysis": Total, "segmenter": Afterwards}.items():
    regcore.registry().add(kind, f"toy-{cls.__name__.lower()}", cls)
ARRANGED = SPEC | {"arranger": "toy-everything"}


def plane(z_mm, slices=1):
    affine = np.diag([2.0, 2, 8, 1])
    affine[2, 3] = z_mm
    return Grid((SIDE, SIDE, slices), affine)


def series_on(grid, frames):
    return Series.on_grid(np.random.default_rng(frames).integers(0, 100, (frames, *grid.shape)), grid)


def drawn(path, grid, counts):
    """Labels with so many voxels in each slice."""
    values = (np.arange(SIDE**2).reshape(SIDE, SIDE, 1) < np.array(counts)).astype(np.int32)
    write_nifti(path, values, grid)
    return path


STUDY = Study(
    series={
        "low": series_on(plane(0), 3),
        "high": series_on(plane(16), 4),
        "across": series_on(Grid((SIDE, SIDE, 1), ACROSS), 6),
    },
    main="low",
)


def counts(result):
    return {name: 0 if one.labels is None else int(one.mask().sum()) for name, one in result.study.items()}


def test_each_series_is_registered_and_measured_as_it_would_be_alone(tmp_path):
    result = regcore.run(SPEC, STUDY, out=tmp_path / "all")
    alone = regcore.run(SPEC, STUDY["high"], out=tmp_path / "one")
    result = Result(shutil.move(result.folder, tmp_path / "moved"))
    assert (list(result.study), result.frame_count, result.of("high").frame_count) == (list(STUDY), 3, 4)
    np.testing.assert_array_equal(result.series.stack(), STUDY["low"].stack())
    np.testing.assert_array_equal(result.of("high").registered, alone.registered)
    np.testing.assert_allclose(regcore.register(SPEC, STUDY)["high"].registered, alone.registered)
    assert (result.of("high").series_folder / "maps/mean.nii.gz").read_bytes() == (
        alone.folder / "maps/mean.nii.gz"
    ).read_bytes()
    assert result.summary["headline"] == ["labelled_voxels", "high_labelled_voxels", "across_labelled_voxels"]
    assert set(result.tables) == {"count", "high_count", "across_count"}
    with pytest.raises(InputError, match="did you mean 'high'"):
        result.of("hihg")


def test_components_may_take_the_whole_study(tmp_path):
    spec = {"stages": {"toy-together": {}}, "analyses": {"toy-total": {}}}
    result = regcore.run(spec, STUDY, out=tmp_path / "out")
    assert (result.names, result.measures) == (["low", "high"], {"frames": 7})
    assert float(result.of("high").transform.rate) == pytest.approx(0.03)
    assert {"maps/mean.nii.gz", "series/high/maps/mean.nii.gz"} <= set(result.summary["files"])


def test_labels_go_to_the_parallel_slices_that_they_cover(tmp_path):
    stack = drawn(tmp_path / "stack.nii", plane(0, 3), [50, 60, 70])
    view = drawn(tmp_path / "view.nii", STUDY["across"].grid, [9])
    result = regcore.run(SPEC, STUDY, labels=stack, out=tmp_path / "out")
    assert counts(result) == {"low": 50, "high": 70, "across": 0}
    assert execute(["analyze", str(result.folder), "--labels", str(view), "--labels", f"high={stack}"]) == 0
    assert counts(Result(result.folder)) == {"low": 50, "high": 70, "across": 9}
    with pytest.raises(InputError, match="both for the same series, low"):
        regcore.read_study(SPEC, STUDY, labels=[stack, stack])
    with pytest.raises(InputError, match="misses the image"):
        regcore.read_study(SPEC, STUDY, labels=drawn(tmp_path / "far.nii", plane(80), [9]))


def test_edits_of_any_series_outlast_a_run_that_names_them_otherwise(tmp_path):
    out = regcore.run(SPEC | {"segmenter": "toy-threshold"}, STUDY, out=tmp_path / "out").folder
    regcore.analyze(out, labels=drawn(tmp_path / "high.nii", plane(16), [5]))
    drawn(out / "series/across/input/labels.nii.gz", STUDY["across"].grid, [7])
    renamed = Study(series={"a": STUDY["high"], "b": STUDY["across"], "c": STUDY["low"]}, main="a")
    result = regcore.run(SPEC, renamed, out=out, overwrite=True)
    assert counts(result) == {"a": 5, "b": 7, "c": 0}
    assert result.summary["edits"]["parts"] == ["b/labels", "labels"]
    with pytest.raises(InputError, match=r"the labels of b.*other images"):
        regcore.run(SPEC, STUDY["high"], out=out, overwrite=True)


def test_files_in_different_planes_are_a_study_for_a_spec_that_arranges(tmp_path):
    files = [tmp_path / f"Jane Doe {name}.nii" for name in STUDY]
    for file, series in zip(files, STUDY.values(), strict=True):
        times_s = np.arange(len(series)) / len(series)
        write_nifti(file, np.stack(series.frames, axis=-1), series.grid, times_s)
    study = regcore.read_study(ARRANGED, files, reference=1)
    assert {name: one.reference for name, one in study.items()} == {"file-1": 1, "file-2": 1, "file-3": 2}
    again = STUDY["low"].with_frames([frame + 1 for frame in STUDY["low"].frames])
    assert [len(regcore.read_series(ARRANGED, [files[0], other])) for other in (again, files[0])] == [6, 3]
    assert "read_study also gives file-2, file-3." in regcore.read_series(ARRANGED, files).notes
    with pytest.raises(InputError, match="different planes"):
        regcore.read_study(SPEC, files)


def test_notes_name_their_series_once_through_a_second_analysis(tmp_path):
    noted = {name: one.with_notes("Shared.", *["Own."] * (name == "high")) for name, one in STUDY.items()}
    dark = noted["low"].with_frames([frame / 2 for frame in noted["low"].frames])
    spec = ARRANGED | {"segmenter": "toy-threshold"}
    result = regcore.run(spec, STUDY.with_series(noted | {"low": dark}), out=tmp_path / "out")
    expected = ["All is used.", "Shared.", "high: Own.", "low: Nothing is bright."]
    assert result.summary["notes"] == expected
    labels = drawn(tmp_path / "high.nii", plane(16), [5])
    assert regcore.analyze(result.folder, labels=labels).summary["notes"] == expected


def test_a_segmenter_may_wait_for_the_registered_frames(tmp_path):
    labels = drawn(tmp_path / "high.nii", plane(16), [5])
    result = regcore.run(SPEC | {"segmenter": "toy-afterwards"}, STUDY, labels=labels, out=tmp_path / "out")
    np.testing.assert_allclose(result.series.facts["seen"], result.registered.sum(axis=(1, 2, 3)), rtol=1e-5)
    assert [one.labels.automatic for one in result.study.values()] == [True, False, True]
    assert result.measures["labelled_voxels"] == (STUDY["low"].frames[0] > 70).sum()


def test_a_flag_that_is_false_is_not_declared(monkeypatch):
    monkeypatch.setattr(Afterwards, "sees_registered", False)
    assert regcore.register(SPEC | {"segmenter": "toy-afterwards"}, STUDY["low"]).series.segmentation is not None


@pytest.mark.parametrize(
    "name", ["SeesRegistered", "HasVelocity", "NeedsVelocity", "TakesWeights", "NeedsFixedSamples"]
)
def test_every_flag_counts_by_its_value(name):
    protocol = getattr(regcore, name)
    (flag,) = protocol.__annotations__
    parts = [type("Part", (), {"__call__": print} | flags)() for flags in ({flag: True}, {flag: False}, {})]
    assert [regcore.declares(part, protocol) for part in parts] == [True, False, False]


def test_labels_that_cover_two_series_in_one_place_stay_with_the_one_that_they_fit(tmp_path):
    labels = drawn(tmp_path / "labels.nii", plane(0), [60])
    bright = 100.0 * regcore.read_image(labels).frames[0]
    twins = {name: Series.on_grid([frame] * 2, plane(0)) for name, frame in {"a": bright[::-1], "b": bright}.items()}
    spec = SPEC | {"segmenter": "toy-afterwards", "labels": "toy-wall"}
    result = regcore.run(spec, Study(series=twins, main="a"), labels=labels, out=tmp_path / "out")
    assert [one.labels.automatic for one in result.study.values()] == [True, False]
    named = regcore.run(
        spec, Study(series=twins, main="a"), labels=dict.fromkeys(twins, labels), out=tmp_path / "named"
    )
    assert [one.labels.automatic for one in named.study.values()] == [False, False]
    with pytest.raises(InputError, match="say which, as in a=FILE"):
        regcore.analyze(result.folder, labels=labels)
    assert counts(regcore.analyze(result.folder, labels={"a": drawn(labels, plane(0), [9])})) == {"a": 9, "b": 60}


@pytest.mark.parametrize("name", ["../up", "a/b", "Jane Doe", "", "A"])
def test_a_name_is_safe_as_a_folder(name):
    with pytest.raises(InputError, match="cannot name a series"):
        Study(series={name: STUDY["low"]}, main=name)
