"""From what the user gave (paths, arrays, nibabel images) to one checked series."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regcore.data.grid import Array, Grid
from regcore.data.nifti import read_nifti
from regcore.data.series import Labels, Series, check_size
from regcore.errors import InputError
from regcore.inputs.labels import match_labels, match_other_frames, shares_voxels
from regcore.protocols import Reader, ReadsMany
from regcore.specs.registry import registry
from regcore.specs.spec import Spec, SpecSource, load_spec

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
    path = _existing(source)
    return _reader_of(path, readers or {}).read(path)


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
    inputs = _in_frame_order(inputs)
    paths = [_existing(source) for source in inputs if isinstance(source, str | os.PathLike)]
    readers = [_reader_of(path, spec.readers) for path in paths]
    for key in overridden:
        table, name, *_ = (*key.split("."), "")
        if table == "readers" and name in spec.readers and spec.readers[name] not in readers:
            raise InputError(f"{key} would have no effect, as the {name} reader reads none of the inputs; leave it out")
    # Two files are a pair; more, of a format such as DICOM, are the pieces of one scan.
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
        names = [_name(source, f"input {index}") for index, source in enumerate(inputs)]
    for part, name in zip(parts, names, strict=True):
        _check_voxels(part, name)
    series = parts[0] if len(parts) == 1 else _join(parts)
    _check_geometry(series, names[0])
    any_array = any(isinstance(source, np.ndarray) for source in inputs)
    if affine is not None and not any_array and not series.grid.matches(Grid(series.grid.shape, affine)):
        raise InputError(f"affine= is for arrays, and {names[0]} has another of its own; leave it out")
    if reference is not None and not isinstance(reference, int | np.integer):
        raise InputError(f"the reference must be a frame's number, not {reference!r}")
    return _check_contrast(_with_reference(series, spec.reference if reference is None else int(reference)), names)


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


def _in_frame_order(inputs: Sequence[Source]) -> Sequence[Source]:
    """A shell expands `frame*.nii` to 1, 10, 2; such files go by their numbers. Any other order is the user's."""
    pieces = [re.split(r"(\d+)", _name(source, "")) for source in inputs]
    if len(inputs) < 3 or len({tuple(parts[::2]) for parts in pieces}) > 1:
        return inputs
    numbers = [parts[1::2] for parts in pieces]
    # Locales differ on whether 1 comes before or after 10.
    if numbers not in (sorted(numbers), sorted(numbers, key=lambda texts: [text + "~" for text in texts])):
        return inputs
    return [inputs[index] for index in sorted(range(len(inputs)), key=lambda index: list(map(int, numbers[index])))]


def _existing(source: str | os.PathLike[str]) -> Path:
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return path


def _reader_of(path: Path, configured: Mapping[str, Reader]) -> Reader:
    reader: Reader | None = next(_willing("reader", path, configured), None)
    if reader is None:
        formats = ", ".join(entry.name for entry in registry().entries("reader"))
        fault = "holds no image in a format" if path.is_dir() else "is in no format"
        raise InputError(f"{path} {fault} that regcore reads ({formats})")
    return reader


def _willing(kind: str, path: Path, configured: Mapping[str, Any]) -> Iterator[Any]:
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


def _name(source: Source, otherwise: str) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else otherwise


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


def _join(parts: list[Series]) -> Series:
    frames = [frame for part in parts for frame in part.frames]
    check_size("the joined input", [sum(frame.size for frame in frames) // len(frames)], len(frames))
    shared = [name for name in parts[0].facts if all(name in part.facts for part in parts)]
    lost = sorted({name for part in parts for name in part.facts} - set(shared))
    notes = [note for part in parts for note in part.notes]
    notes += [f"Only some inputs have {' and '.join(lost)}, so none is used."] if lost else []
    return Series(
        frames=frames,
        grids=tuple(grid for part in parts for grid in part.grids),
        facts={name: np.concatenate([part.facts[name] for part in parts]) for name in shared},
        notes=tuple(dict.fromkeys(notes)),
    )


def _check_voxels(series: Series, name: str) -> None:
    for index, frame in enumerate(series.frames):
        if not np.isfinite(frame).all():
            raise InputError(
                f"{name} is NaN or infinite in {np.count_nonzero(~np.isfinite(frame)):,} of frame {index}'s voxels; "
                "replace them, with 0 for instance"
            )


def _check_geometry(series: Series, name: str) -> None:
    if len(series) < 2:
        raise InputError(
            f"{name} has one frame, and registration needs two or more. Give further files, or, "
            "if its third axis is time, store it with shape X × Y × 1 × frames."
        )
    first = series.grids[0]
    for index, grid in enumerate(series.grids):
        if grid.ndim < 2:
            raise InputError(f"frame {index} has shape {grid.shape}, which is neither a slice nor a volume")
        if grid.ndim != first.ndim:
            raise InputError(f"frame 0 is {first.ndim}D and frame {index} is {grid.ndim}D; they must be alike")
        apart = abs(first.to_index(grid.centre)[first.slice_axis])
        if grid.ndim == 2 and (abs(grid.normal @ first.normal) < 0.999 or apart > 0.5):
            raise InputError(f"frames 0 and {index} are slices in different planes, so they cannot be registered")


def _with_reference(series: Series, choice: int | str) -> Series:
    if choice == "brightest":
        choice = int(np.argmax([frame.mean() for frame in series.frames]))
        if choice:
            series = series.with_notes(
                f"The reference is frame {choice}, the brightest. For labels drawn on another, run with --reference N."
            )
    if isinstance(choice, str):
        return series
    if not 0 <= choice < len(series):
        raise InputError(f"reference frame {choice} is out of range: the frames are 0 to {len(series) - 1}")
    return attrs.evolve(series, reference=choice)


def _check_contrast(series: Series, names: list[str]) -> Series:
    blank = [index for index, frame in enumerate(series.frames) if frame.min() == frame.max()]
    if series.reference in blank or len(blank) == len(series) - 1:
        index = series.reference if series.reference in blank else blank[0]
        name = names[index] if len(names) == len(series) else f"frame {index} of {', '.join(names)}"
        raise InputError(f"{name} is a constant image, so there is nothing in it to register")
    return series.with_notes(*(f"Frame {index} is blank; its motion cannot be measured." for index in blank))


def _read_labels(source: Source, series: Series, spec: Spec, otherwise: str) -> tuple[Labels, Grid]:
    """The labels on the series' grid, and the grid that they came on."""
    if isinstance(source, Labels):
        return source, series.grid
    if isinstance(source, np.ndarray):
        values = np.atleast_3d(source)
        if values.shape[:3] != series.grid.shape:
            raise InputError(f"{otherwise} have shape {source.shape} and the reference frame {series.grid.shape}")
        source = Series.on_grid(np.moveaxis(values.reshape(*series.grid.shape, -1), -1, 0), series.grid)
    elif isinstance(source, str | os.PathLike):
        path = _existing(source)
        for reader in _willing("label-reader", path, {}):
            return reader.read(path, series), series.grid
    drawn, name = read_image(source, spec.readers), _name(source, otherwise)
    return Labels(match_labels(drawn, series, name), other_frames=match_other_frames(drawn, series, name)), drawn.grid
