"""A file's stored pixel values."""

import filecmp
import warnings
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.pixels.utils import pixel_array

from regcore import Array


class UndecodableError(Exception):
    """The pixels cannot be decoded; the message is the name of their transfer syntax."""


def decode(path: Path, frames: list[int]) -> list[Array]:
    """Some frames of a file, each (rows, columns)."""
    syntax = "unknown"
    try:
        with warnings.catch_warnings(action="ignore"):
            dataset = dcmread(path, force=True)
            syntax = _transfer_syntax(dataset).name
            return [pixel_array(dataset, index=frame) for frame in frames]
    except Exception as error:  # Each decoder has exceptions of its own.
        raise UndecodableError(syntax) from error


def same_pixels(first: Path, second: Path, frames: int) -> bool:
    """Whether two files hold one image, though a second export may have other UIDs or compression."""
    if filecmp.cmp(first, second, shallow=False):
        return True
    try:
        return np.array_equal(decode(first, list(range(frames))), decode(second, list(range(frames))))
    except UndecodableError:
        return False


def _transfer_syntax(dataset: Dataset) -> uid.UID:
    """The file's transfer syntax; a bare data set is given the one that it was found to be in."""
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return uid.UID(dataset.file_meta.TransferSyntaxUID)
