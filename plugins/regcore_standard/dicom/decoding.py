"""A file's stored pixel values."""

import struct
import warnings
from pathlib import Path

from pydicom import dcmread, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.utils import iter_pixels

from regcore import Array

from .header import opened

_JPEG_LS_START_OF_FRAME = b"\xff\xf7"


def decode(path: Path, frames: list[int] | None = None) -> list[Array] | None:
    """The stored values of some or all frames of a file, each (rows, columns); None if they cannot be decoded."""
    try:
        with warnings.catch_warnings(action="ignore"), opened(path) as stream:
            dataset = dcmread(stream, force=True)
            if "TransferSyntaxUID" not in dataset.file_meta:
                implicit, little = dataset.original_encoding
                explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
                dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
            if dataset.file_meta.TransferSyntaxUID in uid.JPEGLSTransferSyntaxes:
                # GDCM ends the process, or returns other pixels, where these disagree with the header.
                for frame in generate_frames(dataset.PixelData, number_of_frames=dataset.get("NumberOfFrames") or 1):
                    bits, *shape = struct.unpack_from(">4xBHH", frame, frame.index(_JPEG_LS_START_OF_FRAME))
                    if shape != [dataset.Rows, dataset.Columns] or bits > dataset.BitsAllocated:
                        return None
            return list(iter_pixels(dataset, indices=frames))
    except Exception:  # Each decoder has exceptions of its own.
        return None
