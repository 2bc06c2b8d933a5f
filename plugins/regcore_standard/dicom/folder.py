"""Everything that a folder's headers say. No pixels are decoded here."""

import filecmp
import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

import attrs
import numpy as np

from regcore import InputError

from .decoding import decode
from .files import read_file
from .images import File, Image, grouped
from .scans import Scan
from .search import MAX_FILES, walk
from .wording import counted, listed, printable, quoted

_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"})
_DATE = re.compile(r"(?<!\d)(?:(?:19|20)\d\d[-./_]?[01]\d[-./_]?[0-3]\d|\d\d?[./-]\d\d?[./-]\d{2,4}(?!\d))")


@attrs.frozen(kw_only=True, eq=False)
class Folder:
    root: Path
    files: list[File]
    """Every image file, damaged ones too, less copies."""
    images: list[Image]
    strays: int
    copies: int

    def name(self, file: File) -> str:
        """A file as messages show it: from the root on, and without the patient."""
        # Only the dates that the headers state are hidden here: the pieces of a UID look like others.
        own = printable(self._identifiers.sub("…", file.path.name))
        return quoted(f"{parent}/{own}" if (parent := self.subfolder(file)) else own)

    def subfolder(self, file: File) -> str:
        return "/".join(map(self.redact, file.path.relative_to(self.root).parts[:-1]))

    def redact(self, text: str) -> str:
        """Free text without dates, or any name or identifier that the headers state."""
        return printable(_DATE.sub("…", self._identifiers.sub("…", text)))

    @cached_property
    def _identifiers(self) -> re.Pattern[str]:
        words, dates = set(), {file.date for file in self.files}
        for name, identifier, born in {file.patient for file in self.files}:
            words |= {identifier, *(form for part in re.split(r"[\W_]+", name) for form in _spellings(part))}
            dates.add(born)
        # A short word is hidden only where it stands alone: "Li" is no reason to hide "slice".
        patterns = [
            re.escape(word) if len(word) > 3 else rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
            for word in sorted(words, key=len, reverse=True)
            if len(word) > 1
        ]
        patterns += [r"\D?".join([d[:4], d[4:6], d[6:]]) for d in dates if re.fullmatch(r"(19|20)\d{6}", d)]
        return re.compile("|".join(patterns) or "$^x", re.IGNORECASE)

    @cached_property
    def unplaced(self) -> list[File]:
        """The damaged files whose headers do not say where their images lie."""
        placed = {image.file for image in self.images}
        return [file for file in self.files if file not in placed]

    def may_have_lost(self, scan: Scan, *, asked: bool) -> list[File]:
        """The files, cut off in their headers, whose loss could change a scan unseen. They name no series of it."""
        titles = {part.file.title for part in scan.parts}
        ours = {image.file.path.parent for image in scan.images}
        others = {image.file.path.parent for image in self.images} - ours
        readable = {image.file.series for image in self.images}
        lost = []
        for files in grouped(
            (file for file in self.unplaced if file.series not in readable - {0}), lambda file: file.series
        ):
            first = files[0]
            if not first.series:
                near = [f for f in files if f.path.parent not in others and (not f.title or f.title in titles)]
                # Where each file is one image, a few that are lost leave the slices with unequal frames.
                would_show = (
                    len(near) < min(len(scan.slices), *map(len, scan.slices)) and not scan.main.file.multi_frame
                )
                lost += [] if would_show else near
            elif not asked and "truncated" in first.damage and (first.multi_frame or files[1:]):
                # A whole series is gone, which may be a slice of the stack, or the stack itself.
                lost += files if first.title in titles or len(scan.slices) == 1 else []
        return lost

    def describe_damage(self, files: list[File]) -> str:
        first, *others = files
        series = f" (series {first.series}, instance {first.instance})" if first.series else ""
        more = f"; also damaged: {listed(map(self.name, others), 4)}" if others else ""
        return f"{self.name(first)}{series} {first.damage}{more}. Copy or export it again"

    def mixed_patients(self) -> str:
        """A sentence naming the files of each patient; empty when there is one patient."""
        for field, what in enumerate(("names", "identifiers", "birth dates")):
            patients: dict[str, list[File]] = defaultdict(list)
            for file in self.files:
                if value := re.sub(r"[\^=,\s]", "", file.patient[field].casefold()):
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


def read_folder(root: Path) -> Folder:
    """Read the headers of a DICOM file, or of every one under a folder."""
    if not root.exists():
        raise InputError(f"{root} does not exist")
    return _read(root, list(islice(walk(root), MAX_FILES + 1)))


def read_files(paths: Sequence[Path]) -> Folder:
    """Read the headers of some files, as if a folder held them and no others."""
    paths = sorted({path.absolute() for path in paths})
    return _read(Path(os.path.commonpath(paths)), paths)


def _read(root: Path, paths: list[Path]) -> Folder:
    if len(paths) > MAX_FILES:
        raise InputError(f"{root} holds more than {MAX_FILES:,} files, the limit. Name one study's folder")
    with warnings.catch_warnings(action="ignore"):  # pydicom's quote header values, names among them.
        read = [found for path in paths if (found := read_file(path))]
    if not read:
        raise InputError(
            f"{root} holds no grey DICOM image with a position in the patient ({counted(len(paths), 'file')} "
            "looked at). Name the folder that the scanner exported, unpacked if it is an archive"
        )
    files, images = [], []
    alike: dict[tuple[object, ...], Path] = {}
    for file, its_images in read:
        if its_images and not file.damage:
            twin = alike.setdefault(_fingerprint(its_images), file.path)
            if twin != file.path and _same_pixels(twin, file.path):
                continue
        files.append(file)
        images += its_images
    strays, copies = len(paths) - len(read), len(read) - len(files)
    return Folder(root=root, files=files, images=images, strays=strays, copies=copies)


def _fingerprint(images: list[Image]) -> tuple[object, ...]:
    """What copies of a file share. Instance UIDs tell nothing: anonymisers both repeat and replace them."""
    image, file = images[0], images[0].file
    when: tuple[object, ...] = image.instance, image.acquisition, image.time_of_day_s, image.trigger_ms, image.rr_ms
    when += tuple(image.times_ms.values())
    return file.patient, file.study_uid, file.series, len(images), image.origin, image.encoding, image.contrast, when


def _same_pixels(first: Path, second: Path) -> bool:
    """A second export of an image may have other UIDs or another compression."""
    if filecmp.cmp(first, second, shallow=False):
        return True
    ours, theirs = decode(first), decode(second)
    return ours is not None and theirs is not None and np.array_equal(ours, theirs)


def _spellings(name: str) -> Iterator[str]:
    """A name as file systems and export tools write it."""
    decomposed = unicodedata.normalize("NFD", name)
    yield from (name, decomposed, name.lower().translate(_UMLAUTS))
    yield "".join(char for char in decomposed if not unicodedata.combining(char))
    if len(masked := re.sub(r"[^\0-\x7f]", "_", name)) > 3 and masked.strip("_"):
        yield masked
