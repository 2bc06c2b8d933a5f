"""From what the user gave (paths, arrays, nibabel images) to one checked series."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import attrs
import numpy as np

from regcore.data.grid import Array, Grid
from regcore.data.series import Labels, Series, check_size
from regcore.errors import InputError
from regcore.inputs.checks import check_contrast, check_geometry, check_spacing, check_voxels
from regcore.inputs.labels import labels_from, shares_voxels
from regcore.inputs.ordering import in_frame_order, joined, with_reference
from regcore.inputs.sources import Source as Source, existing, name_of, read_image as read_image, reader_of, willing
from regcore.protocols import ReadsMany
from regcore.specs.spec import Spec, SpecSource, load_spec


def read_series(
    spec: SpecSource,
    inputs: Sequence[Source] | Source,
    *,
    labels: Source = None,
    segments: Source = None,
    reference: int | None = None,
    affine: Array | None = None,
) -> Series:
    """Read, join and check the inputs, as `run` does. A lone array has its frames on the last axis."""
    spec = load_spec(spec)
    return with_labels(read_frames(spec, listed(inputs), reference, affine), spec, labels, segments)


def listed(inputs: Sequence[Source] | Source) -> tuple[Source, ...]:
    """One input, several, or lists of them, as one tuple."""
    if isinstance(inputs, list | tuple):
        return tuple(source for item in inputs for source in listed(item))
    return (inputs,)


def read_frames(
    spec: Spec, inputs: Sequence[Source], reference: int | None, affine: Array | None, overridden: Iterable[str] = ()
) -> Series:
    """`overridden` are the spec's keys that the user has just set; a reader's must then take effect."""
    if not inputs:
        raise InputError("give at least one image")
    inputs = in_frame_order(inputs)
    paths = [existing(source) for source in inputs if isinstance(source, str | os.PathLike)]
    readers = [reader_of(path, spec.readers) for path in paths]
    for key in overridden:
        table, name, *_ = (*key.split("."), "")
        if table == "readers" and name in spec.readers and spec.readers[name] not in readers:
            raise InputError(f"{key} would have no effect, as the {name} reader reads none of the inputs; leave it out")
    # Two files are a pair; more, of a reader that joins its own, are the pieces of one scan.
    pieces = len(inputs) == len(paths) > 2 and all(map(Path.is_file, paths)) and len(set(map(type, readers))) == 1
    if pieces and isinstance(readers[0], ReadsMany):
        parts, names = [readers[0].read_all(paths)], [f"the {len(paths)} files"]
    else:
        from_files = (reader.read(path) for reader, path in zip(readers, paths, strict=True))
        parts = [
            next(from_files)
            if isinstance(source, str | os.PathLike)
            else _from_memory(source, affine, len(inputs) == 1)
            for source in inputs
        ]
        names = [name_of(source, f"input {index}") for index, source in enumerate(inputs)]
    for part, name in zip(parts, names, strict=True):
        check_voxels(part, name)
        check_spacing(part, name)
    series = parts[0] if len(parts) == 1 else joined(parts)
    check_geometry(series, names[0])
    series = with_times(series, spec)
    any_array = any(isinstance(source, np.ndarray) for source in inputs)
    if affine is not None and not any_array and not series.grid.matches(Grid(series.grid.shape, affine)):
        raise InputError(f"affine= is for arrays, and {names[0]} has another of its own; leave it out")
    if reference is not None and not isinstance(reference, int | np.integer):
        raise InputError(f"the reference must be a frame's number, not {reference!r}")
    return check_contrast(with_reference(series, spec.reference if reference is None else int(reference)), names)


def with_times(series: Series, spec: Spec) -> Series:
    """The series with its frames spread evenly over the spec's `duration_ms`, if that is set."""
    if spec.duration_ms is None:
        return series
    interval_ms = spec.duration_ms / len(series)
    notes = [note for note in series.notes if "time from frame to frame" not in note]  # no longer true
    notes.append(f"The time from frame to frame is {interval_ms:.4g} ms, as duration_ms is {spec.duration_ms:g}.")
    return attrs.evolve(series, times_s=np.arange(len(series)) * interval_ms / 1000, notes=tuple(notes))


def with_labels(series: Series, spec: Spec, labels: Source = None, segments: Source = None) -> Series:
    """The series with labels and segments read onto its grid, and its structures named."""
    found = series.labels
    if labels is not None:
        found, drawn_on = _read_labels(labels, series, spec, "the labels")
        if not shares_voxels(drawn_on, series.grid):
            series = series.with_notes(
                "The labels were drawn on other voxels than these images', and are matched by position. "
                "Check in the report that they fit."
            )
    if found and found.segments is None and series.labels:  # new labels leave the segments as they were
        found = attrs.evolve(found, segments=series.labels.segments)
    if segments is not None:
        regions, _ = _read_labels(segments, series, spec, "the segments")
        values = regions.values if regions.segments is None else regions.segments
        found = attrs.evolve(found or Labels((values > 0).astype(np.int32)), segments=values)
    series = attrs.evolve(series, labels=found)
    return series if found is None or spec.labels is None else spec.labels.name_labels(series)


def _from_memory(voxels: Source, affine: Array | None, alone: bool) -> Series:
    if not isinstance(voxels, np.ndarray):
        return read_image(voxels)
    if affine is None:
        raise InputError("an array needs its geometry: pass affine=, the 4×4 matrix from voxels to RAS mm")
    frames = np.moveaxis(voxels, -1, 0) if alone else voxels[None]
    if frames.ndim not in (3, 4) or voxels.dtype.kind not in "iufb":
        raise InputError(f"expected 2D or 3D frames of real numbers, not {voxels.dtype} of shape {voxels.shape}")
    check_size("the array", frames.shape[1:], len(frames))
    return Series.on_grid(frames, Grid(frames.shape[1:], affine))


def _read_labels(source: Source, series: Series, spec: Spec, otherwise: str) -> tuple[Labels, Grid]:
    """The labels on the series' grid, and the grid that they came on."""
    if isinstance(source, Labels):
        return source, series.grid
    if isinstance(source, np.ndarray):
        values = np.atleast_3d(source)
        if values.shape == (*series.grid.shape[:2], len(series)) and series.grid.shape[2] == 1:
            values = values[:, :, None]
        if values.shape[:3] != series.grid.shape:
            raise InputError(f"{otherwise} have shape {source.shape} and the reference frame {series.grid.shape}")
        source = Series.on_grid(np.moveaxis(values.reshape(*series.grid.shape, -1), -1, 0), series.grid)
    elif isinstance(source, str | os.PathLike):
        path = existing(source)
        for reader in willing("label-reader", path, {}):
            return reader.read(path, series), series.grid
    drawn, name = read_image(source, spec.readers), name_of(source, otherwise)
    check_spacing(drawn, name)
    return labels_from(drawn, series, name), drawn.grid
