"""A spec as a result stores it: with copies of the files that it names, as a path often holds a patient's name."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

from regcore.options import Publishes
from regcore.specs.parsing import unparse

FILES = "input/files"
MAX_COPY_BYTES = 50_000_000


def published(value: Any, hint: Any = None, *, into: Path | None = None, most_bytes: float = MAX_COPY_BYTES) -> Any:
    """A spec or a component as the TOML value that a result stores.

    A file that an option names, or the weights in a folder, go by a hash of their contents, and are copied `into` the
    result's folder if one is given and they are no larger than `most_bytes`.
    """

    def public(item: Any) -> Any:
        if isinstance(item, Path):
            return _copy(item, into, most_bytes)
        return item.published() if isinstance(item, Publishes) else item

    return unparse(value, hint, public)


def _copy(path: Path, into: Path | None, most_bytes: float) -> str:
    files = sorted(path.glob("*.safetensors")) if path.is_dir() else [path]
    if not files or sum(file.stat().st_size for file in files) > most_bytes:
        return f"{FILES}/not-stored"
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
    endings = [ending for ending in path.suffixes[-2 if path.suffix == ".gz" else -1 :] if ending[1:].isalpha()]
    name = f"{FILES}/{digest}{''.join(endings) if path.is_file() else ''}"
    for file in files if into else ():
        target = Path(into or "", name, file.name if path.is_dir() else "")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    return name
