"""Finding the reader for what the user gave."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from regcore.data.series import Series
from regcore.errors import InputError
from regcore.protocols import Reader
from regcore.specs.registry import registry

Source = Any
"""A path, a nibabel image, a numpy array or a `Series`."""


def read_image(source: Source, readers: Mapping[str, Reader] | None = None) -> Series:
    """The frames of a path in any installed format, or of a nibabel image."""
    if isinstance(source, Series):
        return source
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "dataobj"):
            raise InputError(f"expected a path, a nibabel image or a numpy array, not {type(source).__name__}")
        return read_nifti(source)
    path = existing(source)
    return reader_of(path, readers or {}).read(path)


def read_nifti(source: Source) -> Series:
    """A nibabel image, or a file of a result, for which no reader need be sought."""
    series: Series = registry().load("python", "read_nifti")(source)
    return series


def existing(source: str | os.PathLike[str]) -> Path:
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return path


def reader_of(path: Path, configured: Mapping[str, Reader]) -> Reader:
    reader: Reader | None = next(accepting("reader", path, configured), None)
    if reader is None:
        formats = ", ".join(entry.name for entry in registry().entries("reader"))
        fault = "holds no image in a format" if path.is_dir() else "is in no format"
        raise InputError(f"{path} {fault} that regcore reads ({formats})")
    return reader


def accepting(kind: str, path: Path, configured: Mapping[str, Any]) -> Iterator[Any]:
    """The readers that accept a path, each loaded only when its turn comes."""
    own = {type(reader): reader for reader in configured.values()}
    broken = None
    for entry in registry().entries(kind):
        try:
            cls = registry().load(kind, entry.name)
        except InputError as error:
            broken = error
            continue
        if (reader := own.get(cls) or cls()).accepts(path):
            yield reader
    if broken and kind == "reader":
        raise broken


def listed(sources: Source) -> tuple[Source, ...]:
    """One source, several, or lists of them, as one tuple."""
    if isinstance(sources, list | tuple):
        return tuple(source for item in sources for source in listed(item))
    return (sources,)


def paths_in(sources: Source) -> Iterator[Path]:
    """The paths among sources, also where they are given by a series' name."""
    for source in listed(sources):
        if isinstance(source, str | os.PathLike):
            yield Path(source).expanduser()
        elif isinstance(source, Mapping):
            yield from paths_in(list(source.values()))


def name_of(source: Source, otherwise: str) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else otherwise
