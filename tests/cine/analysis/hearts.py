"""Small phantoms, and the analysis of their true motion."""

from contextlib import nullcontext
from functools import cache
from unittest.mock import patch

import attrs
import numpy as np

from regcore import Context, Labels, Registration, Segmentation, Series
from regcore_cine.analysis.curves import curves_of
from regcore_cine.analysis.deformation import wall_strain
from regcore_cine.analysis.strain import Strain
from regcore_cine.analysis.summary import measures_of
from regcore_cine.phantoms.ventricle import Ventricle
from tests.grids import restored

SMALL = {"shape": (56, 52, 13), "spacing_mm": (2.0, 2.2, 8.0), "thickness_mm": 1.0, "frames": 8}
FILM = {"frames": 16}
STILL = {"ejection_fraction": 0, "shortening": 0, "twist_deg": 0}


@cache
def phantom(**options):
    return Ventricle(**SMALL | options).make()


@cache
def true_labels():
    return np.stack([phantom().labels_in(frame) for frame in range(8)]).astype(np.uint8)


@cache
def film_labels():
    return np.stack([phantom(**FILM).labels_in(frame) for frame in range(16)]).astype(np.uint8)


def segmented(series, *, automatic=False, values=None):
    """With the default phantom's true labels for a segmenter's."""
    found = Segmentation(values=true_labels() if values is None else values, names=phantom().series.labels.names)
    return attrs.evolve(series, segmentation=found, labels=attrs.evolve(series.labels, automatic=automatic))


def measured(series, transform):
    deformation = wall_strain(series, transform)
    return measures_of(deformation, curves_of(deformation, series.times_s))


def analysed(series, transform, *, drawn=False, **options):
    """The findings, and the notes as one text. Pictures take most of the time, so they are left out unless `drawn`."""
    context, analysis = Context(), Strain(**options)
    analysis.check(series)
    with nullcontext() if drawn else patch("regcore_cine.analysis.strain.Report"):
        findings = analysis.analyse(Registration(series=series, transform=transform, registered=None), context)
    return findings, " ".join(context.notes)


def relabelled(series, values, segments=None):
    names = {name: value for name, value in series.labels.names.items() if (values == value).any()}
    return attrs.evolve(series, labels=Labels(values, names, segments))


def keeping(series, *names, segments=None):
    values = series.labels.values
    return relabelled(series, values * np.isin(values, [series.labels.names[name] for name in names]), segments)


def stored_as(series, order, flips):
    frames, grid = restored(np.stack(series.frames, axis=-1), series.grid, order, flips)
    labels = Labels(restored(series.labels.values, series.grid, order, flips)[0], series.labels.names)
    return Series.on_grid(
        np.moveaxis(frames, -1, 0), grid, reference=series.reference, times_s=series.times_s, labels=labels
    )


def flagged(findings):
    return {check.name for check in findings.checks if not check.passed}
