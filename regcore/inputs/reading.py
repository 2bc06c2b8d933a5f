"""From what the user gave (paths, arrays, nibabel images) to a checked study."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regcore.data.grid import Array, Grid
from regcore.data.paths import without_paths
from regcore.data.series import Series, check_size
from regcore.data.study import Study
from regcore.errors import InputError
from regcore.inputs.checks import check_contrast, check_geometry, check_spacing, check_voxels
from regcore.inputs.labelling import all_by_position, with_named_structures, with_study_labels
from regcore.inputs.ordering import in_frame_order, joined, with_reference
from regcore.inputs.sources import Source, existing, listed, name_of, paths_in, read_image, reader_of
from regcore.protocols import ReadsMany, ReadsStudy
from regcore.specs.registry import registry
from regcore.specs.spec import Spec, SpecSource, load_spec, overridden_keys


@attrs.frozen(kw_only=True)
class Inputs:
    """What a run was given."""

    study: Study
    """With the user's labels, whose structures are not yet named."""
    as_read: Study
    """Without them, so that its notes hold whatever labels come later."""
    frame_unstated: Collection[str]
    """The series whose labels may have been drawn on another frame than the reference."""
    series_unstated: bool
    """Whether the labels came by position alone, and so may have gone to a series that they were not drawn on."""
    reference_stated: bool
    overridden: Collection[str]
    """The spec's dotted keys that the user has just set."""
    paths: Mapping[Path, str]
    """The user's files, as `without_paths` takes them."""


def read_inputs(
    spec: Spec,
    inputs: Source,
    labels: Source,
    segments: Source,
    reference: int | None,
    affine: Array | None,
    overrides: Mapping[str, Any] | None = None,
) -> Inputs:
    """Read, arrange and check a run's inputs. No note that comes out of here holds one of their paths."""
    overridden, stated = overridden_keys(overrides), reference is not None or isinstance(spec.reference, int)
    paths = dict.fromkeys(paths_in([inputs, labels, segments]), "input")
    as_read = _without_paths(_read_frames(spec, listed(inputs), reference, affine, overridden), paths)
    return Inputs(
        study=with_study_labels(as_read, spec, labels, segments),
        as_read=as_read,
        frame_unstated=() if labels is None or stated else list(as_read),
        series_unstated=all_by_position(labels),
        reference_stated=stated,
        overridden=overridden,
        paths=paths,
    )


def read_study(
    spec: SpecSource,
    inputs: Sequence[Source] | Source,
    *,
    labels: Source = None,
    segments: Source = None,
    reference: int | None = None,
    affine: Array | None = None,
) -> Study:
    """Read, arrange and check the inputs, as `run` does, which takes the same arguments."""
    spec = load_spec(spec)
    return with_named_structures(read_inputs(spec, inputs, labels, segments, reference, affine).study, spec)


def read_series(
    spec: SpecSource,
    inputs: Sequence[Source] | Source,
    *,
    labels: Source = None,
    segments: Source = None,
    reference: int | None = None,
    affine: Array | None = None,
) -> Series:
    """The main series of `read_study`, with the study's notes."""
    study = read_study(spec, inputs, labels=labels, segments=segments, reference=reference, affine=affine)
    others = ", ".join(name for name in study if name != study.main)
    notes = [*study.notes, *study.main_series.notes, *([f"read_study also gives {others}."] if others else [])]
    return attrs.evolve(study.main_series, notes=tuple(notes))


def _without_paths(study: Study, paths: Mapping[Path, str]) -> Study:
    def clean(notes: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(without_paths(note, paths) for note in notes))

    study = attrs.evolve(study, notes=clean(study.notes))
    return study.with_each(lambda _, series: attrs.evolve(series, notes=clean(series.notes)))


def _read_frames(
    spec: Spec, inputs: Sequence[Source], reference: int | None, affine: Array | None, overridden: Iterable[str]
) -> Study:
    if not inputs:
        raise InputError("give at least one image")
    if reference is not None and not isinstance(reference, int | np.integer):
        raise InputError(f"the reference must be a frame's number, not {reference!r}")
    study, names = _read(spec, in_frame_order(inputs), affine, overridden)
    grid, any_array = study.main_series.grid, any(isinstance(source, np.ndarray) for source in inputs)
    if affine is not None and not any_array and not grid.matches(Grid(grid.shape, affine)):
        raise InputError(f"affine= is for arrays, and {names[0]} has another of its own; leave it out")
    study = with_times(spec.arranger.arrange(study) if spec.arranger else study, spec)
    choice, main = spec.reference if reference is None else int(reference), study.main_series
    for name in sorted(study, key=study.main.__ne__):
        series, called = study[name], names if len(study) == 1 else ["the series"]
        with study.naming(name):
            check_geometry(series, called[0])
            own = choice if isinstance(choice, str) or series is main else _at_same_phase(choice, main, series)
            study = study.with_series({name: check_contrast(with_reference(series, own), called)})
    return study


def _read(
    spec: Spec, inputs: Sequence[Source], affine: Array | None, overridden: Iterable[str]
) -> tuple[Study, list[str]]:
    """The study as it comes, and what to call the inputs in a message."""
    paths = [existing(source) for source in inputs if isinstance(source, str | os.PathLike)]
    readers = [reader_of(path, spec.readers) for path in paths]
    for key in overridden:
        table, name, *_ = (*key.split("."), "")
        if table == "readers" and name in spec.readers and spec.readers[name] not in readers:
            raise InputError(f"{key} would have no effect, as the {name} reader reads none of the inputs; leave it out")
    reader = readers[0] if len(inputs) == len(paths) and len(set(map(type, readers))) == 1 else None
    # Two files are a pair; more, of a reader that joins its own, are the pieces of one examination.
    pieces = len(paths) > 2 and all(map(Path.is_file, paths)) and isinstance(reader, ReadsMany)
    names = [f"the {len(paths)} files"] if pieces else [name_of(one, f"input {n}") for n, one in enumerate(inputs)]
    if len(inputs) == 1 and isinstance(inputs[0], Study):
        study = inputs[0]
    elif spec.arranger and isinstance(reader, ReadsStudy) and (pieces or len(paths) == 1):
        study = reader.read_study(paths)
    elif pieces and isinstance(reader, ReadsMany):
        study = Study.of(reader.read_all(paths))
    else:
        from_files = (own.read(path) for own, path in zip(readers, paths, strict=True))
        parts = [
            next(from_files)
            if isinstance(source, str | os.PathLike)
            else _from_memory(source, affine, len(inputs) == 1)
            for source in inputs
        ]
        for part, name in zip(parts, names, strict=True):
            check_voxels(part, name)
            check_spacing(part, name)
        study = registry().load("python", "assemble_study")(parts) if parts[1:] else Study.of(parts[0])
        return study if spec.arranger or len(study) == 1 else Study.of(joined(parts)), names
    for name, series in study.items():
        with study.naming(name):
            check_voxels(series, names[0])
            check_spacing(series, names[0])
    return study, names


def _at_same_phase(frame: int, main: Series, series: Series) -> int:
    """The frame of a series at the same share of its cycle. Frames that have no times go by their numbers."""
    timed = main.times_s is not None and series.times_s is not None
    return round(frame * len(series) / len(main)) % len(series) if timed else frame


def with_times(study: Study, spec: Spec) -> Study:
    """The study with each series' frames spread evenly over the spec's `duration_ms`, if that is set."""
    if spec.duration_ms is None:
        return study

    def still_true(notes: Iterable[str]) -> tuple[str, ...]:
        return tuple(note for note in notes if "time from frame to frame" not in note)

    timed = {}
    for name, series in study.items():
        interval_ms = spec.duration_ms / len(series)
        note = f"The time from frame to frame is {interval_ms:.4g} ms, as duration_ms is {spec.duration_ms:g}."
        times_s = np.arange(len(series)) * interval_ms / 1000
        timed[name] = attrs.evolve(series, times_s=times_s, notes=(*still_true(series.notes), note))
    return attrs.evolve(study, series=timed, notes=still_true(study.notes))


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
