"""Telling whether files have changed."""

import glob
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path


def digest_files(path: Path) -> str:
    """A hash of the contents of a folder, or of a file and its companions, such as `.bval` beside `.nii.gz`."""
    return digest_of(file_digests(path))


def digest_of(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(b"".join(os.fsencode(name) + digest for name, digest in files.items())).hexdigest()


def file_digests(path: Path) -> dict[str, bytes]:
    """The hash of each of those files, by its relative name."""
    if path.is_dir():
        root, files = path, path.rglob("*")
    else:
        stem = Path(path.name.removesuffix(".gz").removesuffix(".GZ")).stem
        root, files = path.parent, path.parent.glob(f"{glob.escape(stem)}.*")
    digests = {}
    for file in sorted({path, *files}):
        if file.is_file():
            with file.open("rb") as stream:
                digests[file.relative_to(root).as_posix()] = hashlib.file_digest(stream, "sha256").digest()
    return digests
