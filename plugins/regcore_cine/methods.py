"""What the motion network and the tracker say in the methods paragraph."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from regcore import Series, in_words
from regcore_cine.network.field import WindowsField
from regcore_cine.tracking.alignment import shifts_off_axis
from regcore_cine.tracking.fitting import Fit
from regcore_cine.tracking.modes import MotionModes
from regcore_cine.tracking.wall_terms import EvenStretch, WallShear
from regcore_standard.learning.weights import learning_in_words
from regcore_standard.regularizers.incompressibility import Incompressibility

_MODES = "a sum of cubic B-spline fields (Rueckert et al. 1999) with a function of time each"


def of_network(weights: str | Path) -> str:
    learnt = learning_in_words(weights, "simulated motion of ACDC's end-diastolic images (Bernard et al. 2018)")
    return f"The left ventricular wall's motion was predicted in the short-axis slices by a network that {learnt}."


def of_tracker(
    fit: Fit, series: Series, prediction: WindowsField | None, views: Collection[str], composing: bool
) -> str:
    """For the main series and its long-axis `views`. `composing` says that it refines another solver's motion."""
    modes, predicted = isinstance(fit.model, MotionModes), prediction is not None and not prediction.model.empty
    joint = bool(views) and modes and not composing
    outlined = fit.segmentation_weight and all(series.mask("wall", frame) is not None for frame in range(len(series)))
    terms = ["bending", *(_penalty(term, fit, series) for term in fit.regularizers.values())]
    terms += ["uneven shortening round the wall"] * bool(joint and not predicted and fit.even_sectors)
    sentences = [
        f"One motion of the whole beat, {_MODES if modes else in_words(fit.model)}, was {'then ' * composing}fitted to "
        f"all frames at once. The fit compared the images{' and their outlines' * bool(outlined)} by "
        f"{in_words(fit.loss)}, with a penalty on {in_words(*terms)}."
    ]
    if predicted and (modes or fit.prediction_per_mm2):
        near = ", and kept the wall near it" * bool(fit.prediction_per_mm2)
        sentences.append(f"The fit {'started from' if modes else 'was given'} the network's prediction{near}.")
    if views:
        held = ", and the motion of the stack was held to those tracks" * joint
        sentences.append(f"Each long-axis view was tracked within its plane{held}.")
    if joint:
        sentences.append("Shifts between breath-holds were found where the planes cross, and kept out of the motion.")
    elif modes and not composing and shifts_off_axis(series) is not None:
        sentences.append("The slices' rings were brought onto one line, to keep shifts between breath-holds out.")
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
