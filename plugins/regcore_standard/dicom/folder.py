"""Everything that a folder's headers say. No pixels are decoded here."""

import filecmp
import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

import attrs

from regcore import InputError

from .files import read_file
from .plane import File, Plane
from .wording import counted, listed

MAX_FILES = 200_000
_DATE = re.compile(r"(?<!\d)(?:(?:19|20)\d\d[-./_]?[01]\d[-./_]?[0-3]\d|\d\d?[./-]\d\d?[./-]\d{2,4}(?!\d))")


@attrs.frozen(kw_only=True, eq=False)
class Folder:
    root: Path
    files: list[File]
    """Every image file, damaged ones too, less exact copies."""
    planes: list[Plane]
    strays: int
    copies: int

    def name(self, file: File) -> str:
        """A file as messages show it: from the root on, and without the patient."""
        # Its own name keeps any digits that look like a date, or it could not be found.
        own = _printable(self._identifiers.sub("…", file.path.name))
        return f"{parent}/{own}" if (parent := self.subfolder(file)) else own

    def subfolder(self, file: File) -> str:
        return "/".join(map(self.redact, file.path.relative_to(self.root).parts[:-1]))

    def redact(self, text: str) -> str:
        """Free text without dates, or any name or identifier that the headers state."""
        return _printable(_DATE.sub("…", self._identifiers.sub("…", text)))

    @cached_property
    def _identifiers(self) -> re.Pattern[str]:
        words = set()
        for name, *numbers in {file.patient for file in self.files}:
            words |= {*re.split(r"[\W_]+", name), *numbers}
        # A short word is hidden only where it stands alone: "Li" is no reason to hide "slice".
        patterns = [
            re.escape(word) if len(word) > 3 else rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
            for word in sorted(words, key=len, reverse=True)
            if len(word) > 1
        ]
        return re.compile("|".join(patterns) or "$^x", re.IGNORECASE)

    @cached_property
    def unplaced(self) -> list[File]:
        """The damaged files whose headers do not say where their images lie."""
        placed = {plane.file for plane in self.planes}
        return [file for file in self.files if file not in placed]

    def describe_damage(self, files: list[File]) -> str:
        first, *others = files
        series = f" (series {first.series}, instance {first.instance})" if first.series else ""
        more = f"; also damaged: {listed(map(self.name, others), 4)}" if others else ""
        return f"{self.name(first)}{series} {first.damage}{more}. Copy or export it again"

    def mixed_patients(self) -> str:
        """A sentence naming the files of each patient; empty when there is one patient."""
        cut_off = set(self.unplaced)  # Half a name is not another patient.
        for field, what in enumerate(("names", "identifiers", "birth dates")):
            patients: dict[str, list[File]] = defaultdict(list)
            for file in self.files:
                if file not in cut_off and (value := file.patient[field].rstrip("^= ").casefold()):
                    patients[value].append(file)
            if len(patients) > 1:
                shares = "; ".join(
                    f"{counted(len(files), 'file')} such as {self.name(files[0])}"
                    for files in islice(patients.values(), 5)
                )
                return (
                    f"the folder holds {len(patients)} patients, going by their {what} ({shares}). "
                    "Give each patient a folder of their own"
                )
        return ""


def walk(root: Path) -> Iterator[Path]:
    """The regular files at or under a path, following links once."""
    if root.is_file():
        yield root
    seen = set()
    for parent, folders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names)))


def read_folder(root: Path) -> Folder:
    """Read the headers of a DICOM file, or of every one under a folder."""
    if not root.exists():
        raise InputError(f"{root} does not exist")
    paths = list(islice(walk(root), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise InputError(f"{root} holds more than {MAX_FILES:,} files, the limit. Name one study's folder")
    files: list[File] = []
    planes: list[Plane] = []
    alike: dict[tuple[object, ...], Path] = {}
    left_out: Counter[str] = Counter()
    with warnings.catch_warnings(action="ignore"):  # pydicom's quote header values, names among them.
        for path in paths:
            if (found := read_file(path)) is None:
                left_out["strays"] += 1
                continue
            file, its_planes = found
            if its_planes and not file.damage:
                twin = alike.setdefault(_fingerprint(its_planes[0]), path)
                if twin != path and filecmp.cmp(twin, path, shallow=False):
                    left_out["copies"] += 1
                    continue
            files.append(file)
            planes += its_planes
    if not files:
        raise InputError(
            f"{root} holds no DICOM image with a position in the patient ({counted(len(paths), 'file')} "
            "looked at). Name the folder that the scanner exported, unpacked if it is an archive"
        )
    return Folder(root=root, files=files, planes=planes, strays=left_out["strays"], copies=left_out["copies"])


def _fingerprint(plane: Plane) -> tuple[object, ...]:
    """What copies of a file share. The instance UID alone is not enough: whole series may repeat one."""
    when = plane.instance, plane.acquisition, plane.clock_s, plane.trigger_ms
    return plane.file.instance_uid, plane.file.series, plane.origin, plane.encoding, plane.contrast, when


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in text)
