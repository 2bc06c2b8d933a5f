"""Why a subject failed, with no part of a path: those often hold a patient's name."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from regcore import RegcoreError, registry, without_paths

_HARMLESS = re.compile(r"\W*|\d{1,3}")  # short numbers name folders, but in a message they are frames and sizes


def reason_for(error: BaseException, paths: Iterable[tuple[str, Path]] = (), out: Path | None = None) -> str:
    """The error's message on one line, with `[role]` for each path, and for the name of anything in or beside it."""
    reason = str(error) if isinstance(error, RegcoreError) else f"{type(error).__name__}: {error}"
    reason = re.sub("“[^”]*”", "[name]", reason)  # how readers quote what lies within an input
    roles = {path: role for role, path in paths}
    names = dict.fromkeys((str(out), str(out.resolve())), "result") if out else {}
    for path, role in roles.items():
        names = dict.fromkeys(map(str, _neighbours(path)), role) | names | {path.name: role}
    own_words = {*names.values(), *(entry.name for entry in registry().entries())}
    telling = {name: role for name, role in names.items() if name not in own_words and not _HARMLESS.fullmatch(name)}
    return " ".join(without_paths(reason, roles, telling).split())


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
