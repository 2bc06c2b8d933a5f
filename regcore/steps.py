"""The steps of a run, in their order. Each takes a whole study."""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING

import attrs
import numpy as np
import torch

from regcore.adapters import analyse_study, check_study, process_study, solve_study
from regcore.context import Context
from regcore.data.study import Study
from regcore.data.trace import Trace, preview
from regcore.errors import RegcoreError
from regcore.inputs.checks import check_sides
from regcore.inputs.labelling import with_named_structures
from regcore.inputs.reading import Inputs
from regcore.inputs.segmenting import on_labelled_frames, segmented, segmented_after
from regcore.protocols import Prepares, Registration
from regcore.runtime import figure_style
from regcore.specs.spec import Spec
from regcore.specs.wording import described
from regcore.transforms.resampling import warp
from regcore.transforms.transform import Transform, compose

if TYPE_CHECKING:
    from regcore.results.findings import Findings


def segment(spec: Spec, given: Inputs, context: Context) -> Study:
    """The study with its structures named or found, and each series on the frame that its labels were drawn on."""
    drawn = {one: one.labels for one in given.study.values() if one.labels and not one.labels.automatic}
    if count := sum(1 + len(labels.other_frames) for labels in drawn.values()):
        context.method(f"Labels were supplied for {count} of the {sum(map(len, drawn))} frames.")
    study = segmented(with_named_structures(given.study, spec), spec, context)
    return on_labelled_frames(study, given.frame_unstated, spec, context)


def prepare(spec: Spec, study: Study) -> Study:
    """The study as the analyses want the stages to see it."""
    for analysis in spec.analyses.values():
        if isinstance(analysis, Prepares):
            study = study.with_series({study.main: analysis.prepare(study.main_series)})
    return study


def check(spec: Spec, study: Study) -> None:
    """Refuse what a component cannot work on, before any long work."""
    check_sides(study)
    check_study(spec, study)


def solve(spec: Spec, study: Study, context: Context) -> tuple[dict[str, Transform], Trace]:
    """Preprocess, run the stages, and compose their transforms. A series that a stage leaves out gets none."""
    started = time.perf_counter()
    previews = {"As read": preview(study.main_series)} if spec.preprocess else {}
    for context.stage, preprocessor in spec.preprocess.items():
        with described(preprocessor, "For the registration alone, the frames were prepared by {}.", context):
            study = process_study(preprocessor, study, context)
        previews[f"After {context.stage}"] = preview(study.main_series)
    transforms: dict[str, Transform] = {}
    for context.stage, solver in spec.stages.items():
        with described(solver, f"The frames were {'then ' * bool(transforms)}registered by {{}}.", context):
            found = solve_study(solver, study, transforms, context)
        study = study.select(found)
        transforms = {name: compose(_frozen(found[name], context), transforms.get(name)) for name in study}
    context.method(f"{spec.methods} The original frames were resampled once, by {spec.interpolation} interpolation.")
    losses = {stage: np.array(loss, np.float32) for stage, loss in context.losses.items() if loss}
    return transforms, Trace(previews, losses, time.perf_counter() - started, tuple(context.notes))


def _frozen(transform: Transform, context: Context) -> Transform:
    if not all(torch.isfinite(tensor).all() for tensor in transform.state_dict().values()):
        raise RegcoreError(f"stage {context.stage!r} diverged; lower its step size or raise its regularizers")
    return transform.to(context.device).requires_grad_(False).eval()


def resample(spec: Spec, study: Study, transforms: Mapping[str, Transform]) -> dict[str, Registration]:
    """The original frames of each series that has a transform, on their reference grid."""
    registered = {name: warp(study[name], transform, spec.interpolation) for name, transform in transforms.items()}
    return {
        name: Registration(series=study[name], transform=transform.cpu(), registered=registered[name])
        for name, transform in transforms.items()
    }


def segment_registered(
    spec: Spec, study: Study, registered: Mapping[str, Registration], series_unstated: bool, context: Context
) -> tuple[Study, dict[str, Registration]]:
    """The registered series alone, with the labels of a segmenter that `SeesRegistered`."""
    study = study.select(registered)
    labelled = segmented_after(study, registered, spec, context, series_unstated)
    if labelled is not study:
        check(spec, labelled)
    return labelled, {name: attrs.evolve(one, series=labelled[name]) for name, one in registered.items()}


def analyse(spec: Spec, study: Study, registered: Mapping[str, Registration], context: Context) -> dict[str, Findings]:
    """What each analysis finds, by its name in the spec."""
    findings: dict[str, Findings] = {}
    with figure_style() if "matplotlib" in sys.modules else nullcontext():  # ours draw nothing, and it loads slowly
        for context.stage, analysis in spec.analyses.items():
            before, context.methods = context.methods, []  # its sentences go when the result is analysed again
            findings |= analyse_study(analysis, study, registered, context)
            own = findings[context.stage]
            findings[context.stage] = attrs.evolve(
                own, methods=" ".join([own.methods, *dict.fromkeys(context.methods)])
            )
            context.methods = before
    return findings
