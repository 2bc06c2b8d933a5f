"""How a study's series lie in the heart: which are long-axis views, how each is shifted, and where its walls are."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np

from regcore import Array, InputError, Series, Study
from regcore_cine.end_diastole import from_end_diastole
from regcore_cine.views.outlines import carried
from regcore_cine.views.phases import LAG, in_phase, nearest_frame
from regcore_cine.views.planes import BEARINGS_DEG, UNNAMED, LongAxis, kinds_of, objection, offset_mm
from regcore_cine.views.shifts import Shifts, aligned, find_shifts, whole_pixels
from regcore_heart.likeness import FEWEST_FRAMES, agreement, clear_lag, rhythms, thumbnails
from regcore_heart.wall import wall_of

_ELSEWHERE = "other_frame_of_reference"  # a reader's fact
_LEAST_AGREEMENT = 0.6
_SURE_AGREEMENT, _MOST_SHIFT_MM = 0.7, 10.0  # which a view needs if its position cannot be trusted
_LEAST_RHYTHM = 0.4
_OFFSET_MM = 50.0  # from the long axis: among repeats, as bad as no correlation
_LEAST_CHANGE = 0.25  # of the stack's change over the beat, each against its own contrast


@attrs.frozen(eq=False, kw_only=True)
class View:
    kind: str
    """`two-chamber`, `three-chamber`, `four-chamber` or `long-axis`."""
    series: Series
    """On its grid as acquired, with labels. Its reference is end-diastole, unless the user has labelled another."""
    shift: Array
    """(3,) to add to its points, to give their places in the aligned stack."""
    agreement: float
    towards: Array | None
    """The direction from the long axis to its anterior or septal wall."""
    free_wall: Array | None
    """(N, 3) along the right ventricle's free wall, in a four-chamber view."""


@attrs.frozen(eq=False, kw_only=True)
class Layout:
    views: Mapping[str, View] = attrs.field(factory=dict)
    left_out: Mapping[str, str] = attrs.field(factory=dict)
    """Why, by name."""
    apart: Mapping[str, Series] = attrs.field(factory=dict)
    """Series that no stack places, and that are measured by themselves since they have labels."""
    shifts: Array = attrs.field(factory=lambda: np.zeros((0, 3)))
    """(Z, 3) of the stack's slices."""

    @property
    def notes(self) -> list[str]:
        notes = [f"{name} is left out: {why}." for name, why in self.left_out.items()]
        for name, view in self.views.items():
            if _ELSEWHERE in view.series.facts:
                notes.append(f"{name} has another frame of reference than the stack, but matches it where they cross.")
            if LAG in view.series.facts:
                lag = view.series.facts[LAG][0]
                notes.append(
                    f"{name} is out of phase with the stack by {abs(lag):.0%} of a beat, which is allowed for."
                )
        return notes


def layout_of(study: Study) -> Layout:
    """Round the study's main series. A series that is no usable view costs nothing but itself."""
    stack = from_end_diastole(study.main_series)
    others = {name: series for name, series in study.items() if name != study.main}
    wall = wall_of(stack) if others and stack.grid.ndim == 3 and stack.mask("wall") is not None else None
    if wall is None or wall.view != "stack" or abs(wall.normal @ stack.grid.normal) < 0.8 or len(stack) < FEWEST_FRAMES:
        apart = {name: series for name, series in others.items() if series.mask("wall") is not None}
        unplaced = "it has no labels, and there is no labelled short-axis cine stack to take them from"
        return Layout(apart=apart, left_out={name: unplaced for name in others if name not in apart})
    axis = LongAxis.of(wall)
    left_out = {name: why for name, series in others.items() if (why := _objection(series, stack, axis))}
    for name in others.keys() - left_out:
        others[name], rhythm = _timed(others[name], stack, axis)
        if rhythm < _LEAST_RHYTHM:
            left_out[name] = f"it does not beat in step with the stack (correlation {rhythm:.2f} at best)"
    layout = _placed(stack, others, axis, left_out)
    elsewhere = "it has another frame of reference than the stack, as when the patient was moved, and "
    reasons = {name: elsewhere * (_ELSEWHERE in others[name].facts) for name in others if name in layout.left_out}
    return attrs.evolve(layout, left_out={name: cause + layout.left_out[name] for name, cause in reasons.items()})


def _placed(stack: Series, others: Mapping[str, Series], axis: LongAxis, left_out: dict[str, str]) -> Layout:
    """The views are shifted onto the stack, and again without any that turns out to be of no use."""
    while views := {name: series for name, series in others.items() if name not in left_out}:
        shifts, kinds = find_shifts(stack, views, axis), kinds_of({n: view.grid for n, view in views.items()}, axis)
        offsets = {name: offset_mm(views[name].grid, axis) for name in views}
        if dropped := _misplaced(views, shifts, axis) or _unfit(kinds, shifts.agreement, offsets):
            left_out |= dropped
            continue
        labelled, found = aligned(stack, whole_pixels(stack, shifts.stack), images=False), {}
        for name in sorted(views, key=lambda name: [*BEARINGS_DEG, UNNAMED].index(kinds[name])):
            try:
                series, free_wall = _labelled(views[name], shifts.views[name], labelled, axis)
            except InputError as error:
                left_out[name] = str(error)
                continue
            found[name] = View(
                kind=kinds[name],
                series=series,
                shift=shifts.views[name],
                agreement=shifts.agreement[name],
                towards=axis.towards(kinds[name]),
                free_wall=free_wall if kinds[name] == "four-chamber" else None,
            )
        if len(found) == len(views):
            return Layout(views=found, left_out=left_out, shifts=shifts.stack)
    return Layout(left_out=left_out)


def _objection(series: Series, stack: Series, axis: LongAxis) -> str | None:
    if len(series) < FEWEST_FRAMES or not series.shares_grid:
        return f"a view needs {FEWEST_FRAMES} or more frames of one plane"
    if series.grid.ndim == 3:
        return "it is another stack"
    if why := objection(series.grid, axis):
        return why
    return "the heart does not beat in it" if _change(series, axis) <= _LEAST_CHANGE * _change(stack, axis) else None


def _change(series: Series, axis: LongAxis) -> float:
    """How much the ventricle's image swings once in a beat, against its contrast."""
    box = series.grid.box_around(axis.centre[None], axis.radius_mm)
    frames = np.stack([frame[box] for frame in series.frames])
    swing = np.fft.rfft(frames, axis=0, norm="forward")[1]  # a mean over the frames, so that noise is no motion
    return float(swing.std() / max(frames.std(), 1e-30))


def _timed(view: Series, stack: Series, axis: LongAxis) -> tuple[Series, float]:
    """The view, with its `LAG` if it clearly has one, and how well its rhythm then agrees with the stack's."""

    def round_ventricle(series: Series) -> Array:
        box = series.grid.box_around(axis.ends, 1.5 * axis.radius_mm * (np.arange(3) != series.grid.slice_axis))
        return thumbnails([frame[box].transpose(series.grid.slices_first) for frame in series.frames])

    own = rhythms(np.tensordot(in_phase(stack, view), round_ventricle(view), 1))[0]
    correlations = agreement(own, rhythms(round_ventricle(stack)).sum(axis=0))
    if lag := clear_lag(correlations):
        view = attrs.evolve(view, facts={**view.facts, LAG: np.full(len(view), lag / len(stack))})
    return view, float(correlations.max())


def _misplaced(views: Mapping[str, Series], shifts: Shifts, axis: LongAxis) -> dict[str, str]:
    """Views in another frame of reference, unless they lie well: an anonymiser may only have renamed it."""
    return {
        name: "its position does not fit the stack's"
        for name, view in views.items()
        if _ELSEWHERE in view.facts
        and (
            shifts.agreement[name] < _SURE_AGREEMENT or np.linalg.norm(shifts.views[name]) > _MOST_SHIFT_MM * axis.scale
        )
    }


def _unfit(kinds: Mapping[str, str], agreement: Mapping[str, float], offsets: Mapping[str, float]) -> dict[str, str]:
    """Views that do not show the stack's heart, and all but the best of each kind."""
    dropped, best = {}, dict[str, str]()
    for name in sorted(kinds, key=lambda name: round(offsets[name] / _OFFSET_MM - agreement[name], 2)):
        if not agreement[name] >= _LEAST_AGREEMENT:
            dropped[name] = f"it does not match the stack where they cross (correlation {agreement[name]:.2f})"
        elif kinds[name] != UNNAMED and best.setdefault(kinds[name], name) != name:
            dropped[name] = f"it repeats the {kinds[name]} view, and {best[kinds[name]]} lies better on the stack"
    return dropped


def _labelled(view: Series, shift: Array, stack: Series, axis: LongAxis) -> tuple[Series, Array | None]:
    """The view with the user's labels, else the stack's, and the right ventricle's free wall."""
    drawn = view.labels is not None and not view.labels.automatic and view.mask("wall") is not None
    if not drawn:
        view = attrs.evolve(view, reference=nearest_frame(stack, stack.reference, view))
    frame = nearest_frame(view, view.reference, stack) if drawn else stack.reference
    outline = carried(stack, frame, view, shift, axis) if stack.mask("wall", frame) is not None else None
    if not drawn:
        if outline is None:
            raise InputError("too few labelled slices cross it")
        view = attrs.evolve(view, labels=outline.labels)
    view = attrs.evolve(view, segmentation=None)
    wall_of(view, "long-axis")
    return view, None if outline is None else outline.free_wall
