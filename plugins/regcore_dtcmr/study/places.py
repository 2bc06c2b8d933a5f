"""Where each series of a study lies: at which cardiac phase, and at which slices along the heart."""

from __future__ import annotations

import math
from collections.abc import Mapping

import attrs
import numpy as np

from regcore import Array, Grid, Series
from regcore_standard.dicom.subseries import LONGEST_BEAT_MS, SAME_CARDIAC_PHASE_MS

_SAME_SLICE_MM = 1.0
_SAME_SLICE_OF_OTHER_PHASE_MM = 8.0  # operators move a slice with the tissue, by up to its thickness
_SYSTOLE_MS = (200.0, 480.0)  # after the R wave at 60 beats a minute; they scale with √R–R, as the Q–T interval does
_BEFORE_CONTRACTION_MS = 100.0


@attrs.frozen(kw_only=True)
class Place:
    phase: str
    """`systole` or `diastole`. Where trigger times do not tell which: `phase_1` onwards, or for a lone phase empty."""
    trigger_time_ms: float
    """NaN if it is unknown."""
    slices: tuple[int, ...]
    """For each slice of the series, its number in the study. The same tissue has the same number at every phase."""


def trigger_times_ms(series: Series) -> Array:
    """(F,) after the R wave; NaN where they are unknown, or count from the start of the scan."""
    times = np.asarray(series.facts.get("trigger_time_ms", np.full(len(series), np.nan)), float)
    return times if times.max() <= LONGEST_BEAT_MS else np.full(len(series), np.nan)


def places_of(study: Mapping[str, Series]) -> dict[str, Place]:
    """By name, in order of phase and then of slice."""
    triggers = {name: float(np.median(trigger_times_ms(series))) for name, series in study.items()}
    heights = _heights({name: series.grid for name, series in study.items()})
    phases = _phases(triggers, heights)
    words = [_word(float(np.median([triggers[name] for name in names])), study[names[0]]) for names in phases]
    if len(phases) > 1 and sorted(words) != ["diastole", "systole"]:
        words = [f"phase_{number}" for number in range(1, len(phases) + 1)]
    numbers = _slice_numbers(phases, heights)
    return {
        name: Place(phase=word, trigger_time_ms=triggers[name], slices=numbers[name])
        for word, names in zip(words, phases, strict=True)
        for name in sorted(names, key=numbers.__getitem__)
    }


def slice_centres(grid: Grid) -> Array:
    """(slices, 3) in RAS."""
    return np.array([grid.crop(grid.slice_box(index)).centre for index in range(grid.shape[grid.slice_axis])])


def _heights(grids: Mapping[str, Grid]) -> dict[str, Array]:
    """Millimetres across the slices, counted from the end where the first series lies, or along it if it is a stack."""
    first = next(iter(grids.values()))
    heights = {name: (slice_centres(grid) - first.centre) @ first.normal for name, grid in grids.items()}
    backwards = first.ndim == 2 and np.concatenate(list(heights.values())).mean() < 0
    return {name: -own if backwards else own for name, own in heights.items()}


def _phases(triggers: Mapping[str, float], heights: Mapping[str, Array]) -> list[list[str]]:
    """Trigger times vary with each slice's heart rate, so a phase ends only at a gap, or where a slice comes again."""
    phases: list[list[str]] = []
    for name in sorted((name for name in triggers if not math.isnan(triggers[name])), key=triggers.__getitem__):
        current = phases[-1] if phases else []
        earlier = [other for other in current if triggers[name] - triggers[other] >= SAME_CARDIAC_PHASE_MS]
        again = any(np.abs(heights[name][:, None] - heights[other]).min() < _SAME_SLICE_MM for other in earlier)
        if again or earlier == current:
            phases.append([])
        phases[-1].append(name)
    untimed = [name for name in triggers if math.isnan(triggers[name])]
    return phases + [untimed] * bool(untimed)


def _word(trigger_ms: float, series: Series) -> str:
    rr_ms = float(np.median(series.facts.get("rr_interval_ms", 1000.0)))
    at_rest_ms = trigger_ms / math.sqrt(rr_ms / 1000) if rr_ms > 0 else math.nan
    if _SYSTOLE_MS[0] <= at_rest_ms < _SYSTOLE_MS[1]:
        return "systole"
    return (
        "diastole"
        if 0 < at_rest_ms < _BEFORE_CONTRACTION_MS or (_SYSTOLE_MS[1] <= at_rest_ms and trigger_ms < rr_ms)
        else ""
    )


def _slice_numbers(phases: list[list[str]], heights: Mapping[str, Array]) -> dict[str, tuple[int, ...]]:
    known: list[float] = []
    matched: dict[str, list[float]] = {name: [] for name in heights}
    for names in sorted(phases, key=lambda names: -sum(len(heights[name]) for name in names)):
        free = set(known)
        for name, height in [(own, at) for own in names for at in heights[own].tolist()]:
            nearest = min(known, key=lambda other: abs(other - height), default=math.inf)
            reach = _SAME_SLICE_OF_OTHER_PHASE_MM if nearest in free else _SAME_SLICE_MM
            if abs(nearest - height) >= reach or nearest in matched[name]:
                known.append(nearest := height)
            free.discard(nearest)
            matched[name].append(nearest)
    return {name: tuple(map(sorted(known).index, own)) for name, own in matched.items()}
