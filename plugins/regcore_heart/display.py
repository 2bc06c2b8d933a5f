"""How the heart is shown: from the apex, with the anterior wall up and the septum on the left."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np

from regcore import Array, Box, Grid
from regcore_heart.wall import NAMES
from regcore_standard.plotting import ColourScale
from regcore_standard.viewer import Bullseye

SEGMENT_TITLES = {number: f"{number} {name}" for number, name in enumerate(NAMES, 1)}
"""By which a viewer knows each of the AHA's segments."""
WHOLE_WALL = "whole wall"

_RINGS = ((17,), range(13, 17), range(7, 13), range(1, 7))
_BEARINGS = {number: 2 * np.pi * place / len(ring) for ring in _RINGS[1:] for place, number in enumerate(ring)}


def aha_bullseye(
    values: Mapping[str, float], scale: ColourScale, remarks: Mapping[str, str] | None = None, decimals: int = 0
) -> Bullseye:
    """Of values by `SEGMENT_TITLES`. It has the apical cap only if that has a value."""
    with_cap = np.isfinite(values.get(SEGMENT_TITLES[17], np.nan))
    disc = Bullseye(
        values=values, scale=scale, rings=aha_rings(16 + with_cap), remarks=remarks or {}, decimals=decimals
    )
    return attrs.evolve(disc, sides=("anterior", "septal", "inferior", "lateral"))


def aha_rings(segments: int) -> list[list[str]]:
    return [[SEGMENT_TITLES[number] for number in ring] for ring in _RINGS[17 - segments :]]


def axes_like_bullseye(radial: Array, segments: Array) -> Array | None:
    """(2, 3) directions to show right and down, from a short-axis wall's (N, 3) normals and (N,) segments."""
    bearings = np.array([_BEARINGS.get(number, np.nan) for number in range(18)])[segments.clip(0, 17)]
    known = np.isfinite(bearings)
    if len(np.unique(bearings[known])) < 3:
        return None
    return np.asarray(-np.stack([np.sin(bearings[known]), np.cos(bearings[known])]) @ radial[known] / known.sum())


def square_box(grid: Grid, points: Array, margin_mm: float) -> Box:
    """A part of each slice round (N, 3) points and a margin: a square, as far as the image allows."""
    indices, box = grid.to_index(points), [slice(None)] * 3
    within = grid.slices_first[1:]
    side_mm = (np.ptp(indices, axis=0) * grid.spacing)[within].max() + 2 * margin_mm
    for axis in within:
        count = min(grid.shape[axis], round(side_mm / grid.spacing[axis]))
        middle = (indices[:, axis].min() + indices[:, axis].max() + 1) / 2
        start = int(np.clip(round(middle - count / 2), 0, grid.shape[axis] - count))
        box[axis] = slice(start, start + count)
    return tuple(box)
