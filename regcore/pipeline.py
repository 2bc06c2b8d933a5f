"""The one way through: read → segment → preprocess → stages → compose → resample once → analyse → write."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, overload

import attrs

from regcore import steps
from regcore.data.grid import Array
from regcore.data.series import Series
from regcore.data.staging import recover
from regcore.data.study import Study
from regcore.errors import InputError
from regcore.inputs.labelling import all_by_position, with_study_labels
from regcore.inputs.reading import Source, listed, read_frames
from regcore.inputs.segmenting import segmented
from regcore.protocols import Registration
from regcore.results import provenance
from regcore.results.edits import resume, revise
from regcore.results.folder import as_folder, check_destination, is_vacant, replacing
from regcore.results.publishing import study_without_paths, without_paths
from regcore.results.result import Result
from regcore.results.storage import registration_files, storing
from regcore.results.writing import write_findings, write_spec
from regcore.runtime import running
from regcore.specs.spec import SpecSource, load_pipeline, overridden_keys


def run(
    spec: SpecSource,
    *inputs: Source,
    out: str | Path,
    labels: Source = None,
    segments: Source = None,
    reference: int | None = None,
    affine: Array | None = None,
    overrides: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
    overwrite: bool = False,
    discard_edits: bool = False,
    progress: bool = False,
    tag: str | None = None,
) -> Result:
    """Register and analyse a series or a study, and write the result folder `out`.

    Inputs, labels and segments are paths, nibabel images or numpy arrays; arrays need `affine`. Labels and segments
    go by position to the series that they cover. They may be a list, or a dictionary by the series' names.
    A result that `overwrite` replaces hands on what was given to `analyze`, unless `discard_edits`.
    `tag` is kept in the summary, for a caller that has to recognise the result later.
    """
    out, inputs, overridden = as_folder(out), listed(inputs), overridden_keys(overrides)
    sources = (inputs, labels, segments)
    recover(out)
    check_destination(out, overwrite, inputs)
    spec = load_pipeline(spec, overrides)
    with running(seed=seed, device=device, threads=threads, progress=progress) as context:
        as_read = read_frames(spec, inputs, reference, affine, overridden)
        study = with_study_labels(as_read, attrs.evolve(spec, labels=None), labels, segments)
        earlier = None if discard_edits or is_vacant(out) else Result(out)
        start = resume(earlier, spec, study, overridden, reference)
        spec, study = start.spec, start.labelled(context, find_frame=labels is not None and reference is None)
        steps.check(spec, study)

        started = time.perf_counter()
        transforms, trace = steps.solve(spec, study, context)
        about = provenance.of_run(spec, context, time.perf_counter() - started) | {
            "tag": tag,
            "edits": attrs.asdict(start.edits),
            "registration_notes": without_paths([*provenance.reading_notes(as_read, study), *context.notes], sources),
        }
        study = study_without_paths(attrs.evolve(study, series={name: study[name] for name in transforms}), sources)
        registrations = steps.resample(spec, study, transforms)
        by_position = all_by_position(labels) and not start.edits.parts
        study, registrations = steps.segment_registered(spec, study, registrations, context, by_position)

        with replacing(out, precious=start.superseded) as replacement:
            with storing(registrations, study.main, trace, replacement.new):
                findings = steps.analyse(spec, study, registrations, context)
            write_spec(spec, replacement.new)
            about["notes"] = without_paths([*study.all_notes, *context.notes, *start.notes], sources)
            check_destination(out, overwrite)  # it may have been filled meanwhile
            write_findings(replacement, study, findings, trace, about)
    return Result(out)


@overload
def register(
    spec: SpecSource, series: Series, *, seed: int = 0, device: str = "auto", threads: int | None = None
) -> Registration: ...
@overload
def register(
    spec: SpecSource, series: Study, *, seed: int = 0, device: str = "auto", threads: int | None = None
) -> dict[str, Registration]: ...
def register(
    spec: SpecSource, series: Series | Study, *, seed: int = 0, device: str = "auto", threads: int | None = None
) -> Registration | dict[str, Registration]:
    """Register in memory, with no analysis and no folder: a series from `read_series`, or each of `read_study`'s."""
    if not isinstance(series, Series | Study):
        raise InputError(f"register takes what read_series or read_study gives, not {type(series).__name__}")
    spec = attrs.evolve(load_pipeline(spec), analyses={})
    with running(seed=seed, device=device, threads=threads) as context:
        study = segmented(Study.of(series), spec, context)
        steps.check(spec, study)
        registrations = steps.resample(spec, study, steps.solve(spec, study, context)[0])
    return registrations if isinstance(series, Study) else registrations[study.main]


def analyze(
    folder: str | Path,
    *,
    labels: Source = None,
    segments: Source = None,
    overrides: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Result:
    """Measure a result again, in place, with other labels or analysis options. The transforms stay as they are."""
    recover(as_folder(folder))
    result = Result(folder)
    with running(seed=result.summary["seed"], device="cpu", threads=threads, progress=progress) as context:
        start = revise(result, labels, segments, overrides)
        spec, study = start.spec, study_without_paths(start.study, (labels, segments))
        steps.check(spec, study)
        registrations = {name: attrs.evolve(result.of(name).registration, series=study[name]) for name in study}
        findings = steps.analyse(spec, study, registrations, context)
        about = provenance.of_reanalysis(result.summary, spec) | {
            "edits": attrs.asdict(start.edits),
            "notes": list(dict.fromkeys([*study.all_notes, *context.notes])),
        }
        with replacing(result.folder, retained=registration_files(study)) as replacement:
            write_spec(spec, replacement.new, registered_by=result.folder)
            write_findings(replacement, study, findings, result.trace, about)
    return Result(folder)
