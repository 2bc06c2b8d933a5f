import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from regcore import RegcoreError
from regcore.data import staging
from regcore.data.staging import files_in, finish, staged_file, staged_folder


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a/sub").mkdir(parents=True)
    for name in ("one", "sub/two", "gone", "mine"):
        (tmp_path / "a" / name).write_text("old")
    return tmp_path / "a"


NEW = {"mine": "old", "one": "new", "sub/two": "new"}


def renew(folder):
    with staged_folder(folder, ["one", "gone", "../outside"]) as new:
        (new / "sub").mkdir()
        for name in ("one", "sub/two"):
            (new / name).write_text("new")


def texts(folder):
    return {name: (folder / name).read_text() for name in files_in(folder)}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_modes_survive(folder):
    modes = {"": 0o700, "sub": 0o750, "one": 0o600, "mine": 0o640}
    for name, mode in modes.items():
        (folder / name).chmod(mode)
    renew(folder)
    with staged_file(folder / "mine") as staged:
        staged.write_text("new")
    assert {name: stat.S_IMODE((folder / name).stat().st_mode) for name in modes} == modes


def test_nothing_beside_a_folder_is_touched_so_it_may_be_a_mount_point(folder):
    (folder.parent / "outside").touch()
    before = folder.stat().st_ino, folder.parent.stat().st_mtime_ns
    renew(folder)
    assert (folder.stat().st_ino, folder.parent.stat().st_mtime_ns) == before
    assert texts(folder) == NEW and not list(folder.glob(".*"))


def test_a_file_that_is_open_elsewhere_is_named_and_the_rest_follows_later(folder, monkeypatch):
    def replace(path, target, real=Path.replace):
        if target.name == "two":
            raise PermissionError
        return real(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        with pytest.raises(RegcoreError, match="two cannot be replaced; close any program"):
            renew(folder)
    finish(folder)
    assert texts(folder) == NEW and not list(folder.glob(".*"))


def test_what_a_killed_process_left_is_cleared_and_a_live_ones_is_not(folder):
    script = """
import os, pathlib, sys
from regcore.data.staging import staged_file, staged_folder
a = pathlib.Path(sys.argv[1])
with staged_folder(a), staged_folder(a.with_name("b")), staged_file(a.with_name("c.csv")) as file:
    file.touch()
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, folder], check=True)
    assert len(list(folder.parent.rglob(".partial-*"))) == 3
    live = [folder.parent / f".partial-{os.getppid()}@{staging._HOST}-d", folder.parent / ".partial-7@0000abcd-e"]
    abandoned = folder.parent / ".partial-7@0000abcd-f"
    reused_number = folder.parent / f".partial-{os.getppid()}@{staging._HOST}-g"
    for path in (*live, abandoned, reused_number):
        path.touch()
    for path in (abandoned, reused_number):
        os.utime(path, (0, 0))
    with staged_folder(folder):
        pass
    assert set(folder.parent.rglob(".partial-*")) == set(live)
    assert set(texts(folder).values()) == {"old"}


@pytest.mark.parametrize("name", ["a", "new"])
def test_a_folder_that_another_process_is_writing_is_refused_until_that_ends(folder, name):
    script = """
import pathlib, sys
from regcore.data.staging import staged_folder
with staged_folder(pathlib.Path(sys.argv[1])) as new:
    (new / "first").touch()
    input("claimed\\n")
"""
    target = folder.with_name(name)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, target], **pipes) as first:
        assert first.stdout.readline() == "claimed\n"
        with pytest.raises(RegcoreError, match="another process"):
            renew(target)
        first.communicate("\n")
    renew(target)
    assert (target / "first").exists()


@pytest.mark.parametrize("name", ["a", "new"])
def test_a_writer_on_another_machine_is_taken_for_dead_and_then_fails(folder, name, monkeypatch):
    target = folder.with_name(name)
    with pytest.raises(RegcoreError, match="another process"), staged_folder(target) as new:
        monkeypatch.setattr(staging, "_HOST", "0000abcd")
        renew(target)
        with staged_file(new / "one") as late:
            late.write_text("late")
    assert texts(target)["one"] == "new"


def test_a_new_folder_that_was_filled_meanwhile_is_left_alone(folder):
    with pytest.raises(RegcoreError, match="another process"), staged_folder(folder.with_name("new")) as new:
        (new / "one").write_text("late")
        folder.rename(folder.with_name("new"))
    assert texts(folder.with_name("new"))["one"] == "old"
