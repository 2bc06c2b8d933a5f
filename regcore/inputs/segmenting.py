"""Completing a study's labels: what a segmenter finds, and the frame that the user's were drawn on."""

from collections.abc import Collection, Iterable, Mapping

import attrs
import numpy as np

from regcore.adapters import segment_study
from regcore.context import Context
from regcore.data.series import Labels, Segmentation, Series
from regcore.data.study import Study
from regcore.inputs.labelling import sharing_labels
from regcore.inputs.ordering import with_reference
from regcore.protocols import FindsFrame, Registration, SeesRegistered, declares
from regcore.specs.spec import Spec
from regcore.specs.wording import OUTLINED, described

_FITTING_DICE, _CLEARLY_WORSE = 0.75, 0.15


def segmented(study: Study, spec: Spec, context: Context, names: Iterable[str] | None = None) -> Study:
    """The study with a segmentation of all or the named series, which gives the labels of those that have none."""
    if declares(spec.segmenter, SeesRegistered):
        return study
    lacking = [name for name in (study if names is None else names) if study[name].segmentation is None]
    found = _found(study, lacking, spec, context)
    return study.with_series(
        {name: attrs.evolve(_with_found(study[name], own), segmentation=own) for name, own in found.items()}
    )


def segmented_after(
    study: Study, registrations: Mapping[str, Registration], spec: Spec, context: Context, series_unstated: bool
) -> Study:
    """Likewise for a segmenter that looks at the registered frames.

    Labels that went by position to several series in one place were drawn on one. Any that they clearly miss gets
    automatic ones.
    """
    if not declares(spec.segmenter, SeesRegistered):
        return study
    registered = study.with_each(lambda name, series: series.with_registered(registrations[name].registered))
    groups = sharing_labels(study) if series_unstated else []
    wanting = [name for name in study if study[name].labels is None or any(name in group for group in groups)]
    said, found = len(context.methods), _found(registered, wanting, spec, context)
    for group in groups:
        overlaps = {name: _dice(study[name], found.get(name)) for name in group}
        best = max(overlaps, key=overlaps.__getitem__)
        for name in group:
            if name in found and overlaps[best] >= _FITTING_DICE and overlaps[name] < overlaps[best] - _CLEARLY_WORSE:
                study = study.with_series({name: attrs.evolve(study[name], labels=None)})
                context.note(
                    f"The labels fit {best} and not {name}, which lies in the same place and has automatic ones."
                )
    if all(study[name].labels for name in found):  # it only confirmed the user's labels
        del context.methods[said:]
    return study.with_series({n: _with_found(study[n], own) for n, own in found.items() if study[n].labels is None})


def _dice(series: Series, found: Segmentation | None) -> float:
    """The mean overlap of the structures that both the labels and the segmenter know."""
    if found is None:
        return 0.0
    pairs = [(series.mask(name), found.values[series.reference] == value) for name, value in found.names.items()]
    overlaps = [2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs if a is not None and a.any()]
    return float(np.mean(overlaps)) if overlaps else 0.0


def _found(study: Study, names: list[str], spec: Spec, context: Context) -> dict[str, Segmentation]:
    if spec.segmenter is None or not names:
        return {}
    context.stage = "segmenter"
    with described(spec.segmenter, OUTLINED, context):
        if not (found := segment_study(spec.segmenter, study, names, context)):
            context.method("")
    return found


def _with_found(series: Series, found: Segmentation) -> Series:
    labels = series.labels or Labels(found.values[series.reference].astype(np.int32), found.names, automatic=True)
    return attrs.evolve(series, labels=labels, facts={**series.facts, **found.facts})


def on_labelled_frames(study: Study, names: Collection[str], spec: Spec, context: Context) -> Study:
    """The study with the frame that the user's labels fit as the reference of each named series."""
    if not isinstance(spec.labels, FindsFrame):
        return study
    for name, series in context.each(study):
        drawn_once = series.labels and not series.labels.automatic and not series.labels.other_frames
        if not (name in names and drawn_once and series.shares_grid):
            continue
        if (frame := spec.labels.frame_of(series)) != series.reference:
            study = study.with_series({name: with_reference(series, frame)})
            context.note(
                f"The labels fit frame {frame} clearly better than frame {series.reference}, so frame {frame} is the "
                "reference. --reference N overrules this."
            )
    return study
