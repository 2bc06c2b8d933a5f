"""The reader of NRRD images, diffusion series and 3D Slicer's layered segmentations."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from regcore import Array, InputError, Series, component
from regcore_standard.formats.gradients import with_gradients
from regcore_standard.formats.nrrd_file import NrrdHeader, frame_times, read_nrrd, reading, signs_to_ras
from regcore_standard.formats.paths import NRRD_ENDINGS, ends_with

_ROUNDING = 1e-3
_SIGNATURE_WITHIN_BYTES = 512
_RIGHT_ANGLES_WITHIN = 0.01  # as a cosine: about half a degree


@component
class NrrdReader:
    """A .nrrd or .nhdr file. Gradients come from its DWMRI keys, or from NAME.bval and NAME.bvec."""

    def accepts(self, path: Path) -> bool:
        return ends_with(path, NRRD_ENDINGS) and path.is_file()

    def read(self, path: Path) -> Series:
        voxels, grid, header = read_nrrd(path)
        if segment_keys(header):
            return Series.on_grid(flattened_segments(voxels, header, path)[0], grid)
        facts = _gradients(header, len(voxels), path)
        series = Series.on_grid(voxels, grid, facts=facts, times_s=frame_times(header, len(voxels), path))
        return series if facts else with_gradients(series, path)


def segment_keys(header: NrrdHeader) -> list[str]:
    """The prefix of each Slicer segment's keys, such as `Segment0_`; none in a plain image."""
    numbers = {int(match[1]) for key in header if (match := re.fullmatch(r"Segment(\d+)_(ID|Name)", key))}
    return [f"Segment{number}_" for number in sorted(numbers)]


def flattened_segments(layers: Array, header: NrrdHeader, path: Path) -> tuple[Array, dict[int, str]]:
    """(F, X, Y, Z) labels, and each value's name. Values that layers share give way to the segments' order, from 1.

    Where all segments lie in layer 0, the file's further axis holds frames.
    """
    keys = segment_keys(header)
    with reading(path):
        # Before Slicer 4.11 each segment had a layer to itself, and no stated value.
        stored = [int(header.get(f"{key}LabelValue", 1)) for key in keys]
        where = [int(header.get(f"{key}Layer", index)) for index, key in enumerate(keys)]
        layers = layers[:, None] if any(where) else layers[None]
        sizes = [np.count_nonzero(layers[layer] == value) for layer, value in zip(where, stored, strict=True)]
        numbers = stored if len(set(stored)) == len(stored) else list(range(1, len(keys) + 1))
        values = np.zeros(layers.shape[1:], np.int32)
        for index in np.argsort(sizes)[::-1]:
            values[layers[where[index]] == stored[index]] = numbers[index]
    drawn = zip(numbers, keys, sizes, strict=True)
    return values, {number: header.get(f"{key}Name", "") for number, key, size in drawn if size}


def _gradients(header: NrrdHeader, frames: int, path: Path) -> dict[str, Array]:
    """NA-MIC's convention: the longest vector has the stated b-value, and b goes with the square of the length."""
    if "DWMRI_b-value" not in header:
        return {}
    keys = [f"DWMRI_gradient_{frame:04}" for frame in range(frames)]
    if missing := [key for key in keys if key not in header]:
        raise InputError(f"{path} has no {missing[0]}; save it with one gradient for each frame, not B-matrices")
    with reading(path):
        vectors = np.array([header[key].split() for key in keys], dtype=np.float64)
        lengths = np.linalg.norm(vectors, axis=1)
        bvalues = float(header["DWMRI_b-value"]) * (lengths / (lengths.max() or 1)) ** 2
        directions = vectors @ _measurement_frame(header, path) * signs_to_ras(header, path)
        if not (np.isfinite(directions).all() and np.isfinite(bvalues).all() and bvalues.min() >= 0):
            raise ValueError("a b-value or a gradient is not a number, or b is negative")
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        return {"bvalue": bvalues, "direction": directions / np.where(lengths > 0, lengths, 1)}


def _measurement_frame(header: NrrdHeader, path: Path) -> Array:
    """(3, 3): its rows are the axes of the gradients, in the file's space."""
    frame = np.array(header.get("measurement frame", np.eye(3)), dtype=np.float64)
    steps = np.array([step for step in header.get("space directions", ()) if np.isfinite(step).all()])
    # dcm2niix means the image's axes, but divides by the voxel sizes along the columns, and not along the rows.
    if steps.shape == (3, 3) and np.allclose(frame, steps / np.linalg.norm(steps, axis=1), rtol=0, atol=_ROUNDING):
        with path.open("rb") as file:
            signed = b"\n# dcm2niix" in file.read(_SIGNATURE_WITHIN_BYTES)
        if signed or not np.allclose(frame @ frame.T, np.eye(3), rtol=0, atol=_RIGHT_ANGLES_WITHIN):
            # It also lists FSL's vectors as they are, with their first component negated on right-handed axes.
            frame = steps * [[-1 if np.linalg.det(steps) > 0 else 1], [1], [1]]
    frame = frame / np.linalg.norm(frame, axis=1, keepdims=True)
    if not np.allclose(frame @ frame.T, np.eye(3), rtol=0, atol=_RIGHT_ANGLES_WITHIN):
        raise InputError(
            f"{path}: the axes of its measurement frame are not at right angles, so its gradients' directions are "
            "unknown. Give the DICOM files, or NIfTI with .bval and .bvec."
        )
    return np.asarray(frame)
