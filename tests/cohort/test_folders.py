"""Finding subjects where each has a folder."""

import json

import pytest

from regcore import InputError
from regcore_cohort.folders import SubjectFolders
from tests.cohort.people import batch, files_with, scan


def found(root, **patterns):
    return SubjectFolders(root=root / "scans", patterns=patterns, wanted=()).subjects(root / "study", None)


def test_subjects_are_numbered_and_the_key_must_stay(tmp_path):
    for person, name in enumerate(("=Doe, J", "Roe", ".hidden")):
        scan(tmp_path / "scans" / name / "cine.nii", person)
    for _ in range(2):
        assert {name: row["person"] for name, row in batch(tmp_path / "scans").items()} == {
            "sub-0001": "0",
            "sub-0002": "1",
        }
    assert files_with(tmp_path / "study", "Doe") == []
    (tmp_path / "study-key.csv").unlink()
    with pytest.raises(InputError, match=r"study-key\.csv is missing"):
        batch(tmp_path / "scans")


def test_the_image_is_told_from_its_labels(tmp_path, caplog):
    for name in ("a/sa.nii.gz", "a/seg_sa.nii.gz", "a/truth/es.nii.gz", "a/notes.txt", "b/f1.nii", "b/f2.nii"):
        (tmp_path / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "scans" / name).touch()
    a, b = found(tmp_path)
    assert (a.inputs, a.cells, b.inputs) == ((a.folder / "sa.nii.gz",), {}, (b.folder,))
    assert "not used as labels" in caplog.text
    a, b = found(tmp_path, input="*.nii*", labels="seg*")
    assert (a.inputs, a.options()["labels"]) == ((a.folder / "sa.nii.gz",), a.folder / "seg_sa.nii.gz")
    assert b.failure == "0 files in its folder match --labels"


def test_options_and_columns_come_from_the_key_and_from_what_is_asked_of_each_folder(tmp_path):
    for person, name in enumerate("abc"):
        scan(tmp_path / "scans" / name / "cine.nii", person)
    (tmp_path / "scans/a/case.json").write_text(json.dumps({"reference_frame": 1, "Diagnosis": "DCM", "age": 3}))
    (tmp_path / "scans/c/case.json").write_text("[")
    (tmp_path / "study-key.csv").write_text("ID;Folder;age;reference\nmine;b;61;2\n")
    rows = batch(tmp_path / "scans", group="diagnosis")
    assert [(name, row["age"], row["diagnosis"]) for name, row in rows.items()] == [
        ("mine", "61", ""),
        ("sub-0001", "", "DCM"),
        ("sub-0002", "", ""),
    ]
    summaries = (json.loads((tmp_path / "study" / name / "summary.json").read_text()) for name in ("mine", "sub-0001"))
    assert [summary["reference"] for summary in summaries] == [2, 1]
    assert "case.json is not" in rows["sub-0002"]["reason"]


def test_a_refused_batch_leaves_nothing_behind(tmp_path):
    scan(tmp_path / "scans/a/cine.nii", 1)
    with pytest.raises(InputError, match="no column"):
        batch(tmp_path / "scans", group="absent")
    assert [path.name for path in tmp_path.iterdir()] == ["scans"]
