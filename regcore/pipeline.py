"""The one way through: read → segment → preprocess → stages → compose → resample once → analyse → write."""

from __future__ import annotations

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import tomli_w
import torch

from regcore.context import Context
from regcore.data.grid import Array
from regcore.data.series import Series
from regcore.data.staging import recover
from regcore.errors import InputError, RegcoreError, SpecError
from regcore.inputs.reading import Source, listed, read_frames, with_labels, with_times
from regcore.inputs.segmenting import on_labelled_frame, segmented
from regcore.protocols import Checks, Registration
from regcore.results.edits import Edits, Resumed, resume
from regcore.results.folder import as_folder, check_destination, is_vacant, replacing
from regcore.results.publishing import FILES, published, without_paths
from regcore.results.result import ANALYSIS_KEYS, Result, analyse
from regcore.results.storage import round_like_input, save_images, save_transform
from regcore.results.trace import Trace, preview
from regcore.results.writing import write_findings
from regcore.runtime import running
from regcore.specs.registry import DISTRIBUTION, registry
from regcore.specs.spec import Spec, SpecSource, components_of, load_pipeline, overridden_keys
from regcore.specs.toml import read_toml
from regcore.transforms.resampling import warp
from regcore.transforms.transform import Transform, compose

_LEAST_SIDE = 4
_REGISTRATION_FILES = ("transform.safetensors", "trace.safetensors", "registered.nii.gz", "input/frame", FILES)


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
    """Register and analyse a series, and write the result folder `out`.

    Inputs, labels and segments are paths, nibabel images or numpy arrays; arrays need `affine`.
    A result that `overwrite` replaces hands on what was given to `analyze`, unless `discard_edits`.
    `tag` is kept in the summary, for a caller that has to recognise the result later.
    """
    out, inputs, overridden = as_folder(out), listed(inputs), overridden_keys(overrides)
    recover(out)
    check_destination(out, overwrite, inputs)
    spec = load_pipeline(spec, overrides)
    with running(seed=seed, device=device, threads=threads, progress=progress) as context:
        series = read_frames(spec, inputs, reference, affine, overridden)
        reading_notes = series.notes
        series = with_labels(series, attrs.evolve(spec, labels=None), labels, segments)
        if discard_edits or is_vacant(out):
            start = Resumed(spec=spec, series=series, edits=Edits.none(series))
        else:
            stated = reference is not None or isinstance(spec.reference, int)
            start = resume(Result(out), spec, series, overridden, stated)
        spec, series = start.spec, _labelled(start, context, find_frame=labels is not None and reference is None)
        _check(spec, series)
        started = time.perf_counter()
        transform, trace = _solve(spec, series, context)
        sources = (*inputs, labels, segments)
        about = _provenance(spec) | {
            "tag": tag,
            "edits": attrs.asdict(start.edits),
            "registration_notes": without_paths([*reading_notes, *context.notes], sources),
            "registration_seconds": round(time.perf_counter() - started, 3),
            "seed": context.seed,
            "threads": torch.get_num_threads(),
            "device": context.device.type,
        }
        series = attrs.evolve(series, notes=tuple(without_paths(series.notes, sources)))
        registration = _resampled(spec, series, transform)
        round_like_input(registration.registered, series)
        with replacing(out, precious=start.superseded) as replacement:
            folder = replacement.new
            with ThreadPoolExecutor(1) as writer:  # compression runs beside the analysis
                written = writer.submit(save_images, registration, folder)
                findings = analyse(spec, registration, context)
                written.result()
            save_transform(registration.transform, folder / "transform.safetensors")
            trace.save(folder / "trace.safetensors")
            (folder / "spec.toml").write_text(tomli_w.dumps(published(spec, into=folder)), encoding="utf-8")
            about["notes"] = without_paths([*series.notes, *context.notes, *start.notes], sources)
            check_destination(out, overwrite)  # it may have been filled meanwhile
            write_findings(replacement, series, findings, trace, about)
    return Result(out)


def register(
    spec: SpecSource, series: Series, *, seed: int = 0, device: str = "auto", threads: int | None = None
) -> Registration:
    """Register a series from `read_series` in memory: no analysis, and no folder."""
    if not isinstance(series, Series):
        raise InputError(f"register takes the Series that read_series gives, not {type(series).__name__}")
    spec = attrs.evolve(load_pipeline(spec), analyses={})
    with running(seed=seed, device=device, threads=threads) as context:
        series = segmented(series, spec, context)
        _check(spec, series)
        return _resampled(spec, series, _solve(spec, series, context)[0])


def analyze(
    folder: str | Path,
    *,
    labels: Source = None,
    segments: Source = None,
    overrides: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Result:
    """Measure a result again, in place, with other labels or analysis options. The transform stays as it is."""
    recover(as_folder(folder))
    result = Result(folder)
    spec, edits = result.analysis_spec(overrides), Edits.of(result)
    edits = edits.with_parts(
        [part for part, file in {"labels": labels, "segments": segments}.items() if file is not None]
    )
    with suppress(SpecError):  # the overrides mend a stored spec that no longer loads
        before = result.analysis_spec()
        if before.duration_ms and not spec.duration_ms:
            raise InputError("duration_ms has replaced the file's times; give another, or run again to get them back")
        edits = edits.with_settings(before, spec)
    with running(seed=result.summary["seed"], device="cpu", threads=threads, progress=progress) as context:
        series = result.series
        if series.labels and "labels" in edits.parts:
            series = attrs.evolve(series, labels=attrs.evolve(series.labels, automatic=False))
        notes = (*result.summary["registration_notes"], *(series.notes if labels is None else ()))
        series = with_times(attrs.evolve(series, notes=notes), spec)
        renamed = any(key.startswith("labels") for key in overridden_keys(overrides))
        if labels is not None or segments is not None or renamed:
            series = with_labels(series, spec, labels, segments)
        series = attrs.evolve(series, notes=tuple(without_paths(series.notes, (labels, segments))))
        _check(spec, series)
        registration = Registration(series=series, transform=result.transform, registered=result.registered)
        findings = analyse(spec, registration, context)
        trace = Trace.load(result.folder / "trace.safetensors")
        with replacing(result.folder, retained=_REGISTRATION_FILES) as replacement:
            stored = {k: v for k, v in read_toml(result.folder / "spec.toml").items() if k not in ANALYSIS_KEYS}
            stored |= {k: v for k, v in published(spec, into=replacement.new).items() if k in ANALYSIS_KEYS}
            (replacement.new / "spec.toml").write_text(tomli_w.dumps(stored), encoding="utf-8")
            about = _reanalysed(result.summary, spec, series, context) | {"edits": attrs.asdict(edits)}
            write_findings(replacement, series, findings, trace, about)
    return Result(folder)


def _labelled(start: Resumed, context: Context, find_frame: bool) -> Series:
    """The series with its structures named or found, on the frame that its labels belong to."""
    spec = start.spec
    series = segmented(with_labels(with_times(start.series, spec), spec), spec, context)
    if find_frame and not start.edits.parts:
        series = on_labelled_frame(series, spec, context)
    if start.segments or any(key.startswith("labels") for key in start.edits.settings):
        series = with_labels(series, spec, segments=start.segments)
    return series


def _check(spec: Spec, series: Series) -> None:
    for index, grid in enumerate(series.grids):
        if sorted(grid.shape)[1] < _LEAST_SIDE:
            raise InputError(
                f"frame {index} has shape {grid.shape}, and registration needs {_LEAST_SIDE} voxels along two axes"
            )
    for part in components_of(spec):
        if isinstance(part, Checks):
            part.check(series)


def _solve(spec: Spec, series: Series, context: Context) -> tuple[Transform, Trace]:
    previews = {"As read": preview(series)} if spec.preprocess else {}
    for context.stage, preprocessor in spec.preprocess.items():
        series = series.with_frames(preprocessor.process(series, context).frames)
        previews[f"After {context.stage}"] = preview(series)
    transform = None
    for context.stage, solver in spec.stages.items():
        found = solver.solve(series, transform, context).to(context.device).requires_grad_(False).eval()
        if not all(torch.isfinite(tensor).all() for tensor in found.state_dict().values()):
            raise RegcoreError(f"stage {context.stage!r} diverged; lower its step size or raise its regularizers")
        transform = compose(found, transform)
    assert transform is not None
    return transform, Trace(
        previews, {name: np.array(loss, np.float32) for name, loss in context.losses.items() if loss}
    )


def _resampled(spec: Spec, series: Series, transform: Transform) -> Registration:
    registered = warp(series, transform, spec.interpolation)
    return Registration(series=series, transform=transform.cpu(), registered=registered)


def _provenance(spec: Spec) -> dict[str, Any]:
    entries = [registry().entry_of(type(part)) for part in components_of(spec)]
    packages = dict.fromkeys([DISTRIBUTION, *(entry.package for entry in entries if entry.package)])
    return {
        "description": spec.description,
        "registration_methods": spec.methods,
        "versions": {name: registry().versions.get(name) or version(name) for name in packages}
        | {"torch": str(torch.__version__), "numpy": np.__version__},
        "components": {f"{entry.kind}:{entry.name}": entry.package for entry in entries},
    }


def _reanalysed(summary: Mapping[str, Any], spec: Spec, series: Series, context: Context) -> dict[str, Any]:
    kept = ("description", "registration_notes", "registration_seconds", "seed", "threads", "device", "tag")
    now = _provenance(spec)
    solvers = {k: v for k, v in summary["components"].items() if not k.startswith(("labeller:", "analysis:"))}
    return {key: summary[key] for key in kept} | {
        "registration_methods": summary.get("registration_methods", ""),
        "versions": now["versions"] | summary["versions"],
        "analysis_versions": now["versions"],
        "components": solvers | now["components"],
        "notes": list(dict.fromkeys([*series.notes, *context.notes])),
    }
