"""Completing a study's labels: what a segmenter finds, and the frame that the user's were drawn on."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np

from regcore.context import Context
from regcore.data.grid import Array
from regcore.data.series import Labels, Segmentation, Series
from regcore.data.study import Study
from regcore.inputs.ordering import with_reference
from regcore.protocols import FindsFrame, SeesRegistered, SegmentsStudy
from regcore.specs.spec import Spec


def segmented(study: Study, spec: Spec, context: Context) -> Study:
    """The study with the spec's segmentation, which also gives each reference's labels unless the user has."""
    if isinstance(spec.segmenter, SeesRegistered):
        return study
    found = _found(study, [name for name, series in study.items() if series.segmentation is None], spec, context)
    return study.with_series(
        {name: attrs.evolve(_with_found(study[name], own), segmentation=own) for name, own in found.items()}
    )


def segmented_after(study: Study, registered: Mapping[str, Array], spec: Spec, context: Context) -> Study:
    """Likewise for a segmenter that looks at the (F, X, Y, Z) registered frames."""
    if not isinstance(spec.segmenter, SeesRegistered):
        return study
    still = {n: attrs.evolve(one, frames=registered[n], grids=(one.grid,) * len(one)) for n, one in study.items()}
    found = _found(study.with_series(still), [name for name in study if study[name].labels is None], spec, context)
    return study.with_series({name: _with_found(study[name], own) for name, own in found.items()})


def _found(study: Study, names: list[str], spec: Spec, context: Context) -> dict[str, Segmentation]:
    if (segmenter := spec.segmenter) is None or not names:
        return {}
    context.stage = "segmenter"
    if isinstance(segmenter, SegmentsStudy):
        found = segmenter.segment_study(study, context)
    else:
        found = {name: segmenter.segment(series, context) for name, series in context.each(study) if name in names}
    return {name: own for name in names if (own := found.get(name)) is not None}


def _with_found(series: Series, found: Segmentation) -> Series:
    labels = series.labels or Labels(found.values[series.reference].astype(np.int32), found.names, automatic=True)
    return attrs.evolve(series, labels=labels, facts={**series.facts, **found.facts})


def on_labelled_frame(series: Series, spec: Spec, context: Context) -> Series:
    """The series with the frame that the user's labels fit as the reference, where nobody has named one."""
    if (labels := series.labels) is None or labels.automatic or labels.other_frames or isinstance(spec.reference, int):
        return series
    if not series.shares_grid or not isinstance(spec.labels, FindsFrame):
        return series
    if (frame := spec.labels.frame_of(series)) == series.reference:
        return series
    context.note(
        f"The labels fit frame {frame} clearly better than frame {series.reference}, so frame {frame} is the "
        "reference. --reference N overrules this."
    )
    return with_reference(series, frame)
