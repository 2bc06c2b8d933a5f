"""Writing files and folders so that they are complete or absent, and the old ones survive a failure."""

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

import psutil

from regcore.errors import RegcoreError

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_SCRATCH = re.compile(r"\.partial-(?P<pid>\d{1,9})@(?P<host>[0-9a-f]{8})-(?P<name>.*)")
_READY = ".partial-ready"
"""Within a folder, whole new files that are being moved into place."""
_ABANDONED_SECONDS = 30 * 24 * 3600  # longer than any run, as another machine's process cannot be asked if it lives
_START_SLACK_SECONDS = 2  # a process's start, and some file systems' times, are known to a second or two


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
    Of two writers at once, only one succeeds.
    """
    folder = folder.resolve()
    with _claimed(folder) as scratch:
        yield scratch / "new"
        if not (scratch / "claim").exists():  # a process on another machine took this one for dead
            raise _in_use(folder)
        if scratch.parent == folder:
            gone = sorted(set(outdated) - set(files_in(scratch / "new")))
            (scratch / "outdated.json").write_text(json.dumps(gone), encoding="utf-8")
            scratch.rename(folder / _READY)
        else:
            try:
                (scratch / "new").rename(folder)  # it fails if the folder has been filled meanwhile
            except OSError as error:
                raise _in_use(folder) if folder.exists() else error from None
    finish(folder)


@contextmanager
def _claimed(folder: Path) -> Iterator[Path]:
    """A scratch folder, within `folder` or else beside it, that keeps other writers away while it is there."""
    _sweep(folder.parent, folder.name)
    _sweep(folder, "")
    parent, name = (folder, "") if folder.exists() else (folder.parent, folder.name)
    scratch, absent = _scratch(parent, name), [above for above in folder.parents if not above.exists()]
    try:
        scratch.mkdir(parents=True)
    except FileExistsError as error:  # by another thread
        raise _in_use(folder) from error
    try:
        if any(other != scratch and match["name"] == name for other, match in _scratches(parent)):
            raise _in_use(folder)
        finish(folder)
        for part in ("claim", "new"):
            (scratch / part).mkdir()
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):  # they are not empty, as the work is done
            for above in absent:
                above.rmdir()


def _in_use(folder: Path) -> RegcoreError:
    return RegcoreError(f"another process is writing {folder} too; let it end, or choose another --out")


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


def recover_within(parent: Path) -> None:
    """Clear up after processes that were killed while they wrote in `parent`, when none should be writing there."""
    for folder in {scratch.parent for scratch in [*parent.glob(".partial-*"), *parent.glob("*/.partial-*")]}:
        for scratch, match in _scratches(folder):
            _clear_if_stale(scratch, match, wanted=True)
        finish(folder)


def _sweep(parent: Path, wanted: str | None = None) -> None:
    for scratch, match in _scratches(parent):
        _clear_if_stale(scratch, match, match["name"] == wanted)


def _scratches(parent: Path) -> list[tuple[Path, re.Match[str]]]:
    return [(path, match) for path in parent.glob(".partial-*") if (match := _SCRATCH.fullmatch(path.name))]


def _clear_if_stale(scratch: Path, match: re.Match[str], wanted: bool) -> None:
    """`wanted` says that its target is about to be written, so that only a live process here stands in the way."""
    with suppress(OSError):  # it is another user's, or has just been finished
        made = scratch.lstat().st_mtime
        if match["host"] == _HOST:
            stale = not _runs_since(int(match["pid"]), made)
        else:
            stale = wanted or time.time() - made > _ABANDONED_SECONDS
        if stale and scratch.is_dir() and not scratch.is_symlink():
            shutil.rmtree(scratch / "claim", ignore_errors=True)  # first, so that its owner cannot go on with a part
            shutil.rmtree(scratch, ignore_errors=True)
        elif stale:
            scratch.unlink()


def _runs_since(pid: int, moment: float) -> bool:
    """A process that started later has only been given the same number."""
    try:
        process = psutil.Process(pid)
        return bool(process.status() != psutil.STATUS_ZOMBIE and process.create_time() < moment + _START_SLACK_SECONDS)
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)
