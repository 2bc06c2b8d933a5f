"""What a batch's folder holds, and `batch.json`, from which its tables can be made again. It holds no input's path."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

import attrs

from regcore import InputError, staged_file, suggest

MARKER, RESULTS, PAGE, REVIEW, EXCLUDED = "batch.json", "results.csv", "cohort.html", "review.html", "excluded.csv"
REGIONAL, CURVES, DICTIONARY, METHODS = "regional.csv", "curves.csv", "dictionary.csv", "methods.txt"
GROUPS, MEAN_CURVES, AGREEMENT, FIGURES = "groups.csv", "mean_curves.csv", "agreement.csv", "figures"
WRITTEN = (RESULTS, PAGE, REVIEW, REGIONAL, CURVES, DICTIONARY, METHODS, GROUPS, MEAN_CURVES, AGREEMENT)
RESERVED = (*WRITTEN, MARKER, EXCLUDED, FIGURES)
_FORMAT, _FORMAT_VERSION = "regcore-batch", 1


@attrs.define(kw_only=True)
class Member:
    """What is remembered of a subject."""

    id: str
    columns: dict[str, str] = attrs.field(factory=dict)
    """The user's own cells."""
    tag: str | None = None
    """That of a result which is up to date. With None, any result is."""
    failure: str = ""


@attrs.define(kw_only=True)
class Manifest:
    members: list[Member] | None = None
    by_hand: bool = False
    """Whether no batch listed the members, so that the folder's results are the cohort."""
    added: dict[str, dict[str, str]] = attrs.field(factory=dict)
    """By column and then by id, the cells that `--columns` gave."""
    group: str = ""
    control: str = ""
    agreement: dict[str, str] = attrs.field(factory=dict)
    """The measure to compare with each column of readings."""
    formats: list[str] = attrs.field(factory=lambda: ["svg"])
    files: list[str] = attrs.field(factory=list)
    """Those that regcore wrote, and so may replace."""

    @classmethod
    def read(cls, out: Path) -> Manifest:
        if not (out / MARKER).exists():
            return cls()
        try:
            stored = json.loads((out / MARKER).read_text(encoding="utf-8"))
            if stored["format_version"] > _FORMAT_VERSION:
                raise InputError(f"{out} was made by a later regcore; upgrade regcore-imaging")
            stored.setdefault("files", [RESULTS, PAGE])  # the first release wrote these two, and listed nothing
            fields = {name: stored[name] for name in attrs.fields_dict(cls) if name in stored}
            members = fields.pop("members", None)
            return cls(members=members and [Member(**m) for m in members], **fields)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{out / MARKER} is damaged; choose another --out, or restore it") from error

    def write(self, out: Path) -> None:
        stored = {"format": _FORMAT, "format_version": _FORMAT_VERSION} | attrs.asdict(self)
        with staged_file(out / MARKER) as partial:
            partial.write_text(json.dumps(stored), encoding="utf-8")

    def column_names(self) -> list[str]:
        """Of the user's own columns. One that `--columns` gave replaces its namesake."""
        own = dict.fromkeys(name for member in self.members or () for name in member.columns)
        return list({name.lower(): name for name in (*own, *self.added)}.values())

    def column_named(self, name: str, option: str) -> str:
        """The column's own spelling."""
        columns = {own.lower(): own for own in self.column_names()}
        if name.strip().lower() not in columns:
            hint = suggest(name, columns) if columns else "give a table of them with --columns"
            raise InputError(f"{option}: the cohort has no column {name!r}; {hint}. {option} '' does without")
        return columns[name.strip().lower()]

    def column(self, name: str) -> list[str]:
        """A cell for each member."""
        if name in self.added:
            return [self.added[name].get(member.id, "") for member in self.members or ()]
        return [member.columns.get(name, "") for member in self.members or ()]

    def claim(self, out: Path, names: Iterable[str]) -> None:
        """Take these files' names, unless that would cost a file that regcore did not write."""
        new = [name for name in names if name not in self.files]
        for name in (*new, "summary.json"):
            if (out / name).exists():
                raise InputError(f"{out} holds a {name} that a batch must not replace; move it, or use another folder")
        self.files += new
        self.write(out)

    def keep_only(self, out: Path, names: Iterable[str]) -> None:
        """Remove regcore's other files, whose figures are out of date."""
        kept = list(names)
        for name in set(self.files) - set(kept):
            if name in WRITTEN or Path(name).parent == Path(FIGURES):
                (out / name).unlink(missing_ok=True)
        self.files = kept
        self.write(out)
