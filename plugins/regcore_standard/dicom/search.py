"""Finding DICOM files. Every input is asked about here, so this imports no pydicom."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

MAX_FILES = 200_000
PREAMBLE_BYTES = 128
# With no preamble, a file opens with the prefix, or an early element of group 0002 or 0008 in either byte order.
_BARE_START = re.compile(rb"DICM|[\x02\x08]\0[\0-\x16]\0|\0\x08\0[\0-\x16]")


def is_dicom(path: Path) -> bool:
    """Tell from its first bytes whether a file is DICOM, with or without the preamble."""
    try:
        return begins_as_dicom(path)
    except OSError:
        return False


def begins_as_dicom(path: Path) -> bool:
    with path.open("rb") as stream:
        start = stream.read(1024)
    bare = _BARE_START.match(start) is not None and b"1.2.840.10008." in start
    return bare or start.startswith(b"DICM", PREAMBLE_BYTES)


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
