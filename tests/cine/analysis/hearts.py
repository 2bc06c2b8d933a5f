"""Small phantoms, and the analysis of their true motion."""

from functools import cache

import attrs
import numpy as np

from regcore import Context, Labels, Registration, Series
from regcore_cine.analysis.strain import Strain
from regcore_cine.phantoms.ventricle import Ventricle
from tests.grids import restored

SMALL = {"shape": (56, 52, 13), "spacing_mm": (2.0, 2.2, 8.0), "thickness_mm": 1.0, "frames": 8}
STILL = {"ejection_fraction": 0, "shortening": 0, "twist_deg": 0}


@cache
def phantom(**options):
    return Ventricle(**SMALL | options).make()


def analysed(series, transform, **options):
    """The findings, and the notes as one text."""
    context, analysis = Context(), Strain(**options)
    analysis.check(series)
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
    return Series.on_grid(np.moveaxis(frames, -1, 0), grid, reference=series.reference, labels=labels)


def flagged(findings):
    return {check.name for check in findings.checks if not check.passed}
