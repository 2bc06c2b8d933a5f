"""Completing a series' labels: what a segmenter finds, and the frame that the user's were drawn on."""

from __future__ import annotations

import attrs
import numpy as np

from regcore.context import Context
from regcore.data.series import Labels, Series
from regcore.protocols import FindsFrame
from regcore.specs.spec import Spec


def segmented(series: Series, spec: Spec, context: Context) -> Series:
    """The series with the spec's segmentation, which also gives the reference's labels unless the user has."""
    if spec.segmenter is None or series.segmentation is not None:
        return series
    context.stage = "segmenter"
    if (found := spec.segmenter.segment(series, context)) is None:
        return series
    labels = series.labels or Labels(found.values[series.reference].astype(np.int32), found.names, automatic=True)
    return attrs.evolve(series, labels=labels, segmentation=found)


def on_labelled_frame(series: Series, spec: Spec, context: Context) -> Series:
    """The series with the frame that its labels fit as the reference, where nobody has named one."""
    stated = isinstance(spec.reference, int) or (series.labels is not None and series.labels.other_frames)
    if stated or not series.shares_grid or not isinstance(spec.labels, FindsFrame):
        return series
    if (frame := spec.labels.frame_of(series)) != series.reference:
        context.note(
            f"The labels fit frame {frame} clearly better than frame {series.reference}, so frame {frame} is the "
            "reference. --reference N overrules this."
        )
    return attrs.evolve(series, reference=frame)
