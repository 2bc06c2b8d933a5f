"""Finding subjects where each has a folder."""

import json

import pytest

from regcore import InputError
from regcore_cohort.folders import find_subjects, key_of
from regcore_cohort.manifest import Manifest


def scans(root, *files):
    for name in files:
        (root / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "scans" / name).touch()


def found(root, patterns=(), folder_ids=False, wanted=()):
    subjects = find_subjects(root / "scans", root / "study", dict(patterns), folder_ids, wanted)
    Manifest(members=[subject.member() for subject in subjects]).write(root / "study")
    return {subject.id: subject for subject in subjects}


def test_an_id_never_passes_to_another_folder(tmp_path):
    def folders():
        return {name: subject.folder.name for name, subject in found(tmp_path).items()}

    scans(tmp_path, "Roe/cine.nii", "=Doe, J/cine.nii", ".hidden/cine.nii")
    assert folders() == {"sub-0001": "=Doe, J", "sub-0002": "Roe"}
    scans(tmp_path, "007/cine.nii")
    (tmp_path / "scans/Roe").rename(tmp_path / "Roe")
    assert folders() == {"sub-0001": "=Doe, J", "sub-0003": "007"}
    assert "Doe" not in (tmp_path / "study/batch.json").read_text()
    key_of(tmp_path / "study").unlink()
    with pytest.raises(InputError, match=r"study-key\.csv is missing"):
        folders()
    assert list(found(tmp_path, folder_ids=True)) == ["007", "=Doe, J"]


def test_the_image_is_told_from_its_labels(tmp_path, caplog):
    scans(tmp_path, "a/sa.nii.gz", "a/seg_sa.nii.gz", "a/truth/es.nii.gz", "a/notes.txt", "b/f1.nii", "b/f2.nii")
    a, b = found(tmp_path, folder_ids=True).values()
    assert (a.inputs, a.cells, b.inputs) == ((a.folder / "sa.nii.gz",), {}, (b.folder,))
    assert "not used as labels" in caplog.text
    a, b = found(tmp_path, {"input": "*.nii*", "labels": "seg*"}, folder_ids=True).values()
    assert (a.inputs, a.options()["labels"]) == ((a.folder / "sa.nii.gz",), a.folder / "seg_sa.nii.gz")
    assert b.failure == "0 files in its folder match --labels"


def test_columns_come_from_the_key_and_from_what_is_asked_of_each_folder(tmp_path):
    scans(tmp_path, "a/cine.nii", "b/cine.nii", "c/cine.nii")
    (tmp_path / "scans/a/case.json").write_text(json.dumps({"reference_frame": 3, "Diagnosis": "DCM", "name": "Doe"}))
    (tmp_path / "scans/c/case.json").write_text("[")
    key_of(tmp_path / "study").write_text("ID;Folder;age;reference\nmine;b;61;2\n")
    subjects = found(tmp_path, wanted=["diagnosis"])
    assert [(own.id, own.others, own.cells.get("reference")) for own in subjects.values()] == [
        ("mine", {"age": "61"}, "2"),
        ("sub-0001", {"age": "", "diagnosis": "DCM"}, "3"),
        ("sub-0002", {"age": ""}, None),
    ]
    assert "case.json is not" in subjects["sub-0002"].failure
