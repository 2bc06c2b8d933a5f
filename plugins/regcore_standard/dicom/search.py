"""Finding DICOM files. Every input is asked about here, so this imports no pydicom."""

import os
from collections.abc import Iterator
from pathlib import Path

MAX_FILES = 200_000


def is_dicom(path: Path) -> bool:
    """Tell from its first bytes whether a file is DICOM, with or without the preamble."""
    try:
        with path.open("rb") as stream:
            return begins_as_dicom(stream.read(132))
    except OSError:
        return False


def begins_as_dicom(start: bytes) -> bool:
    # A bare data set opens with one of the first elements of group 0002 or 0008.
    bare = start[:2] in {b"\x02\0", b"\x08\0"} and start[2:4] <= b"\x16\0" and start[3:4] == b"\0"
    return start[128:] == b"DICM" or (bare and b"1.2.840.10008." in start)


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
