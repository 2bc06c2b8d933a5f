"""What a stored result depends on, so that it is used again only while all of that is unchanged."""

from __future__ import annotations

import hashlib
import json
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import attrs

from regcore import registry
from regcore_standard.formats.digest import digest_files


def digest(value: Any) -> str:
    """Of anything made of attrs instances, containers and scalars. A path stands for its contents."""
    return hashlib.sha256(json.dumps(value, default=_plain).encode()).hexdigest()[:24]


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return digest_files(value)
    if attrs.has(type(value)):
        return [type(value).__module__, type(value).__qualname__, attrs.asdict(value, recurse=False)]
    return dict(value) if isinstance(value, Mapping) else repr(value)


def software_digest() -> str:
    """Of Python's and every library's version, and the code and weights of the core and all plugins.

    TOML files are left out: a preset counts through the spec that it resolves to.
    """
    targets = [entry.target for entry in registry().entries() if not entry.target.endswith(".toml")]
    files: list[Path] = []
    for name in sorted({"regcore", *(re.split("[.:]", target)[0] for target in targets if ":" in target)}):
        with suppress(ImportError):  # what cannot be imported has made no run
            module = import_module(name)
            inside = [path for folder in getattr(module, "__path__", ()) for path in sorted(Path(folder).rglob("*"))]
            files += inside or [Path(getattr(module, "__file__", ""))]
    libraries = sorted({f"{library.name} {library.version}" for library in metadata.distributions()})
    code = [path for path in files if path.is_file() and path.suffix not in (".toml", ".pyc")]
    return digest([sys.version, libraries, [hashlib.sha256(path.read_bytes()).hexdigest() for path in code]])
