"""Why a subject failed, with no part of a path: those often hold a patient's name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from regcore.errors import RegcoreError
from regcore.specs.registry import registry

_HARMLESS = re.compile(r"\W*|\d{1,3}")  # short numbers name folders, but in a message they are frames and sizes
_OTHER_PATH = re.compile(r"(?<![\w\])/])(?:/|[A-Za-z]:\\)[^\s'\"]+[/\\][^\s'\",;:]*")


def reason_for(error: BaseException, paths: Iterable[tuple[str, Path]] = (), out: Path | None = None) -> str:
    """The error's message on one line, with `[role]` for each path, and for the name of anything in or beside it."""
    reason = str(error) if isinstance(error, RegcoreError) else f"{type(error).__name__}: {error}"
    roles = dict.fromkeys(_spellings([out, out.resolve()] if out else []), "result")
    for role, path in paths:
        roles |= dict.fromkeys(_spellings([path, path.resolve(), path.name]), role)
        for name in _spellings(_neighbours(path)):
            roles.setdefault(name, role)
    reason = re.sub("“[^”]*”", "[name]", reason)  # how readers quote what lies within an input
    own_words = {*roles.values(), *(entry.name for entry in registry().entries())}
    if found := [name for name in roles if name in reason and name not in own_words and not _HARMLESS.fullmatch(name)]:
        names = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
        reason = re.sub(rf"(?<![^\W_])({names})(?![^\W_])", lambda match: f"[{roles[match[1]]}]", reason)
    reason = re.sub(r"(\[\w+\])[/\\][^\s'\",;:]*", r"\1", _OTHER_PATH.sub("[path]", reason))
    return " ".join(reason.split())


def _neighbours(path: Path) -> Iterator[str | Path]:
    """What a reader may speak of: a folder's contents, a file's companions, and the folders that hold them."""
    for own in (path, path.resolve()):
        yield from own.parents
        yield from (own.parent.name, own.name)
        stem = own.name.partition(".")[0]
        if os.path.isdir(own):  # noqa: PTH112 (pathlib raises where it may not look)
            for _, folders, files in os.walk(own):
                yield from (*folders, *files, *(name.partition(".")[0] for name in files if "_" in name))
        elif stem:
            yield own.with_name(stem)
            yield from (stem, *_companions(own, stem))


def _companions(path: Path, stem: str) -> list[str]:
    try:
        return [other.name for other in path.parent.iterdir() if other.name.startswith(f"{stem}.")]
    except (OSError, ValueError):
        return []


def _spellings(names: Iterable[str | Path]) -> Iterator[str]:
    """As they stand, and as Python's own errors escape them."""
    for name in map(str, names):
        yield from (name, repr(name)[1:-1])
