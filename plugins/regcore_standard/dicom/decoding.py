"""A file's stored pixel values."""

import warnings
from pathlib import Path

from regcore import Array


def decode(path: Path, frames: list[int] | None = None) -> list[Array] | None:
    """The stored values of some or all frames of a file, each (rows, columns); None if they cannot be decoded."""
    from pydicom import dcmread, uid
    from pydicom.pixels import iter_pixels

    from .header import opened

    try:
        with warnings.catch_warnings(action="ignore"), opened(path) as stream:
            dataset = dcmread(stream, force=True)
            if "TransferSyntaxUID" not in dataset.file_meta:
                implicit, little = dataset.original_encoding
                explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
                dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
            return list(iter_pixels(dataset, indices=frames))
    except Exception:  # Each decoder has exceptions of its own.
        return None
