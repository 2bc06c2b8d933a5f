"""The steps of a run. A component works on the whole study if it can, and else on each series by itself."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np
import torch

from regcore.context import Context
from regcore.data.series import Series
from regcore.data.study import Study
from regcore.errors import InputError, RegcoreError
from regcore.inputs.segmenting import segmented_after
from regcore.protocols import AnalysesStudy, Checks, ChecksStudy, Registration, SegmentsStudy, Solver, SolvesStudy
from regcore.results.findings import Findings
from regcore.results.trace import Trace, preview
from regcore.specs.spec import Spec, components_of
from regcore.transforms.resampling import warp
from regcore.transforms.transform import Transform, compose

_LEAST_SIDE = 4


def check(spec: Spec, study: Study) -> None:
    """Refuse what a component cannot work on, before any long work."""
    for name, series in study.items():
        for index, grid in enumerate(series.grids):
            if sorted(grid.shape)[1] < _LEAST_SIDE:
                with study.naming(name):
                    raise InputError(
                        f"frame {index} has shape {grid.shape}, and registration needs {_LEAST_SIDE} voxels along "
                        "two axes"
                    )
    study_wide = [part for part in components_of(spec) if isinstance(part, SegmentsStudy | SolvesStudy | AnalysesStudy)]
    within = {id(part) for whole in study_wide for part in components_of(whole)}
    for part in components_of(spec):
        if isinstance(part, ChecksStudy):
            part.check_study(study)
        elif isinstance(part, Checks):
            for name in [study.main] if id(part) in within else study:
                with study.naming(name):
                    part.check(study[name])


def solve(spec: Spec, study: Study, context: Context) -> tuple[dict[str, Transform], Trace]:
    """The composed transform of each series that the stages kept."""
    previews = {"As read": preview(study.main_series)} if spec.preprocess else {}
    for context.stage, preprocessor in spec.preprocess.items():
        processed = {name: preprocessor.process(series, context).frames for name, series in context.each(study)}
        study = study.with_series({name: study[name].with_frames(frames) for name, frames in processed.items()})
        previews[f"After {context.stage}"] = preview(study.main_series)
    transforms: dict[str, Transform] = {}
    for context.stage, solver in spec.stages.items():
        found = _stage(solver, study, transforms, context)
        study = attrs.evolve(study, series={name: series for name, series in study.items() if name in found})
        for name in study:
            part = found[name].to(context.device).requires_grad_(False).eval()
            if not all(torch.isfinite(tensor).all() for tensor in part.state_dict().values()):
                raise RegcoreError(f"stage {context.stage!r} diverged; lower its step size or raise its regularizers")
        transforms = {name: compose(found[name], transforms.get(name)) for name in study}
    losses = {stage: np.array(loss, np.float32) for stage, loss in context.losses.items() if loss}
    return transforms, Trace(previews, losses)


def _stage(solver: Solver, study: Study, earlier: Mapping[str, Transform], context: Context) -> Mapping[str, Transform]:
    if isinstance(solver, SolvesStudy):
        return solver.solve_study(study, earlier, context)
    return {name: solver.solve(series, earlier.get(name), context) for name, series in context.each(study)}


def resample(spec: Spec, series: Mapping[str, Series], transforms: Mapping[str, Transform]) -> dict[str, Registration]:
    """The original frames of each series that has a transform, on their reference grid."""
    registered = {name: warp(series[name], transform, spec.interpolation) for name, transform in transforms.items()}
    return {
        name: Registration(series=series[name], transform=transform.cpu(), registered=registered[name])
        for name, transform in transforms.items()
    }


def segment_registered(
    spec: Spec, study: Study, registrations: Mapping[str, Registration], context: Context, by_position: bool
) -> tuple[Study, dict[str, Registration]]:
    """Both with the labels of a segmenter that waits for the registered frames."""
    registered = {name: one.registered for name, one in registrations.items()}
    labelled = segmented_after(study, registered, spec, context, by_position)
    if labelled is not study:
        check(spec, labelled)
    return labelled, {name: attrs.evolve(one, series=labelled[name]) for name, one in registrations.items()}


def analyse(
    spec: Spec, study: Study, registrations: Mapping[str, Registration], context: Context
) -> dict[str, Findings]:
    """What each analysis finds, by its name in the spec."""
    findings = {}
    for stage, analysis in spec.analyses.items():
        context.stage = stage
        if isinstance(analysis, AnalysesStudy):
            findings[stage] = analysis.analyse_study(study, registrations, context)
            continue
        each = {name: analysis.analyse(registrations[name], context) for name, _ in context.each(study)}
        findings[stage] = each.pop(study.main)
        findings |= {f"{stage}_{name}": found.of_series(name) for name, found in each.items()}
    return findings
