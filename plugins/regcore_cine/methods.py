"""What the motion network and the tracker say in the methods paragraph."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from regcore import Series, in_words
from regcore_cine.network.field import WindowsField
from regcore_cine.tracking.fitting import Fit
from regcore_cine.tracking.modes import MotionModes
from regcore_cine.tracking.wall_terms import EvenStretch, WallShear
from regcore_standard.learning.weights import learning_in_words
from regcore_standard.regularizers.incompressibility import Incompressibility

_MODES = "a sum of cubic B-spline fields (Rueckert et al. 1999) with a function of time each"


def of_network(weights: str | Path) -> str:
    learnt = learning_in_words(weights, "simulated motion of ACDC's end-diastolic images (Bernard et al. 2018)")
    return f"The left ventricular wall's motion was predicted in the short-axis slices by a network that {learnt}."


def of_tracker(fit: Fit, series: Series, prediction: WindowsField | None, views: Collection[str], joint: bool) -> str:
    """For the main series. `joint` says whether one motion is fitted to it and to the long-axis `views`."""
    model = _MODES if isinstance(fit.model, MotionModes) else in_words(fit.model)
    outlined = fit.segmentation_weight and all(series.mask("wall", frame) is not None for frame in range(len(series)))
    penalties = in_words("bending", *(_penalty(term, fit, series) for term in fit.regularizers.values()))
    sentences = [
        f"One motion of the whole beat, {model}, was fitted to all frames at once. "
        f"The fit compared the images{' and their outlines' * bool(outlined)} by {in_words(fit.loss)}, "
        f"with a penalty on {penalties}."
    ]
    if predicted := prediction is not None and not prediction.model.empty:
        held = ", and the wall was kept near it" * bool(fit.prediction_per_mm2)
        sentences.append(f"The fit started from the network's prediction{held}.")
    if views:
        held = ", and the motion of the stack was held to those tracks" * joint
        sentences.append(f"Each long-axis view was tracked within its plane{held}.")
    if views and joint:
        sentences.append("Shifts between breath-holds were found where the planes cross, and kept out of the motion.")
    elif predicted and joint:
        sentences.append("Shifts between the slices' breath-holds were kept out of the motion.")
    return " ".join(sentences)


def _penalty(term: object, fit: Fit, series: Series) -> object:
    """The term or its phrase, and "" where it has nothing to act on."""
    if isinstance(term, Incompressibility):
        weight = term.weight if fit.incompressibility is None else fit.incompressibility
        change = "change of volume" if series.grid.ndim == 3 else "uneven change of area"
        return f"{change} in the {term.structure}" if weight and series.mask(term.structure) is not None else ""
    has_wall = series.mask("wall") is not None
    if isinstance(term, WallShear):
        return "shear across the wall" if term.weight and has_wall else ""
    if isinstance(term, EvenStretch):
        return "uneven stretch along the wall" if term.weight and has_wall and series.grid.ndim == 2 else ""
    return term
