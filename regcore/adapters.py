"""Running a component on a study: on the whole, where it has a method for that, and else on each series by itself."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from regcore.context import Context
from regcore.data.series import Segmentation
from regcore.data.study import Study
from regcore.protocols import (
    AnalysesStudy,
    Analysis,
    Checks,
    ChecksStudy,
    Preprocessor,
    Registration,
    Segmenter,
    SegmentsStudy,
    Solver,
    SolvesStudy,
)
from regcore.specs.spec import Spec, components_of
from regcore.transforms.transform import Transform

if TYPE_CHECKING:
    from regcore.results.findings import Findings


def check_study(spec: Spec, study: Study) -> None:
    """A component that takes whole studies, and any within it, is shown only the main series."""
    study_wide = [part for part in components_of(spec) if isinstance(part, SegmentsStudy | SolvesStudy | AnalysesStudy)]
    within = {id(part) for whole in study_wide for part in components_of(whole)}
    for part in components_of(spec):
        if isinstance(part, ChecksStudy):
            part.check_study(study)
        elif isinstance(part, Checks):
            for name in [study.main] if id(part) in within else study:
                with study.naming(name):
                    part.check(study[name])


def segment_study(part: Segmenter, study: Study, names: Collection[str], context: Context) -> dict[str, Segmentation]:
    """Of those among the named series that the segmenter knows."""
    if isinstance(part, SegmentsStudy):
        found = part.segment_study(study, context)
    else:
        found = {name: part.segment(series, context) for name, series in context.each(study) if name in names}
    return {name: own for name in names if (own := found.get(name)) is not None}


def process_study(part: Preprocessor, study: Study, context: Context) -> Study:
    frames = {name: part.process(series, context).frames for name, series in context.each(study)}
    return study.with_each(lambda name, series: series.with_frames(frames[name]))


def solve_study(part: Solver, study: Study, earlier: Mapping[str, Transform], context: Context) -> dict[str, Transform]:
    if isinstance(part, SolvesStudy):
        return dict(part.solve_study(study, earlier, context))
    return {name: part.solve(series, earlier.get(name), context) for name, series in context.each(study)}


def analyse_study(
    part: Analysis, study: Study, registrations: Mapping[str, Registration], context: Context
) -> dict[str, Findings]:
    """By the name of the context's stage. The findings of a series beside the main one get its name too."""
    if isinstance(part, AnalysesStudy):
        return {context.stage: part.analyse_study(study, registrations, context)}
    each = {name: part.analyse(registrations[name], context) for name, _ in context.each(study)}
    main = {context.stage: each.pop(study.main)}
    return main | {f"{context.stage}_{name}": found.of_series(name) for name, found in each.items()}
