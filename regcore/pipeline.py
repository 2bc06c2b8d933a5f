"""The one way through: read → segment → preprocess → stages → compose → resample once → analyse → write."""

from __future__ import annotations

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import tomli_w
import torch

from regcore.context import Context
from regcore.data.grid import Array
from regcore.data.nifti import write_nifti
from regcore.data.series import Series
from regcore.data.staging import recover, staged_folder
from regcore.errors import InputError, RegcoreError
from regcore.inputs.reading import Source, listed, read_frames, with_labels
from regcore.inputs.segmenting import on_labelled_frame, segmented
from regcore.protocols import Checks, Registration
from regcore.results.findings import Findings
from regcore.results.folder import carry_over, check_destination, keep_users_files
from regcore.results.result import Result, write_findings
from regcore.results.storage import require_plugin, save_frames, save_transform
from regcore.results.trace import Trace, preview
from regcore.runtime import running
from regcore.specs.parsing import unparse
from regcore.specs.registry import registry
from regcore.specs.spec import Spec, SpecSource, components_of, load_pipeline, load_spec
from regcore.specs.toml import read_toml
from regcore.transforms.resampling import warp
from regcore.transforms.transform import Transform, compose

_LEAST_SIDE = 4
_REANALYSED_KEYS = ("labels", "analyses")
_REGISTRATION_FILES = ("transform.safetensors", "trace.safetensors", "registered.nii.gz", "input/frame")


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
    progress: bool = False,
    tag: str | None = None,
) -> Result:
    """Register and analyse a series, and write the result folder `out`.

    Inputs, labels and segments are paths, nibabel images or numpy arrays; arrays need `affine`.
    `tag` is kept in the summary, for a caller that has to recognise the result later.
    """
    out, inputs = Path(out).expanduser(), listed(inputs)
    recover(out)
    check_destination(out, overwrite, inputs)
    spec = load_pipeline(spec, overrides)
    about: dict[str, Any] = _provenance(spec) | {"tag": tag}
    with running(seed=seed, device=device, threads=threads, progress=progress) as context:
        series = read_frames(spec, inputs, reference, affine, overrides or ())
        about["registration_notes"] = list(series.notes)
        series = with_labels(series, spec, labels, segments)
        series = segmented(series, spec, context)
        if labels is not None and reference is None:
            series = on_labelled_frame(series, spec, context)
        _check(spec, series)
        started = time.perf_counter()
        transform, trace = _solve(spec, series, context)
        about["registration_seconds"] = round(time.perf_counter() - started, 3)
        about["registration_notes"] += context.notes
        about |= {"seed": context.seed, "threads": torch.get_num_threads(), "device": context.device.type}
        registration = _resampled(spec, series, transform)
        with staged_folder(out) as folder:
            with ThreadPoolExecutor(1) as writer:  # compression runs beside the analysis
                written = writer.submit(_write_images, registration, folder)
                findings = _analyse(spec, registration, context)
                written.result()
            save_transform(registration.transform, folder / "transform.safetensors")
            trace.save(folder / "trace.safetensors")
            (folder / "spec.toml").write_text(spec.to_toml(), encoding="utf-8")
            about["notes"] = list(dict.fromkeys([*series.notes, *context.notes]))
            write_findings(folder, series, findings, trace, about)
            check_destination(out, overwrite)  # it may have been filled meanwhile
            keep_users_files(out, folder)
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
    folder = Path(folder).expanduser()
    recover(folder)
    result = Result(folder)
    stored = read_toml(folder / "spec.toml")
    spec = _analysis_spec(result, stored, overrides or {})
    with running(seed=result.summary["seed"], device="cpu", threads=threads, progress=progress) as context:
        series = result.series
        if labels is not None:
            series = attrs.evolve(series, notes=tuple(result.summary["registration_notes"]))
        if labels is not None or segments is not None or any(key.startswith("labels") for key in overrides or ()):
            series = with_labels(series, spec, labels, segments)
        _check(spec, series)
        registration = Registration(series=series, transform=result.transform, registered=result.registered)
        findings = _analyse(spec, registration, context)
        trace = Trace.load(folder / "trace.safetensors")
        with staged_folder(folder) as new:
            carry_over(
                [name for name in result.summary["files"] if name.startswith(_REGISTRATION_FILES)],
                folder,
                new,
            )
            stored = {key: value for key, value in stored.items() if key not in _REANALYSED_KEYS}
            stored |= {key: value for key, value in unparse(spec).items() if key in _REANALYSED_KEYS}
            (new / "spec.toml").write_text(tomli_w.dumps(stored), encoding="utf-8")
            write_findings(new, series, findings, trace, _reanalysed(result.summary, spec, series, context))
            keep_users_files(folder, new)
    return Result(folder)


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


def _analyse(spec: Spec, registration: Registration, context: Context) -> dict[str, Findings]:
    findings = {}
    for context.stage, analysis in spec.analyses.items():
        findings[context.stage] = analysis.analyse(registration, context)
    return findings


def _write_images(registration: Registration, folder: Path) -> None:
    series = registration.series
    write_nifti(folder / "registered.nii.gz", np.moveaxis(registration.registered, 0, -1), series.grid, series.times_s)
    save_frames(series, folder / "input")


def _provenance(spec: Spec) -> dict[str, Any]:
    entries = [registry().entry_of(type(part)) for part in components_of(spec)]
    packages = dict.fromkeys(["regcore-imaging", *(entry.package for entry in entries if entry.package)])
    return {
        "description": spec.description,
        "registration_methods": spec.methods,
        "versions": {name: registry().versions.get(name) or version(name) for name in packages}
        | {"torch": str(torch.__version__), "numpy": np.__version__},
        "components": {f"{entry.kind}:{entry.name}": entry.package for entry in entries},
    }


def _analysis_spec(result: Result, stored: Mapping[str, Any], overrides: Mapping[str, Any]) -> Spec:
    for key in overrides:
        if key.split(".")[0] not in _REANALYSED_KEYS:
            raise InputError(f"{key} cannot change without registering again; analyze takes labels.* and analyses.*")
    for name, package in result.summary["components"].items():
        kind, _, use = name.partition(":")
        if kind in ("labeller", "analysis"):
            require_plugin(kind, use, package, result.folder)
    return load_spec({key: stored[key] for key in _REANALYSED_KEYS if key in stored}, overrides)


def _reanalysed(summary: Mapping[str, Any], spec: Spec, series: Series, context: Context) -> dict[str, Any]:
    kept = ("description", "registration_notes", "registration_seconds", "seed", "threads", "device", "tag")
    now = _provenance(spec)
    solvers = {k: v for k, v in summary["components"].items() if not k.startswith(("labeller:", "analysis:"))}
    return {key: summary[key] for key in kept} | {
        "registration_methods": summary.get("registration_methods", ""),
        "versions": now["versions"] | summary["versions"],
        "analysis_versions": now["versions"],
        "components": solvers | now["components"],
        "notes": list(dict.fromkeys([*summary["registration_notes"], *series.notes, *context.notes])),
    }
