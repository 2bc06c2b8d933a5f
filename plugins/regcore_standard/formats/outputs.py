"""What `apply` and `export` share: opening a result, and guarding what is already on disk."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from regcore import InputError, Result, running

ResultSource = Result | str | Path


def open_result(source: ResultSource, series: str | None = None) -> Result:
    result = source if isinstance(source, Result) else Result(Path(source).expanduser())
    return result if series is None else result.of(series)


@contextmanager
def steps(count: int, description: str, progress: bool) -> Iterator[Iterator[int]]:
    """`range(count)`, with a progress bar if one is wanted."""
    with running(device="cpu", progress=progress) as context:
        yield context.steps(count, description)


def check_outputs(paths: Iterable[Path], result: Result, overwrite: bool, source: object = None) -> None:
    """Refuse, before any work, to replace an input, a part of the result, or without `overwrite` anything."""
    own = {(result.folder / name).resolve() for name in result.summary["files"]}
    for path in paths:
        parent = next(parent for parent in path.resolve().parents or [path] if parent.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise InputError(f"{path} cannot be written: {parent} is not a folder that you may write to")
        if not path.exists():
            continue
        if path.is_dir():
            raise InputError(f"{path} is a folder; give a file's name")
        if path.resolve() in own:
            raise InputError(f"{path} is part of the result, so it will not be replaced; choose another name")
        if isinstance(source, Path) and source.exists() and any(map(path.samefile, _files_of(source))):
            raise InputError(f"{path} is the input, so it will not be replaced; choose another name")
        if not overwrite:
            raise InputError(f"{path} already exists; pass --overwrite to replace it")


def _files_of(source: Path) -> list[Path]:
    return [path for path in source.iterdir() if path.exists()] if source.is_dir() else [source]


def frame_files(folder: Path, stem: str, ending: str, result: Result) -> list[Path]:
    """A path for each frame, named so that they sort. Files left from a longer series would pass for frames."""
    digits = max(3, len(str(result.frame_count - 1)))
    paths = [folder / f"{stem}-{frame:0{digits}}{ending}" for frame in range(result.frame_count)]
    if others := sorted(set(folder.glob(f"{stem}-[0-9][0-9][0-9]*")) - set(paths)):
        raise InputError(f"{others[0]} is from another export and would pass for a frame; choose an empty folder")
    return paths
