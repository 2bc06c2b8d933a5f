"""What a result tells of its run. Paths often hold a patient's name, so it holds none."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from regcore.data.study import Study
from regcore.options import Publishes
from regcore.specs.parsing import unparse

FILES = "input/files"
MAX_COPY_BYTES = 50_000_000
_WORD = re.compile(r"[^\W_]*|[a-z-]+|\W+")


def published(value: Any, hint: Any = None, *, into: Path | None = None, most_bytes: float = MAX_COPY_BYTES) -> Any:
    """A spec or a component as the TOML value that a result stores.

    A file that an option names, or the weights in a folder, go by a hash of their contents, and are copied `into` the
    result's folder if one is given and they are no larger than `most_bytes`.
    """

    def public(item: Any) -> Any:
        if isinstance(item, Path):
            return _copy(item, into, most_bytes)
        return item.published() if isinstance(item, Publishes) else item

    return unparse(value, hint, public)


def _copy(path: Path, into: Path | None, most_bytes: float) -> str:
    files = sorted(path.glob("*.safetensors")) if path.is_dir() else [path]
    if not files or sum(file.stat().st_size for file in files) > most_bytes:
        return f"{FILES}/not-stored"
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
    endings = [ending for ending in path.suffixes[-2 if path.suffix == ".gz" else -1 :] if ending[1:].isalpha()]
    name = f"{FILES}/{digest}{''.join(endings) if path.is_file() else ''}"
    for file in files if into else ():
        target = Path(into or "", name, file.name if path.is_dir() else "")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    return name


def without_paths(notes: Iterable[str], sources: Iterable[Any]) -> list[str]:
    """The notes, each once, without the paths and file names among `sources` that a plugin may have put in them."""
    paths = list(_paths_in(tuple(sources)))
    spellings = {str(form) for path in paths for form in (path, path.resolve(), path.name)}
    # A bare word, such as a folder named for its kind of scan, cannot be told from the note's own words.
    telling = sorted((text for text in spellings if not _WORD.fullmatch(text)), key=len, reverse=True)
    notes = list(notes)
    for text in telling:
        notes = [note.replace(text, "[input]") for note in notes]
    return list(dict.fromkeys(notes))


def study_without_paths(study: Study, sources: Iterable[Any]) -> Study:
    series = {name: attrs.evolve(one, notes=tuple(without_paths(one.notes, sources))) for name, one in study.items()}
    return attrs.evolve(study, series=series, notes=tuple(without_paths(study.notes, sources)))


def _paths_in(source: Any) -> Iterator[Path]:
    if isinstance(source, str | os.PathLike):
        yield Path(source).expanduser()
    elif isinstance(source, list | tuple | Mapping):
        for item in source.values() if isinstance(source, Mapping) else source:
            yield from _paths_in(item)
