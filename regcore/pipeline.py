"""The one way through: read → segment → preprocess → stages → compose → resample once → analyse → write."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, overload

import attrs
from rich.progress import Progress

from regcore.context import Context
from regcore.data.grid import Array
from regcore.data.series import Series
from regcore.data.study import Study
from regcore.errors import InputError
from regcore.inputs.reading import Inputs, read_inputs
from regcore.inputs.segmenting import segmented
from regcore.inputs.sources import Source, paths_in
from regcore.protocols import Registration
from regcore.results import provenance
from regcore.results.edits import Edits, resume, revise
from regcore.results.folder import Replacement, as_folder, is_vacant, replacing
from regcore.results.migration import with_segmenter
from regcore.results.restoring import given_files, keep_given, restored
from regcore.results.result import Result
from regcore.results.storage import registration_files, storing
from regcore.results.writing import write_findings, write_spec
from regcore.runtime import running
from regcore.specs.spec import Spec, SpecSource, load_pipeline
from regcore.steps import analyse, check, prepare, resample, segment, segment_registered, solve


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
    """Register and analyse a series or a study, and write a result folder.

    Args:
        spec: A preset's name, a TOML file, a dictionary or a `Spec`.
        inputs: Paths, nibabel images, arrays, a `Series` or a `Study`. A lone array has its frames on the last axis.
        out: The result folder.
        labels: Integer labels of the reference frame, in any of those forms. They go by position to the series that
            they cover. Several may be a list, or a dictionary by the series' names.
        segments: Numbered regions to report by, given like `labels`.
        reference: The frame that the others are brought onto, counted from 0; by default the spec's.
        affine: For arrays, the 4×4 matrix from voxel indices to RAS millimetres.
        overrides: Changes to the spec, such as `{"stages.fit.steps": 50}`.
        seed: With `device`, `threads` and `progress`, as for `running`.
        overwrite: Replace a result at `out`. What `analyze` gave it is handed on, unless `discard_edits`.
        tag: Kept in the summary, for a caller that has to recognise the result later.
    """
    with (
        replacing(out, overwrite, paths_in(inputs)) as folder,
        running(seed=seed, device=device, threads=threads, progress=progress) as context,
    ):
        spec = load_pipeline(spec, overrides)
        given = read_inputs(spec, inputs, labels, segments, reference, affine, overrides)
        _run(spec, given, Edits.none(given.study), folder, context, tag, resuming=not discard_edits)
    return Result(out)


def _run(
    spec: Spec, given: Inputs, edits: Edits, folder: Replacement, context: Context, tag: str | None, resuming: bool
) -> None:
    if resuming and not is_vacant(folder.old):
        unedited, (spec, given, edits) = given.study, resume(folder, spec, given, context)
        keep_given(unedited, Edits(), edits, folder.new)

    study = segment(spec, given, context)
    check(spec, study)
    transforms, trace = solve(spec, prepared := prepare(spec, study), context)
    registrations = resample(spec, prepared, transforms)
    study, registrations = segment_registered(spec, study, registrations, given.series_unstated, context)
    with storing(registrations, study.main, trace, folder.new):  # side by side, which saves seconds
        findings = analyse(spec, study, registrations, context)

    about = provenance.of_run(spec, given.as_read, study, trace, context) | {"tag": tag}
    write_spec(spec, folder.new)
    write_findings(folder, study, findings, trace, about | {"edits": attrs.asdict(edits)}, given.paths)


def run_again(
    folder: str | Path,
    *,
    discard_edits: bool = False,
    out: str | Path | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: bool | Progress = False,
) -> Result:
    """Register the images that a result keeps once more, so that its edits guide the registration too.

    With `discard_edits` it goes back to what its run was given. A result at another `out` hands on its own edits.
    """
    summary = Result(folder).summary
    threads = threads or (summary["threads"] if discard_edits else None)  # which gives the run's numbers again
    with (
        replacing(out or folder, overwrite=True) as new,
        running(seed=summary["seed"], device=device, threads=threads, progress=progress) as context,
    ):
        spec, given, edits = restored(Result(folder), discard_edits)
        new.retained = () if discard_edits else given_files(given.study)
        _run(
            spec, given, edits, new, context, summary["tag"], resuming=new.old.resolve() != as_folder(folder).resolve()
        )
    return Result(out or folder)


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
    spec = attrs.evolve(whole := load_pipeline(spec), analyses={})
    with running(seed=seed, device=device, threads=threads) as context:
        study = prepare(whole, segmented(Study.of(series), spec, context))
        check(spec, study)
        transforms, _ = solve(spec, study, context)
        registrations = resample(spec, study, transforms)
    return registrations if isinstance(series, Study) else registrations[study.main]


def analyze(
    folder: str | Path | Result,
    *,
    labels: Source = None,
    segments: Source = None,
    overrides: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Result:
    """Measure a result again, in place. Its transforms stay as they are.

    The arguments are as for `run`, but `overrides` may change only `labels`, `analyses` and `duration_ms`.
    A `Result` is not read again, and is refused if its folder has changed since it was.
    """
    result = folder if isinstance(folder, Result) else Result(folder)
    folder, seed = result.folder, result.summary["seed"]
    with (
        replacing(folder, overwrite=True) as replacement,
        running(seed=seed, device="cpu", threads=threads, progress=progress) as context,
    ):
        if Result(folder).summary != result.summary:  # from now on, no other process can change it
            raise InputError(f"another process has changed {folder} meanwhile, so nothing was done")
        spec, study, edits = revise(result, labels, segments, overrides)

        check(spec, study)
        registrations = {name: attrs.evolve(result.of(name).registration, series=study[name]) for name in study}
        findings = analyse(spec, study, registrations, context)

        stored = with_segmenter(result.summary, result.folder, study)
        about = provenance.of_reanalysis(stored, spec, context) | {"edits": attrs.asdict(edits)}
        replacement.retained = (*registration_files(study), *given_files(study))
        keep_given(result.study, Edits.of(result), edits, replacement.new)
        write_spec(spec, replacement.new, registered_by=result.folder)
        write_findings(replacement, study, findings, result.trace, about, paths={})
    return Result(folder)
