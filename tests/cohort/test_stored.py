"""A real cohort, as a released version stored it."""

import json
import os
import re
import shutil
from datetime import datetime

import pytest

import regcore
from tests.cohort.people import batch, files_with, scan


def test_a_released_cohort_is_collected_and_run_on_with_its_exclusion(released):
    scans, out = released / "cohort/scans", released / "cohort/study"
    first, excluded = regcore.Result(out / "sub-0001").measures, (out / "sub-0002/summary.json").read_bytes()
    collected = regcore.collect(out, formats=[])
    assert collected["sub-0001"].measures.items() <= first.items()
    assert not list(out.glob("kept-*"))
    assert "ong-axis" not in (out / "methods.txt").read_text("utf-8")
    run_on = regcore.run_batch("cine", scans, out=out, workers=1, threads=1)
    for statuses in (collected, run_on):
        states = {name: (own.status, own.reason) for name, own in statuses.items()}
        assert states == {"sub-0001": ("ok", ""), "sub-0002": ("excluded", "breathing artefact")}
    volume = "end_diastolic_volume_ml"
    assert run_on["sub-0001"].measures[volume] == pytest.approx(first[volume], rel=0.05)  # it is the same person
    assert (out / "sub-0002/summary.json").read_bytes() == excluded


def test_its_subjects_are_known_by_their_images_from_the_first_command_on(released):
    scans = released / "cohort/scans"
    (scans / "061").rename(scans / "061_redo")
    (scans / "001/cine.nii.gz").rename(released / "aside.nii.gz")
    scan(scans / "001/cine.nii.gz", 1)
    with pytest.raises(regcore.InputError, match="other images than they had: sub-0001"):
        batch(scans)
    shutil.rmtree(scans / "001")
    assert {name: row["reason"] for name, row in batch(scans).items()} == {"sub-0002": "breathing artefact"}


def test_the_number_of_a_subject_who_had_already_gone_is_not_given_again(released):
    scans, out, key = (released / "cohort" / name for name in ("scans", "study", "study-key.csv"))
    stored = json.loads((out / "batch.json").read_text())
    (out / "batch.json").write_text(json.dumps(stored | {"members": stored["members"][:1]}))
    key.write_text("id,folder\nsub-0001,001\n")
    for folder in (scans / "061", scans / "001", out / "sub-0002"):
        shutil.rmtree(folder)
    scan(scans / "new/cine.nii", 7)
    assert {name: row["person"] for name, row in batch(scans).items()} == {"sub-0003": "7"}


def test_what_the_user_edited_in_it_is_kept_and_what_identifies_is_dropped(released):
    out = released / "cohort/study"
    stored = json.loads((out / "batch.json").read_text())
    (out / "batch.json").write_text(json.dumps(stored | {"added": {"PatientName": {"sub-0001": "Zyxwick"}}}))
    for name in ("methods.txt", "figures/distributions.svg"):
        (out / name).write_text("my own words")
    regcore.exclude(out, "sub-0002", reason=None)
    assert sorted(files_with(out, "my own words")) == ["kept-distributions.svg", "kept-methods.txt"]
    assert files_with(out, "Zyxwick") == []


def test_where_its_files_have_their_own_dates_only_the_edited_figure_is_kept(released):
    out = released / "cohort/study"
    for path in (out / "figures").iterdir():
        drawn = datetime.fromisoformat(re.search("<dc:date>(.*?)<", path.read_text("utf-8"))[1]).timestamp()
        os.utime(path, (drawn, drawn))
    for path in out.glob("*.*"):
        os.utime(path, (drawn + 60, drawn + 60))
    (out / "figures/distributions.svg").write_text("my own words")
    regcore.collect(out)
    assert [path.name for path in out.rglob("kept-*")] == ["kept-distributions.svg"]
