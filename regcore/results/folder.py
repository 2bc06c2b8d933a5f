"""Telling a result folder from any other, and what in it is regcore's own."""

import json
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs

from regcore.data.staging import files_in, finish, staged_folder
from regcore.errors import InputError
from regcore.results.migration import changed_by_date, upgraded_summary

FORMAT = "regcore-result"
FORMAT_VERSION = 1
SUMMARY = "summary.json"
_INCIDENTAL = ("lost+found", ".DS_Store", "Thumbs.db", "desktop.ini")
_SUMMARY_KEYS = (
    *("format_version", "frames", "reference", "measures", "files", "components", "versions", "description"),
    *("registration_notes", "registration_seconds", "seed", "threads", "device", "tag"),
)


def read_summary(folder: Path) -> dict[str, Any]:
    finish(folder)
    try:
        summary = json.loads((folder / SUMMARY).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        summary = None
    if not isinstance(summary, dict) or summary.get("format") != FORMAT:
        if (folder / "transform.safetensors").exists():
            raise InputError(f"{folder / SUMMARY} is missing or damaged")
        raise InputError(f"{folder} is not a regcore result" if folder.exists() else f"{folder} does not exist")
    if summary.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(
            f"{folder} has result format {summary['format_version']} and this regcore reads up to "
            f"{FORMAT_VERSION}; upgrade regcore-imaging"
        )
    if lacking := [key for key in _SUMMARY_KEYS if key not in summary]:
        raise InputError(f"{folder / SUMMARY} is damaged: it lacks {', '.join(lacking)}")
    return upgraded_summary(summary)


def series_folder(name: str, main: str) -> str:
    """How the names of a series' files begin in a result: the main one's lie at the top."""
    return "" if name == main else f"series/{name}/"


def subject_of(folder: Path) -> str:
    return Path(os.path.normpath(folder.absolute())).name


def as_folder(folder: Any) -> Path:
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"a result folder is given by its path, not as {type(folder).__name__}")
    return Path(folder).expanduser()


def is_vacant(out: Path) -> bool:
    """Whether there is nothing at `out`, or a folder with no more than a new file system or a file manager makes."""
    finish(out)
    if not out.is_dir():
        return not out.exists()
    return all(path.name in _INCIDENTAL or path.name.startswith(".partial-") for path in out.iterdir())


def _check_destination(out: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, a destination that cannot or must not be written."""
    parent = next(parent for parent in (out.resolve(), *out.resolve().parents) if parent.exists())
    if (parent != out.resolve() and not parent.is_dir()) or not os.access(parent, os.W_OK):
        raise InputError(f"{out} cannot be written: {parent} is not a folder that you may write to")
    if is_vacant(out):
        return
    try:
        own = {(out / name).resolve() for name in read_summary(out)["files"]}
    except InputError as error:
        raise InputError(f"{error}, so it will not be replaced; choose another --out") from error
    if not overwrite:
        raise InputError(f"{out} already holds a result; pass --overwrite to replace it")
    for source in inputs:
        if source.resolve() in own:
            raise InputError(f"{source} is part of the result that would be replaced; choose another --out")


def checksum(file: Path) -> str:
    """A quick check of a file's contents, against accidents only."""
    total = 0
    with file.open("rb") as stream:
        while block := stream.read(2**22):
            total = zlib.crc32(block, total)
    return f"{total:08x}"


def changed_files(folder: Path, summary: Mapping[str, Any], among: Iterable[str]) -> list[str]:
    """Those of a result's own files that have been saved over since it wrote them."""
    names = [name for name in among if name in summary["files"] and name != SUMMARY and (folder / name).is_file()]
    if "checksums" not in summary:
        return changed_by_date(folder / SUMMARY, names)
    return [name for name in names if checksum(folder / name) != summary["checksums"].get(name)]


@attrs.define
class Replacement:
    """A result that is being written in `new`, to take the place of any at `old`."""

    old: Path
    new: Path
    outdated: list[str]
    retained: tuple[str, ...] = ()
    """How the names begin of the old result's files that stay as they are."""
    superseded: tuple[str, ...] = ()
    """Likewise of those to set aside as the user's work, although they are unchanged."""
    notes: list[str] = attrs.field(factory=list)
    """What became of the user's work."""
    _staying: dict[str, str] = attrs.field(factory=dict)
    _set_aside: set[str] = attrs.field(factory=set)

    def make_room(self, *still_to_come: str) -> None:
        """Copy the user's work out of the way of the new files."""
        if is_vacant(self.old):
            return
        summary, present = read_summary(self.old), files_in(self.old)
        coming = {*files_in(self.new), *still_to_come}
        taken = coming | {parent.as_posix() for name in coming for parent in Path(name).parents}
        changed = changed_files(self.old, summary, present)
        for name in present:
            own = name in summary["files"]
            if own and name.startswith(self.retained) and name not in coming:
                self._staying[name] = "changed" if name in changed else checksum(self.old / name)
            elif (name in changed or name.startswith(self.superseded)) if own else (name in taken):
                kept = Path(name)
                while (self.old / kept).exists() or (self.new / kept).exists() or kept == Path(name):
                    kept = kept.with_name(f"kept-{kept.name}")
                (self.new / kept).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.old / name, self.new / kept, follow_symlinks=False)
                self._set_aside.add(kept.as_posix())
                hint = " It is measured only if given as --labels." if "/maps/labels" in f"/{name}" else ""
                self.notes.append(f"Your version of {name} is now {kept.as_posix()}.{hint}")
                self.outdated.append(name)
            elif own:
                self.outdated.append(name)

    def checksums(self) -> dict[str, str]:
        """Of each file of the new result, by name."""
        written = {name: checksum(self.new / name) for name in files_in(self.new) if name not in self._set_aside}
        return dict(sorted((self._staying | written).items()))


@contextmanager
def replacing(out: str | Path, overwrite: bool = False, inputs: Iterable[Path] = ()) -> Iterator[Replacement]:
    """Write a result at `out`, whole or not at all. Files that the user added to it, or saved over, are never lost."""
    out, outdated = as_folder(out), list[str]()
    _check_destination(out, overwrite, inputs)
    with staged_folder(out, outdated) as new:
        _check_destination(out, overwrite, ())  # another process may have finished just before this one's claim
        yield Replacement(out, new, outdated)
