"""What a batch's folder holds, and `batch.json`, from which its tables can be made again. It holds no input's path."""

from __future__ import annotations

import json
import logging
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs
from filelock import FileLock, Timeout

from regcore import InputError, Result, staged_file, suggest

MARKER, RESULTS, PAGE, REVIEW, EXCLUDED = "batch.json", "results.csv", "cohort.html", "review.html", "excluded.csv"
REGIONAL, CURVES, DICTIONARY, METHODS = "regional.csv", "curves.csv", "dictionary.csv", "methods.txt"
GROUPS, MEAN_CURVES, AGREEMENT, FIGURES = "groups.csv", "mean_curves.csv", "agreement.csv", "figures"
BASELINE, DECISIONS = "baseline.csv", "decisions.json"
WRITTEN = (RESULTS, PAGE, REVIEW, REGIONAL, CURVES, DICTIONARY, METHODS, GROUPS, MEAN_CURVES, AGREEMENT, BASELINE)
RESERVED = (*WRITTEN, MARKER, EXCLUDED, DECISIONS, FIGURES)
_FORMAT, _FORMAT_VERSION = "regcore-batch", 1
_LOCK, _BRIEF_WAIT_SECONDS = ".batch.lock", 2
_log = logging.getLogger(__name__)


def folded(name: str) -> str:
    """An id as macOS and Windows compare folders' names."""
    return unicodedata.normalize("NFC", name).casefold()


def summary_or_none(folder: Path) -> dict[str, Any] | None:
    try:
        return Result(folder).summary
    except InputError:
        return None


@attrs.define(kw_only=True)
class Member:
    """What is remembered of a subject who is in the cohort now."""

    id: str
    columns: dict[str, str] = attrs.field(factory=dict)
    """The user's own cells, from the cohort's table or its key."""
    tag: str | None = None
    """That of a result which is up to date. With None, any result is."""
    failure: str = ""


@attrs.define(kw_only=True)
class Identity:
    """Whom an id was given to. It is kept for good, and holds nothing but one-way hashes of the images."""

    files: str = ""
    """Of the contents of the input's files."""
    slices: list[list[str]] = attrs.field(factory=list)
    """Of a few slices of each of the first frames, once there has been a result."""
    former: list[str] = attrs.field(factory=list)
    """The ids that the subject had before."""

    @property
    def seen(self) -> bool:
        return bool(self.files or self.slices)


@attrs.define(kw_only=True)
class Manifest:
    members: list[Member] = attrs.field(factory=list)
    identities: dict[str, Identity] = attrs.field(factory=dict)
    """By id, everyone who has ever been a member."""
    by_hand: bool = False
    """Whether no batch listed the members, so that the folder's results are the cohort."""
    keyed: bool = False
    """Whether the members have a key."""
    added: dict[str, dict[str, str]] = attrs.field(factory=dict)
    """By column and then by id, the cells that `--columns` gave."""
    facts: dict[str, dict[str, str]] = attrs.field(factory=dict)
    """Likewise those from each folder's `case.json`."""
    kept_columns: list[str] = attrs.field(factory=list)
    """Those that the user vouches for as identifying nobody, in lower case."""
    group: str = ""
    control: str = ""
    agreement: dict[str, str] = attrs.field(factory=dict)
    """The measure to compare with each column of readings."""
    measures: list[str] = attrs.field(factory=list)
    """Those to show, with wildcards."""
    formats: list[str] = attrs.field(factory=lambda: ["svg"])
    files: list[str] = attrs.field(factory=list)
    """Those that regcore wrote, and so may replace."""
    checksums: dict[str, list[str]] = attrs.field(factory=dict)
    """What each of those holds if nobody has edited it."""

    @classmethod
    def read(cls, out: Path) -> Manifest:
        if not (out / MARKER).exists():
            return cls()
        try:
            stored = json.loads((out / MARKER).read_text(encoding="utf-8"))
            if stored["format_version"] > _FORMAT_VERSION:
                raise InputError(f"{out} was made by a later regcore; upgrade regcore-imaging")
            stored.setdefault("files", [RESULTS, PAGE])  # the first release wrote these two, and listed nothing
            stored["members"] = [Member(**member) for member in stored.get("members") or ()]
            stored["identities"] = {name: Identity(**own) for name, own in stored.get("identities", {}).items()}
            return cls(**{name: stored[name] for name in attrs.fields_dict(cls) if name in stored})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{out / MARKER} is damaged; choose another --out, or restore it") from error

    def write(self, out: Path) -> None:
        stored = {"format": _FORMAT, "format_version": _FORMAT_VERSION} | attrs.asdict(self, recurse=False)
        with staged_file(out / MARKER) as partial:
            partial.write_text(json.dumps(stored, default=lambda item: attrs.asdict(item, recurse=False)), "utf-8")

    def ids(self) -> dict[str, str]:
        """Each subject's id of today, by every id that it has had, `folded`."""
        found = {folded(member.id): member.id for member in self.members}
        return found | {folded(old): name for name, own in self.identities.items() for old in (*own.former, name)}

    def columns(self) -> dict[str, list[str]]:
        """The user's own, with a cell for each member: what `--columns` gave, else the member's, else its folder's."""
        own: dict[str, dict[str, str]] = {}
        for member in self.members:
            for name, cell in member.columns.items():
                own.setdefault(name, {})[member.id] = cell
        spelt = {name.lower(): name for name in (*own, *self.added)}
        cells: dict[str, dict[str, str]] = {name: {} for name in spelt.values()}
        for name, given in (*self.facts.items(), *own.items(), *self.added.items()):
            filled = {subject: cell for subject, cell in given.items() if cell}
            cells.setdefault(spelt.setdefault(name.lower(), name), {}).update(filled)
        return {name: [given.get(member.id, "") for member in self.members] for name, given in cells.items()}

    def column_named(self, name: str, option: str) -> str:
        """The column's own spelling."""
        columns = {own.lower(): own for own in self.columns()}
        if name.strip().lower() not in columns:
            hint = suggest(name, columns) if columns else "give a table of them with --columns"
            raise InputError(f"{option}: the cohort has no column {name!r}; {hint}. {option} '' does without")
        return columns[name.strip().lower()]


@contextmanager
def only_writer(out: Path) -> Iterator[None]:
    """Wait for any other command that writes this cohort, as two at once could give one id to two subjects."""
    absent = [folder for folder in (out, *out.parents) if not folder.exists()]
    lock = FileLock(out / _LOCK)
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock.acquire(_BRIEF_WAIT_SECONDS)
    except Timeout:
        _log.warning("waiting for another command that is writing %s; Ctrl-C stops", out)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
        if not (out / MARKER).exists():  # it was refused, and leaves nothing behind
            with suppress(OSError):
                (out / _LOCK).unlink(missing_ok=True)
                for folder in absent:
                    folder.rmdir()
