"""Completing a study's labels: what a segmenter finds, and the frame that the user's were drawn on."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np

from regcore.context import Context
from regcore.data.grid import Array
from regcore.data.series import Labels, Segmentation, Series
from regcore.data.study import Study
from regcore.inputs.labelling import sharing_labels
from regcore.inputs.ordering import with_reference
from regcore.protocols import FindsFrame, SeesRegistered, SegmentsStudy
from regcore.specs.spec import Spec

_FITTING_DICE, _CLEARLY_WORSE = 0.75, 0.15


def segmented(study: Study, spec: Spec, context: Context) -> Study:
    """The study with the spec's segmentation, which also gives each reference's labels unless the user has."""
    if isinstance(spec.segmenter, SeesRegistered):
        return study
    found = _found(study, [name for name, series in study.items() if series.segmentation is None], spec, context)
    return study.with_series(
        {name: attrs.evolve(_with_found(study[name], own), segmentation=own) for name, own in found.items()}
    )


def segmented_after(
    study: Study, registered: Mapping[str, Array], spec: Spec, context: Context, by_position: bool
) -> Study:
    """Likewise for a segmenter that looks at the (F, X, Y, Z) registered frames.

    Labels that came `by_position` to several series in one place were drawn on one. Any that they clearly miss gets
    automatic ones.
    """
    if not isinstance(spec.segmenter, SeesRegistered):
        return study
    still = {n: attrs.evolve(one, frames=registered[n], grids=(one.grid,) * len(one)) for n, one in study.items()}
    groups = sharing_labels(study) if by_position else []
    wanting = [name for name in study if study[name].labels is None or any(name in group for group in groups)]
    found = _found(study.with_series(still), wanting, spec, context)
    for group in groups:
        overlaps = {name: _dice(study[name], found.get(name)) for name in group}
        best = max(overlaps, key=overlaps.__getitem__)
        for name in group:
            if name in found and overlaps[best] >= _FITTING_DICE and overlaps[name] < overlaps[best] - _CLEARLY_WORSE:
                study = study.with_series({name: attrs.evolve(study[name], labels=None)})
                context.note(
                    f"The labels fit {best} and not {name}, which lies in the same place and has automatic ones."
                )
    return study.with_series({n: _with_found(study[n], own) for n, own in found.items() if study[n].labels is None})


def _dice(series: Series, found: Segmentation | None) -> float:
    """The mean overlap of the structures that both the labels and the segmenter know."""
    if found is None:
        return 0.0
    pairs = [(series.mask(name), found.values[series.reference] == value) for name, value in found.names.items()]
    overlaps = [2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs if a is not None and a.any()]
    return float(np.mean(overlaps)) if overlaps else 0.0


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
