"""Writing files and folders so that they are complete or absent, and the old one survives a failure."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def _beside(path: Path, role: str) -> Path:
    return path.with_name(f".{role}-{os.getpid()}-{path.name}")


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """A path to write to, with the same ending, that becomes `path` if nothing goes wrong."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _beside(path, "partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def staged_folder(folder: Path) -> Iterator[Path]:
    """An empty folder to fill, which replaces `folder` if nothing goes wrong."""
    folder = folder.resolve()
    partial, previous = _beside(folder, "partial"), _beside(folder, "previous")
    partial.mkdir(parents=True)
    try:
        yield partial
        if folder.exists():
            folder.rename(previous)
        partial.rename(folder)
    finally:
        _settle(folder, partial, previous)


def recover(folder: Path) -> None:
    """Clear up after a process that was killed while it wrote `folder`."""
    import psutil

    folder = folder.resolve()
    for leftover in folder.parent.glob(f".p*-[0-9]*-{glob.escape(folder.name)}"):
        role, writer, name = leftover.name.split("-", 2)
        ours = role in (".partial", ".previous") and name == folder.name and writer.isdigit()
        if ours and (int(writer) == os.getpid() or not psutil.pid_exists(int(writer))):
            _settle(folder, *(leftover.with_name(f".{role}-{writer}-{name}") for role in ("partial", "previous")))


def _settle(folder: Path, partial: Path, previous: Path) -> None:
    if previous.exists() and not folder.exists():
        previous.rename(folder)
    shutil.rmtree(partial, ignore_errors=True)
    shutil.rmtree(previous, ignore_errors=True)
