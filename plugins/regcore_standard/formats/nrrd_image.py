"""Readers of NRRD images, diffusion series and 3D Slicer's segmentations."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from regcore import Array, InputError, Labels, Series, component, match_labels
from regcore_standard.formats.gradients import read_gradients
from regcore_standard.formats.nrrd_file import Header, frame_times, read_header, read_nrrd, reading, signs_to_ras
from regcore_standard.formats.paths import NRRD_ENDINGS, ends_with
from regcore_standard.formats.structure_names import structures_named


@component
class NrrdReader:
    """A .nrrd or .nhdr file. Gradients come from its DWMRI keys, or from NAME.bval and NAME.bvec."""

    def accepts(self, path: Path) -> bool:
        return ends_with(path, NRRD_ENDINGS) and path.is_file()

    def read(self, path: Path) -> Series:
        voxels, grid, header = read_nrrd(path)
        if _segment_keys(header):
            return Series.on_grid([_flattened(voxels, header, path)[0]], grid)
        facts = _gradients(header, len(voxels), path) or read_gradients(path, grid, len(voxels))
        return Series.on_grid(voxels, grid, facts=facts, times_s=frame_times(header, len(voxels), path))


@component
class SegmentationReader:
    """Slicer's .seg.nrrd. Names such as "Myocardium" count. Where segments overlap, the smaller one wins."""

    def accepts(self, path: Path) -> bool:
        return NrrdReader().accepts(path) and bool(_segment_keys(read_header(path)))

    def read(self, path: Path, series: Series) -> Labels:
        layers, grid, header = read_nrrd(path)
        values, titles = _flattened(layers, header, path)
        return Labels(match_labels(Series.on_grid([values], grid), series, str(path)), structures_named(titles))


def _segment_keys(header: Header) -> list[str]:
    numbers = {int(match[1]) for key in header if (match := re.fullmatch(r"Segment(\d+)_(ID|Name)", key))}
    return [f"Segment{number}_" for number in sorted(numbers)]


def _flattened(layers: Array, header: Header, path: Path) -> tuple[Array, dict[int, str]]:
    """One label image, and each value's name. Values that layers share give way to the segments' order, from 1."""
    keys = _segment_keys(header)
    with reading(path):
        # Before Slicer 4.11 each segment had a layer to itself, and no stated value.
        stored = [int(header.get(f"{key}LabelValue", 1)) for key in keys]
        where = [int(header.get(f"{key}Layer", index)) for index, key in enumerate(keys)]
        sizes = [np.count_nonzero(layers[layer] == value) for layer, value in zip(where, stored, strict=True)]
    numbers = stored if len(set(stored)) == len(stored) else list(range(1, len(keys) + 1))
    values = np.zeros(layers.shape[1:], np.int32)
    for index in np.argsort(sizes)[::-1]:
        values[layers[where[index]] == stored[index]] = numbers[index]
    drawn = zip(numbers, keys, sizes, strict=True)
    return values, {number: header.get(f"{key}Name", "") for number, key, size in drawn if size}


def _gradients(header: Header, frames: int, path: Path) -> dict[str, Array]:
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
        directions = vectors @ header.get("measurement frame", np.eye(3)) * signs_to_ras(header, path)
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    return {"bvalue": bvalues, "direction": directions / np.where(lengths > 0, lengths, 1)}
