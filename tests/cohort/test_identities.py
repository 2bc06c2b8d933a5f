"""One person's exclusion, columns and corrections never pass to another."""

import random
import shutil
import threading
from itertools import count

import numpy as np
import pytest

import regcore
from regcore import InputError
from regcore_cohort import collect, exclude, fingerprints
from regcore_cohort.manifest import only_writer
from tests.cohort.people import SPEC, batch, correct, files_with, results, scan, table, voxels_of


@pytest.fixture
def scans(tmp_path):
    """Three people in folders 001 to 003. The first is corrected, the second excluded, and each has a diagnosis."""
    for person in (1, 2, 3):
        scan(tmp_path / f"scans/00{person}/cine.nii.gz", person)
    batch(tmp_path / "scans")
    (tmp_path / "dx.csv").write_text("id,dx\nsub-0001,a\nsub-0002,b\nsub-0003,c\n")
    collect(tmp_path / "study", columns=tmp_path / "dx.csv")
    correct(tmp_path / "study/sub-0001", 1)
    exclude(tmp_path / "study", "sub-0002", reason="withdrew consent")
    return tmp_path / "scans"


def facts(rows):
    return {name: (row["person"], row["corrected_for"], row["reason"], row["dx"]) for name, row in rows.items()}


AS_BEFORE = {
    "sub-0001": ("1", "1", "", "a"),
    "sub-0002": ("", "", "withdrew consent", "b"),
    "sub-0003": ("3", "0", "", "c"),
}


def swap(one, other):
    one.rename(one.with_name("aside"))
    other.rename(one)
    one.with_name("aside").rename(other)


def reexported(folder, person):
    """In another folder, under another name and header, uncompressed, flipped and with a frame fewer."""
    shutil.rmtree(folder)
    scan(folder.with_name("again") / "other.nii", person, "anonymised", voxels_of(person)[::-1, :, ::-1, :2])


@pytest.mark.parametrize(
    "change",
    [
        lambda scans: (scans / "002").rename(scans / "002_redo"),
        lambda scans: swap(scans / "001", scans / "002"),
        lambda scans: reexported(scans / "002", 2),
        lambda scans: (key := scans.with_name("study-key.csv")).write_text(key.read_text().replace(",00", ",")),
        lambda scans: scans.with_name("study-key.csv").write_text("id,folder\n"),
        lambda scans: scans.with_name("study-key.csv").write_text("ID;Folder\nSUB-0001;3\nsub-0002;1\nsub-0003;1\n"),
    ],
)
def test_images_keep_their_id_whatever_becomes_of_folders_and_key(scans, change):
    change(scans)
    assert facts(batch(scans)) == AS_BEFORE
    assert {[*row.values()][1] for row in table(scans.with_name("study-key.csv"))} == {
        path.name for path in scans.iterdir()
    }


def test_a_removed_subjects_id_is_never_given_again_and_their_images_are_remarked(scans, caplog):
    out, key = scans.with_name("study"), scans.with_name("study-key.csv")
    exclude(out, "sub-0003", reason="moved")
    (scans / "003").rename(scans.with_name("away"))
    key.write_text("".join(key.read_text().splitlines(True)[:-1]))
    batch(scans)
    remark = "their folders still hold their images: sub-0003"
    assert remark in caplog.text
    assert remark in (out / "cohort.html").read_text("utf-8")
    assert "A further 1 had been removed from the cohort (moved: 1)" in (out / "methods.txt").read_text("utf-8")
    shutil.rmtree(out / "sub-0003")
    scan(scans / "003/cine.nii.gz", 4)
    assert facts(batch(scans))["sub-0004"] == ("4", "0", "", "")
    scan(scans / "back/cine.nii", 3, "sent again")
    assert facts(batch(scans))["sub-0003"] == ("", "", "moved", "c")


def test_other_images_under_an_id_stop_the_batch_before_anything_changes(scans):
    before = {path: path.read_bytes() for path in scans.parent.glob("study*/**/*.*") if path.is_file()}
    scan(scans / "003/cine.nii.gz", 4)
    with pytest.raises(InputError, match=r"other images than they had: sub-0003\."):
        batch(scans)
    assert all(path.read_bytes() == content for path, content in before.items())
    assert facts(batch(scans, new_images=["sub-0003"]))["sub-0003"] == ("4", "0", "", "c")
    assert batch(scans)["sub-0003"]["status"] == "ok"


def test_an_unreadable_file_costs_its_row_and_lets_nobody_else_in(scans):
    (scans / "003/cine.nii.gz").write_bytes(b"damaged")
    assert batch(scans)["sub-0003"]["status"] == "failed"
    scan(scans / "003/cine.nii.gz", 4)
    with pytest.raises(InputError, match="other images"):
        batch(scans)
    scan(scans / "003/cine.nii.gz", 3)
    assert facts(batch(scans)) == AS_BEFORE


def test_a_file_that_never_ran_may_be_mended(scans):
    (scans / "004").mkdir()
    (scans / "004/cine.nii.gz").write_bytes(b"damaged")
    assert batch(scans)["sub-0004"]["status"] == "failed"
    scan(scans / "004/cine.nii.gz", 4)
    assert batch(scans)["sub-0004"]["person"] == "4"


def test_a_copy_of_an_excluded_subject_is_excluded_and_any_other_remarked(scans, caplog):
    scan(scans / "002 - Copy/cine.nii", 2, "anonymised")
    shutil.copytree(scans / "003", scans / "003 - Copy")
    rows = batch(scans)
    assert rows["sub-0004"]["reason"] == "the same images as sub-0002: withdrew consent"
    assert rows["sub-0005"]["person"] == "3"
    assert "the same images, and each that is not excluded counts: (sub-0003, sub-0005)" in caplog.text


def test_a_frame_that_all_share_makes_nobody_the_same_person(tmp_path):
    def with_atlas(person):
        scan(tmp_path / "scans/a/pair.nii", person, voxels=np.stack([voxels_of(9), voxels_of(person)], -1)[..., 0, :])

    with_atlas(1)
    batch(tmp_path / "scans")
    with_atlas(2)
    with pytest.raises(InputError, match="other images"):
        batch(tmp_path / "scans")


def test_a_renamed_folder_keeps_the_input_that_its_row_names(scans):
    scan(scans / "002/survey.nii", 8)
    scans.with_name("study-key.csv").write_text("id,folder,input\nsub-0001,001,\nsub-0002,002,cine*\nsub-0003,003,\n")
    (scans / "002").rename(scans / "renamed")
    assert facts(batch(scans)) == AS_BEFORE


def test_a_tables_ids_may_change_but_not_change_places(scans):
    def listing(*ids):
        lines = [f"{name},scans/00{person}/cine.nii.gz" for person, name in enumerate(ids, 1)]
        scans.with_name("cohort.csv").write_text("\n".join(["id,input", *lines]))
        return scans.with_name("cohort.csv")

    assert facts(batch(listing("007", "008", "009"))) == dict(
        zip(("007", "008", "009"), AS_BEFORE.values(), strict=True)
    )
    assert list(facts(batch(listing("7", "8", "9"))).values()) == list(AS_BEFORE.values())
    assert {path.name for path in scans.with_name("study").glob("*/") if path.name != "figures"} == set("789")
    with pytest.raises(InputError, match=r"8 \(now those of 7\), 7 \(now those of 8\)"):
        batch(listing("8", "7", "9"))
    scan(scans / "004/cine.nii.gz", 4)
    with pytest.raises(InputError, match="008 is an earlier id of the subject 8"):
        batch(listing("7", "8", "9", "008"))
    assert facts(batch(listing("sub-0001", "sub-0002", "sub-0003"))) == AS_BEFORE


def test_a_folder_of_results_knows_its_subjects_too(tmp_path):
    out = tmp_path / "study"
    for name, person in (("a", 1), ("b", 2)):
        scan(tmp_path / f"{name}.nii", person)
        regcore.run(SPEC, tmp_path / f"{name}.nii", out=out / name)
    exclude(out, "b", reason="withdrew consent")
    (out / "b").rename(out / "c")
    assert collect(out)["c"].reason == "withdrew consent"
    swap(out / "a", out / "c")
    with pytest.raises(InputError, match="other images"):
        collect(out)


def test_unchanged_subjects_and_a_first_batch_read_no_images_beyond_their_runs(tmp_path, monkeypatch):
    read = []
    monkeypatch.setattr(fingerprints, "read_study", lambda *given: read.append(given) or regcore.read_study(*given))
    for person in (1, 2):
        scan(tmp_path / f"scans/{person}/cine.nii", person)
    batch(tmp_path / "scans")
    exclude(tmp_path / "study", "sub-0001", reason="moved")
    swap(tmp_path / "scans/1", tmp_path / "scans/2")
    batch(tmp_path / "scans")
    assert read == []
    scan(tmp_path / "scans/1/cine.nii", 2, "anonymised")
    batch(tmp_path / "scans")
    assert len(read) == 1


def test_a_second_command_waits_for_the_first_but_its_exclusion_does_not(scans, caplog):
    out = scans.with_name("study")
    second = threading.Thread(target=exclude, args=(out, "sub-0003"), kwargs={"reason": "moved"})
    with only_writer(out):
        second.start()
        while "waiting for another command" not in caplog.text and second.is_alive():
            second.join(0.05)
        assert "sub-0003" in (out / "excluded.csv").read_text()
        assert results(out)["sub-0003"]["status"] == "ok"
    second.join()
    assert results(out)["sub-0003"]["status"] == "excluded"


class Clinic:
    """Does to a cohort what people do, and knows what is true of each person."""

    def __init__(self, root, mode, rng):
        self.scans, self.out, self.mode, self.rng = root / "scans", root / "study", mode, rng
        self.folders, self.away, self.people, self.names = {}, [], count(1), count(1)
        self.ids, self.excluded, self.corrected, self.diagnosed = {}, set(), set(), set()

    def place(self, person, name=None):
        unused = [own for own in ("001", "002", "003", "004") if own not in self.folders]
        name = name or self.rng.choice([*unused, f"Doe {next(self.names)}"])
        shutil.rmtree(self.scans / name, ignore_errors=True)
        scan(self.scans / name / self.rng.choice(["cine.nii", "sa.nii.gz"]), person, self.rng.choice(["", "", "again"]))
        self.folders[name] = person

    def take(self):
        name = self.rng.choice(sorted(self.folders))
        shutil.rmtree(self.scans / name)
        return name, self.folders.pop(name)

    def disturb(self):
        action = self.rng.choice(["add", "remove", "return", "rename", "swap", "replace", "key"])
        key = self.out.with_name("study-key.csv")
        if action == "add" or len(self.folders) < 2:
            self.place(next(self.people))
        elif action == "remove":
            self.away.append(self.take()[1])
        elif action == "return" and self.away:
            self.place(self.away.pop())
        elif action == "rename":
            self.place(self.take()[1])
        elif action == "swap":
            (one, first), (other, second) = self.take(), self.take()
            self.place(first, other)
            self.place(second, one)
        elif action == "replace":
            name, person = self.take()
            self.away.append(person)
            self.place(next(self.people), name)
        elif key.exists():  # a spreadsheet saves it, without its last row
            header, *lines = key.read_text().replace(",00", ",").splitlines(True)
            key.write_text("".join([header, *lines[:-1]]))

    def run(self):
        if self.mode != "table":
            return batch(self.scans, folder_ids=self.mode == "folder ids")
        lines = [f"{name},{next((self.scans / name).iterdir())}" for name in self.folders]
        self.out.with_name("cohort.csv").write_text("\n".join(["id,input", *lines]))
        return batch(self.out.with_name("cohort.csv"))

    def run_until_it_goes(self):
        """It may stop only where an id has another person's images, and the user then takes unused names."""
        try:
            return self.run()
        except InputError as error:
            assert "other images" in str(error) or "earlier id" in str(error)
            if self.mode == "key":
                self.out.with_name("study-key.csv").write_text("id,folder\n")
                return self.run()
            misused = [name for name, person in self.folders.items() if self.ids.get(name, person) != person]
            assert misused
            for name in misused:
                shutil.rmtree(self.scans / name)
                self.place(self.folders.pop(name), f"Doe {next(self.names)}")
            return self.run()

    def check(self, rows):
        folders = {name: name for name in rows}
        if self.mode == "key":
            folders = {row["id"]: row["folder"] for row in table(self.out.with_name("study-key.csv"))}
        assert sorted(folders[name] for name in rows) == sorted(self.folders)
        for name, row in rows.items():
            person = self.folders[folders[name]]
            assert self.ids.setdefault(name, person) == person
            assert self.mode != "key" or list(self.ids.values()).count(person) == 1
            assert row["reason"] == f"excluded {person}" * (person in self.excluded)
            assert row.get("dx", "") == str(person) * (person in self.diagnosed)
            if person not in self.excluded:
                assert (int(row["person"]), int(row["corrected_for"])) == (person, person * (person in self.corrected))

    def annotate(self, rows):
        name = self.rng.choice(sorted(rows))
        person, action = self.ids[name], self.rng.choice(["exclude", "correct", "diagnose"])
        if action == "exclude":
            exclude(self.out, name, reason=None if person in self.excluded else f"excluded {person}")
            self.excluded ^= {person}
        elif action == "correct":
            correct(self.out / name, person)
            self.corrected.add(person)
        else:
            self.out.with_name("dx.csv").write_text(f"id,dx\n{name},{person}\n")
            collect(self.out, columns=self.out.with_name("dx.csv"))
            self.diagnosed.add(person)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("mode", ["key", "folder ids", "table"])
def test_nobodys_data_is_ever_under_anothers_id(tmp_path, mode, seed):
    clinic = Clinic(tmp_path, mode, random.Random(seed))
    for _ in range(10):
        for _ in range(clinic.rng.randint(1, 3)):
            clinic.disturb()
        clinic.check(rows := clinic.run_until_it_goes())
        clinic.annotate(rows)
    assert mode != "key" or files_with(clinic.out, "Doe") == []
