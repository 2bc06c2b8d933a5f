"""What a reader can correct in a cine's report, and the options or labels that each edit comes to."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from regcore import Array, Labels, Series
from regcore_cine.analysis.counting import frame_labels
from regcore_cine.analysis.decisions import Decisions
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.analysis.handing_back import as_stored
from regcore_cine.corrections import corrects_segmenter, drawn_frames, found_same_heart
from regcore_cine.end_diastole import PHASES, beats_of
from regcore_heart.ordering import Ordering
from regcore_heart.structures import CAVITY, STRUCTURES
from regcore_heart.structures.drawing import (
    ENDOCARDIUM,
    EPICARDIUM,
    RIGHT,
    in_our_numbers,
    names_of,
    numbers_of,
    with_loops,
    with_open_wall,
)
from regcore_heart.wall import Wall
from regcore_heart.wall.septum import INSERTION
from regcore_standard.viewer import Change, Edit, Tool

OUTLINE, COUNTED = "outline", "Counted"
_LONG_AXIS, _SHORT_AXIS = "long-axis", "short-axis"
_BORDERS = (ENDOCARDIUM, EPICARDIUM)
_MIRRORS = {"mirror": True, "unmirror": False}
_ROUND_THE_APEX = "Go from one side of the valve round the apex to the other."


def unlabelled_tools(series: Series) -> list[Tool]:
    places = [(series.reference, None)]
    ring = Tool(_SHORT_AXIS, "Outline a short axis", "draw", places=places, key="o", lines=_BORDERS)
    return [_long_axis_tool(series.reference, "Outline a long axis"), ring] if series.grid.ndim == 2 else [ring]


def long_axis_tools(frame: int) -> list[Tool]:
    drag = Tool(_LONG_AXIS, "the tracked wall", "drag", places=[(frame, None)], group="Tracked", lines=_BORDERS)
    return [drag, _long_axis_tool(frame, "Redraw the wall")]


def _long_axis_tool(frame: int, label: str) -> Tool:
    places = [(frame, None)]
    return Tool(_LONG_AXIS, label, "draw", places=places, key="l", lines=_BORDERS, closed=False, hint=_ROUND_THE_APEX)


def main_tools(deformation: Deformation, reference: int) -> list[Tool]:
    """`reference` is the frame that the series' labels are stored for."""
    wall, beat, grid = deformation.wall, deformation.beat, deformation.series.grid
    phases = dict(zip(PHASES, (beat.end_diastole, beat.end_systole), strict=True))
    others = [(frame, None) for frame in np.flatnonzero(beat.shown).tolist() if frame not in phases.values()]
    tools = [
        Tool(name, f"Set {name.replace('_', '-')} here", places=others, key=key)
        for name, key in zip(PHASES, "fs", strict=True)
    ]
    if wall.view == _LONG_AXIS:
        return [*long_axis_tools(reference), *tools]
    held = beat.labels.areas(CAVITY) > 0
    counted = held & ~beat.beyond_valve
    for name, frame in phases.items() if wall.view == "stack" and held[[*phases.values()]].any(axis=1).all() else ():
        for way, own in {"drop": counted[frame], "count": ~counted[frame]}.items():
            places = [(frame, index) for index in np.flatnonzero(own).tolist()]
            tools.append(Tool(f"{way}_at_{name}", f"{way.capitalize()} slice", places=places, key="d"))
    drawn, empty = (
        [(frame, index) for frame in sorted({reference, *phases.values()}) for index in np.flatnonzero(own[frame])]
        for own in (held, ~held)
    )
    tools += [
        Tool(OUTLINE, "an outline", "drag", places=[*drawn, *empty], group=COUNTED, lines=(*_BORDERS, RIGHT)),
        Tool(OUTLINE, "Outline the wall", "draw", places=empty, key="o", group=COUNTED, lines=_BORDERS),
        Tool(OUTLINE, "Redraw endocardium", "draw", places=drawn, key="e", group=COUNTED, lines=[ENDOCARDIUM]),
        Tool(OUTLINE, "Epicardium", "draw", places=drawn, key="o", group=COUNTED, lines=[EPICARDIUM]),
        Tool(OUTLINE, "Right ventricle", "draw", places=[*drawn, *empty], key="r", group=COUNTED, lines=[RIGHT]),
        Tool(
            INSERTION,
            "Move insertion",
            "point",
            places=[(beat.end_diastole, None)],
            key="i",
            group="Segments",
            hint="Click where the right ventricle meets the anterior wall.",
        ),
        Tool("unmirror" if wall.mirrored else "mirror", "Turn over", hint="Anterior and inferior change places."),
    ]
    # The segmenter may have taken a long axis for a short one.
    return [*tools, *[_long_axis_tool(reference, "Outline as a long axis")] * (grid.ndim == 2)]


def change_of(options: Decisions, edit: Edit, series: Series, wall: Wall | None, main: bool) -> Change | None:
    """`series` is as it is stored, and `wall` is the one that is measured in it."""
    if edit.tool in PHASES:
        return Change(options={edit.tool: edit.frame})
    if edit.tool in _MIRRORS:
        return Change(options={"mirror_image": _MIRRORS[edit.tool]})
    if edit.tool == INSERTION and edit.point is not None:
        return Change(options={INSERTION: edit.point.round(1)})
    if edit.tool.startswith(("count_at_", "drop_at_")):
        return Change(options=_slice_choice(options, edit.tool, edit.slice))
    if edit.tool not in (OUTLINE, _LONG_AXIS, _SHORT_AXIS):
        return None
    if edit.tool == _LONG_AXIS or wall is None:
        view = {"view": edit.tool} if main and series.grid.ndim == 2 else {}
        return Change(labels=_whole_wall(edit, series), options=view, run_again=main and not drawn_frames(series))
    prepared = options.prepare(series)
    drops = [f"drop_at_{name}" for name, own in zip(PHASES, beats_of(prepared)[0], strict=True) if own == edit.frame]
    undropped = {key: [n for n in getattr(options, key) if n != edit.slice] for key in drops}
    return Change(
        labels=_corrected(edit, series, prepared, wall), options=undropped if ENDOCARDIUM in edit.changed else {}
    )


def _slice_choice(options: Decisions, key: str, index: int) -> dict[str, Any]:
    """To count a slice that the reader has dropped takes that back, and likewise the other way round."""
    opposite = key.replace("count", "drop") if key.startswith("count") else key.replace("drop", "count")
    if index in (listed := getattr(options, opposite)):
        return {opposite: [own for own in listed if own != index]}
    return {key: sorted({*getattr(options, key), index})}


def _whole_wall(edit: Edit, series: Series) -> Labels:
    """A new wall in the reference frame. The user's other labels stay, and a segmenter's go."""
    own = series.labels if drawn_frames(series) and not corrects_segmenter(series) else None
    numbers, values = numbers_of(own), own.values.astype(np.int32) if own else np.zeros(series.grid.shape, np.int32)
    plane, draw = _slice(values, series, edit.slice), with_open_wall if edit.tool == _LONG_AXIS else with_loops
    _paint(plane, draw(in_our_numbers(plane, numbers), edit.lines), numbers)
    return Labels(values, names_of(numbers), other_frames=own.other_frames if own else {})


def _corrected(edit: Edit, series: Series, prepared: Series, wall: Wall) -> Labels:
    """The user's labels, or else the segmenter's of every frame, with one slice as the reader saw and changed it."""
    labels, found, ordering = frame_labels(prepared, wall), series.segmentation, Ordering.of(series)
    frame, index = int(edit.frame + ordering.lags[edit.slice]) % len(series), ordering.slices[edit.slice]
    numbers, frames = numbers_of(series.labels), drawn_frames(series)
    seen = as_stored(attrs.evolve(labels, given=labels.complete).image(), series)
    assert series.labels is not None
    if not frames and found and found_same_heart(series):
        frames = dict(enumerate(found.values))
    # A structure that is new to the labels must be in all slices, and in the reference, where it gets its name.
    lacking = not STRUCTURES.keys() <= series.labels.names.keys() and not series.labels.automatic
    for own in {series.reference, frame}:
        if own not in frames or lacking:
            frames[own] = np.where(frames.get(own, 0), frames.get(own, 0), numbers[seen[..., own]])
    frames[frame], shown = frames[frame].astype(np.int32), _slice(seen[..., frame], series, index)
    new = with_loops(shown, {name: edit.lines[name] for name in edit.changed})
    _paint(_slice(frames[frame], series, index), new, numbers)
    return Labels(frames.pop(series.reference).astype(np.int32), names_of(numbers), other_frames=frames)


def _paint(plane: Array, new: Array, numbers: Array) -> None:
    """Labels that are no structure of ours stay, unless one covers them."""
    plane[:] = np.where((new > 0) | np.isin(plane, numbers), numbers[new], plane)


def _slice(values: Array, series: Series, index: int) -> Array:
    return np.asarray(values.transpose(series.grid.slices_first)[index])
