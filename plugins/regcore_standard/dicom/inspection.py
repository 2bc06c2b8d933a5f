"""What a DICOM folder holds, from its headers alone."""

import os
from collections import Counter
from pathlib import Path
from typing import get_args

import attrs

from regcore import InputError

from .bvalues import SequenceOptions
from .choice import Choice, Content
from .folder import Folder, read_folder
from .reader import DicomReader
from .scans import Scan, find_scans
from .study import as_series
from .wording import counted, listed


@attrs.frozen(kw_only=True)
class Listing:
    """One scan. Its description and folders are free text, with the patient's stated details hidden."""

    key: str
    kind: str
    series: tuple[int, ...]
    shape: tuple[int, int, int]
    frames: int
    spacing_mm: tuple[float, ...]
    """Without the slice spacing when there is a fault, or the slices make no stack."""
    description: str
    folders: str
    fault: str
    """Why it cannot be read; empty when it can."""


@attrs.frozen(kw_only=True)
class Inspection:
    files: int
    strays: int
    copies: int
    scans: tuple[Listing, ...]
    picks: tuple[str, ...]
    """What the reader takes when no series is named, and why."""
    faults: tuple[str, ...]

    def __str__(self) -> str:
        head = ("key", "content", "pixels", "slices", "frames", "spacing, mm", "description", "folder")
        rows = [head, *map(_row, self.scans)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        counts = {"other file": self.strays, "duplicate": self.copies}
        skipped = "".join(f", {counted(count, what)} skipped" for what, count in counts.items() if count)
        joined = [f"Scan {scan.key} joins series {listed(scan.series, 30)}." for scan in self.scans if scan.series[1:]]
        title = f"{counted(len(self.scans), 'scan')} in {counted(self.files, 'DICOM file')}{skipped}"
        return "\n".join(
            [title, "", *table, "", *joined, *self.picks, *(f"Fault: {f.rstrip('.')}." for f in self.faults)]
        )


def inspect(path: str | os.PathLike[str]) -> Inspection:
    """List the scans in a DICOM folder or file, with every fault that the headers show."""
    folder = read_folder(Path(path).expanduser())
    scans = find_scans(folder.images)
    listings = tuple(_listing(folder, scan) for scan in scans)
    picks, faults = [], [listing.fault for listing in listings if listing.fault]
    contents: list[Content] = ["auto"]
    kinds = Counter[str](scan.kind for scan in scans)
    if len(present := [content for content in get_args(Content) if kinds[content]]) > 1:
        contents = present
    for content in contents:
        try:
            choice = DicomReader(content=content).choose(folder, scans)
            picks.append(f"The default {choice.scan.kind} scan is {choice.scan.key}, because {choice.reason}.")
        except InputError as error:
            if content == "mapping" and kinds[content] > 1:
                picks.append("There is no default mapping scan: name one with --series.")
            else:
                faults.append(str(error))
    if folder.unplaced and not any(folder.name(folder.unplaced[0]) in fault for fault in faults):
        faults.append(folder.describe_damage(folder.unplaced))
    return Inspection(
        files=len(folder.files),
        strays=folder.strays,
        copies=folder.copies,
        scans=listings,
        picks=tuple(picks),
        faults=tuple(dict.fromkeys(faults)),
    )


def _listing(folder: Folder, scan: Scan) -> Listing:
    fov, fault = scan.main.fov, ""
    frames, spacing = max(map(len, scan.slices)), fov.spacing
    try:
        arranged, *others = (one for _, one in as_series(folder, Choice(scan, ""), SequenceOptions()).values())
        fov, frames = arranged.stack.fov, max(one.frames for one in (arranged, *others))
        spacing = fov.spacing if others else tuple(arranged.stack.grid.spacing.tolist())
    except InputError as error:
        fault = str(error)
    files = [part.file for part in sorted(scan.parts, key=lambda part: part.file.series)]
    return Listing(
        key=scan.key,
        kind=scan.content,
        series=tuple(scan.numbers),
        shape=(*fov.shape, len(scan.slices)),
        frames=frames,
        spacing_mm=spacing,
        description=listed((folder.redact(file.description) for file in files), 2),
        folders=listed(map(folder.subfolder, files), 3),
        fault=fault,
    )


def _row(scan: Listing) -> tuple[str, ...]:
    width, height, slices = scan.shape
    spacing = " × ".join(f"{step:.3g}" for step in scan.spacing_mm)
    sizes = f"{width} × {height}", str(slices), str(scan.frames), spacing
    return scan.key, scan.kind, *sizes, scan.description, scan.folders
