"""A cohort with no table: a folder that has a folder for each subject."""

import json
import logging
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from regcore import InputError, read_text, registry
from regcore_cohort.cohort import FILE_OPTIONS, MAX_SUBJECTS, Cells, Subject, check_ids
from regcore_cohort.key import Key
from regcore_cohort.manifest import MARKER

_FACTS = "case.json"
_LABELS_NAME = re.compile(r"label|mask|(?<![a-z])(seg(ment\w*)?|gt|roi|aha)(?![a-z])", re.IGNORECASE)
_log = logging.getLogger(__name__)


@attrs.frozen(kw_only=True)
class SubjectFolders:
    root: Path
    patterns: Mapping[str, str]
    """They find `input`, `labels` and so on in each folder."""
    wanted: Collection[str]
    """The columns to seek in `case.json`. The others may say who the patient is."""
    _readers: list[Any] = attrs.field(
        init=False, factory=lambda: [registry().load("reader", entry.name)() for entry in registry().entries("reader")]
    )

    def subjects(self, out: Path, key: Key | None) -> list[Subject]:
        """With the ids that the key has for their folders' names, or with no key those names."""
        folders = sorted(path for path in self.root.iterdir() if _may_be_subject(path, out))
        if not 0 < len(folders) <= MAX_SUBJECTS:
            raise InputError(
                f"{self.root} has {len(folders):,} folders; "
                f"give a table, or a folder for each of 1 to {MAX_SUBJECTS:,} subjects"
            )
        if key is None:
            check_ids({f"folder {number}": path.name for number, path in enumerate(folders, 1)}, self.root)
            subjects = [self.subject(path, path.name, ({}, {})) for path in folders]
        else:
            subjects = self._keyed(folders, key)
        unlabelled = not any("labels" in subject.cells or subject.failure for subject in subjects)
        if unlabelled and any(_LABELS_NAME.search(path.name) for path in folders[0].iterdir()):
            _log.warning("note: the files named like labels are not used as labels unless --labels names them")
        return subjects

    def _keyed(self, folders: Sequence[Path], key: Key) -> list[Subject]:
        """A folder that the key lacks may be a renamed one, whose row says where its images lie."""
        ids = key.ids_of(folders)
        patterns = {key.cells[name][0].get("input", "") for name in key.cells.keys() - set(ids)} - {""}
        subjects = []
        for path, name in zip(folders, ids, strict=True):
            tried = (self.subject(path, "", ({"input": pattern}, {})) for pattern in sorted(patterns) if not name)
            found = next((subject for subject in tried if subject.inputs), None)
            subjects.append(found or self.subject(path, name, key.cells.get(name, ({}, {}))))
        return subjects

    def subject(self, folder: Path, name: str, row: Cells) -> Subject:
        cells, facts, failure = dict(row[0]), {}, ""
        inputs: list[Path] = []
        try:
            facts = _facts(folder)
            if "reference_frame" in facts:
                cells.setdefault("reference", facts["reference_frame"])
            for option in FILE_OPTIONS:
                if option in self.patterns and option not in cells:
                    if len(matches := sorted(folder.glob(self.patterns[option]))) != 1:
                        raise InputError(f"{len(matches)} files in its folder match --{option.replace('_', '-')}")
                    cells[option] = str(matches[0])
            taken = [folder / cells[option] for option in FILE_OPTIONS if option in cells]
            if pattern := cells.pop("input", self.patterns.get("input")):
                inputs = sorted(path for path in folder.glob(pattern) if path not in taken)
                if not inputs:
                    raise InputError("nothing in its folder matches --input")
            else:
                inputs = [_image_in(folder, self._readers, taken)]
        except InputError as error:
            failure = str(error)
        except OSError as error:
            failure = f"its folder cannot be read: {error.strerror}"
        except NotImplementedError:  # pathlib's word for an absolute pattern
            failure = "its input must be a pattern within its folder"
        asked = {column: facts[column.lower()] for column in self.wanted if column.lower() in facts}
        return Subject(
            id=name, inputs=tuple(inputs), folder=folder, cells=cells, others=row[1], facts=asked, failure=failure
        )


def _may_be_subject(path: Path, out: Path) -> bool:
    hidden = path.name.startswith((".", "__MACOSX", "$RECYCLE"))
    return path.is_dir() and not hidden and not (path / MARKER).exists() and not out.is_relative_to(path)


def _facts(folder: Path) -> dict[str, str]:
    if not (folder / _FACTS).is_file():
        return {}
    try:
        facts = json.loads(read_text(folder / _FACTS))
        return {name.lower(): str(value) for name, value in facts.items() if isinstance(value, str | int | float)}
    except (InputError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"its {_FACTS} is not a JSON table") from error


def _image_in(folder: Path, readers: list[Any], taken: Collection[Path]) -> Path:
    """The folder's one image file, labels aside. With none or several, the readers are given the whole folder."""
    images: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        named_so = path.suffix and not path.name.startswith(".") and not _LABELS_NAME.search(path.name)
        if named_so and path not in taken and path.is_file() and any(reader.accepts(path) for reader in readers):
            images.setdefault(re.sub(r"(\.[a-z]+)+$", "", path.name.lower()), path)  # a header and its voxels are one
            if len(images) > 1:
                return folder
    return next(iter(images.values()), folder)
