"""Writing files and folders so that they are complete or absent, and the old one survives a failure."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regcore.errors import RegcoreError

_SCRATCH = re.compile(r"\.partial-(\d+)-(.+)")


def _scratch(path: Path) -> Path:
    return path.with_name(f".partial-{os.getpid()}-{path.name}")


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """A path to write to, with the same ending, that becomes `path` if nothing goes wrong."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _scratch(path)
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def staged_folder(folder: Path) -> Iterator[Path]:
    """An empty folder to fill, which replaces `folder` if nothing goes wrong."""
    folder = folder.resolve()
    scratch = _scratch(folder)
    try:
        (scratch / "new").mkdir(parents=True)
        (scratch / "claim").touch()
        yield scratch / "new"
        if not (scratch / "claim").exists():  # a process on another machine took this one for dead
            raise RegcoreError(f"another process is writing {folder} too")
        worked_in = any(Path(path).samefile(".") for path, _, _ in os.walk(folder))
        if folder.exists():
            folder.rename(scratch / "previous")
        (scratch / "new").rename(folder)
        if worked_in:
            _refill(scratch, folder)
    finally:
        _settle(scratch, folder)


def _refill(scratch: Path, folder: Path) -> None:
    """Put the old directories back, holding the new files, so that a shell that stands in one is not stranded."""
    previous = scratch / "previous"
    for path in sorted(previous.rglob("*"), reverse=True):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
        elif not (folder / path.relative_to(previous)).is_dir():
            path.rmdir()
    shutil.copytree(folder, previous, symlinks=True, dirs_exist_ok=True)
    folder.rename(scratch / "new")
    previous.rename(folder)


def recover(folder: Path) -> None:
    """Clear up after a process that was killed while it wrote `folder`."""
    recover_within(folder.resolve().parent, folder.resolve().name)


def recover_within(parent: Path, name: str | None = None) -> None:
    for scratch in parent.glob(".partial-*"):
        match = _SCRATCH.fullmatch(scratch.name)
        if match and name in (None, match[2]) and not _is_other_process(int(match[1])):
            _settle(scratch, parent / match[2])


def _is_other_process(pid: int) -> bool:
    import psutil

    try:
        return pid != os.getpid() and bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _settle(scratch: Path, folder: Path) -> None:
    if not scratch.is_dir():
        return
    (scratch / "claim").unlink(missing_ok=True)
    if (scratch / "previous").exists() and not folder.exists():
        (scratch / "previous").rename(folder)
    shutil.rmtree(scratch, ignore_errors=True)
