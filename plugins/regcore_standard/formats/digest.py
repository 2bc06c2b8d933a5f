"""Telling whether files have changed."""

import glob
import hashlib
import os
from pathlib import Path


def digest_files(path: Path) -> str:
    """A hash of the contents of a folder, or of a file and its companions, such as `.bval` beside `.nii.gz`."""
    if path.is_dir():
        root, files = path, path.rglob("*")
    else:
        stem = Path(path.name.removesuffix(".gz").removesuffix(".GZ")).stem
        root, files = path.parent, path.parent.glob(f"{glob.escape(stem)}.*")
    total = hashlib.sha256()
    for file in sorted({path, *files}):
        if file.is_file():
            with file.open("rb") as stream:
                total.update(
                    os.fsencode(file.relative_to(root).as_posix()) + hashlib.file_digest(stream, "sha256").digest()
                )
    return total.hexdigest()
