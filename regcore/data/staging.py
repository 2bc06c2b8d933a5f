"""Writing files and folders so that they are complete or absent, and the old ones survive a failure."""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regcore.errors import RegcoreError

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_SCRATCH = re.compile(r"\.partial-(?P<pid>\d{1,9})(?:@(?P<host>[0-9a-f]{8}))?-(?P<name>.*)")
_READY = ".partial-ready"
"""Within a folder, whole new files that are being moved into place."""
_ABANDONED_SECONDS = 24 * 3600  # another machine's process cannot be asked whether it lives


def _scratch(parent: Path, name: str) -> Path:
    return parent / f".partial-{os.getpid()}@{_HOST}-{name}"


def files_in(folder: Path) -> list[str]:
    """The files and links under a folder, by relative path, without those that are being written."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(name.as_posix() for name in names if not any(part.startswith(".partial-") for part in name.parts))


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """A path to write to, with the same ending, that becomes `path` if nothing goes wrong. Its mode stays."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _sweep(path.parent)
    partial = _scratch(path.parent, path.name)
    try:
        yield partial
        _move(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def staged_folder(folder: Path, outdated: Collection[str] = ()) -> Iterator[Path]:
    """An empty folder to fill, whose files all go into `folder` if nothing goes wrong, and `outdated` ones out.

    A folder that exists is never itself replaced, so it keeps its mode and its other files, and may be a mount point
    or a shell's working folder. A process that is killed while it moves the files leaves the rest to `finish`.
    """
    folder = folder.resolve()
    scratch = _scratch(folder, "") if folder.exists() else _scratch(folder.parent, folder.name)
    try:
        (scratch / "new").mkdir(parents=True)
        (scratch / "claim").touch()
        yield scratch / "new"
        finish(folder)
        if not (scratch / "claim").exists():  # a process on another machine took this one for dead
            raise RegcoreError(f"another process is writing {folder} too")
        if folder.exists():
            gone = sorted(set(outdated) - set(files_in(scratch / "new")))
            (scratch / "outdated.json").write_text(json.dumps(gone), encoding="utf-8")
            scratch.rename(folder / _READY)
        else:
            (scratch / "new").rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        finish(folder)


def finish(folder: Path) -> None:
    """Move any whole new files of `staged_folder` into place. Several processes may do so at once."""
    if not (ready := folder / _READY).is_dir():
        return
    with suppress(FileNotFoundError):
        for name in set(json.loads((ready / "outdated.json").read_bytes())) & set(files_in(folder)):
            (folder / name).unlink(missing_ok=True)
    for name in files_in(ready / "new"):
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            _move(ready / "new" / name, folder / name)
        except FileNotFoundError:
            continue
        except PermissionError as error:
            raise RegcoreError(
                f"{folder / name} cannot be replaced; close any program that has it open, and give the command again"
            ) from error
    shutil.rmtree(ready, ignore_errors=True)


def _move(new: Path, target: Path) -> None:
    with suppress(OSError):  # there is no old file, or the file system has no modes
        shutil.copymode(target, new)
    new.replace(target)


def recover(folder: Path) -> None:
    """Clear up after processes that were killed while they wrote `folder`, or anything beside it."""
    folder = folder.resolve()
    _sweep(folder.parent, folder.name)
    _sweep(folder, "")
    finish(folder)


def recover_within(parent: Path) -> None:
    """Likewise for every folder in `parent`, when nothing should be writing them."""
    for scratch in [*parent.glob(".partial-*"), *parent.glob("*/.partial-*")]:
        match = _SCRATCH.fullmatch(scratch.name)
        if match and _is_stale(scratch, match, wanted=True):
            _clear(scratch, match["name"])
        finish(scratch.parent)


def _sweep(parent: Path, wanted: str | None = None) -> None:
    for scratch in parent.glob(".partial-*"):
        if match := _SCRATCH.fullmatch(scratch.name):
            with suppress(OSError):  # it is another user's, or has just been finished
                if _is_stale(scratch, match, match["name"] == wanted):
                    _clear(scratch, match["name"])


def _is_stale(scratch: Path, match: re.Match[str], wanted: bool) -> bool:
    """`wanted` says that its target is about to be written, so that only a live process here stands in the way."""
    import psutil

    if match["host"] != _HOST and not wanted:
        return time.time() - scratch.lstat().st_mtime > _ABANDONED_SECONDS
    if int(match["pid"]) == os.getpid() or match["host"] not in (None, _HOST):
        return wanted
    try:
        return bool(psutil.Process(int(match["pid"])).status() == psutil.STATUS_ZOMBIE)
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def _clear(scratch: Path, name: str) -> None:
    if scratch.is_symlink() or not scratch.is_dir():
        scratch.unlink(missing_ok=True)
        return
    (scratch / "claim").unlink(missing_ok=True)
    if (scratch / "previous").exists() and not (scratch.parent / name).exists():  # as release 0.1 set a result aside
        (scratch / "previous").rename(scratch.parent / name)
    shutil.rmtree(scratch, ignore_errors=True)
