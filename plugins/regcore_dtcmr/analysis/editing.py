"""What a reader can correct in a diffusion report, and the options or labels that each edit comes to."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from scipy import ndimage

from regcore import Labels, Series
from regcore_heart.structures import CAVITY, WALL
from regcore_heart.structures.drawing import (
    ENDOCARDIUM,
    EPICARDIUM,
    enclosed,
    in_our_numbers,
    names_of,
    numbers_of,
    with_loops,
)
from regcore_standard.viewer import Edit, Tool

WALL_LINES = "Wall"


def tools_of(images: Collection[tuple[int, int]], rejected: Collection[tuple[int, int]]) -> list[Tool]:
    """For some (frame, slice), of which some are rejected."""
    return [
        Tool("reject", "Reject frame", places=sorted({*images} - {*rejected}), key="d"),
        Tool("keep", "Restore frame", places=rejected, key="d"),
        Tool("wall", "the wall", "drag", group=WALL_LINES, lines=[WALL_LINES]),
        Tool("wall", "Draw the wall", "draw", key="o", lines=(ENDOCARDIUM, EPICARDIUM)),
    ]


def frame_choice(edit: Edit, key: str, wishes: Mapping[str, Mapping[str, tuple[int, ...]]]) -> dict[str, Any]:
    """`wishes` are the frames to `reject` and to `keep` by slice. An edit that opposes one takes it back."""
    opposite = "keep" if edit.tool == "reject" else "reject"
    if edit.frame in (listed := wishes[opposite].get(key, ())):
        return {f"{opposite}_in_slice.{key}": [frame for frame in listed if frame != edit.frame] or False}
    return {f"{edit.tool}_in_slice.{key}": sorted({*wishes[edit.tool].get(key, ()), edit.frame})}


def with_new_wall(edit: Edit, series: Series, measured: Series) -> Labels:
    """In `measured` the user's own regions are part of the wall. They keep their values where they stay in it."""
    numbers, order = numbers_of(series.labels), series.grid.slices_first
    values, seen = (own.labels.values if own.labels else np.zeros(own.grid.shape) for own in (series, measured))
    values, old = values.astype(np.int32), in_our_numbers(seen.transpose(order)[edit.slice], numbers)
    if WALL_LINES in edit.lines:
        wall = enclosed(edit.lines[WALL_LINES], old.shape)
        within = ndimage.binary_fill_holes(wall)
        new = np.select([wall, within & (old >= WALL) & (CAVITY in old)], [WALL, CAVITY], old * (old != WALL))
    else:
        new = with_loops(old, edit.lines)
    values.transpose(order)[edit.slice][new != old] = numbers[new[new != old]]
    return Labels(values, names_of(numbers))
