"""Pictures of one frame against the reference, in up to three planes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
import torch

from regcore import Array, Grid, Picture, Registration, resample
from regcore_standard.plotting import ColourScale, Window, grey, side_by_side, with_colour_bars

LEGEND = (
    "From the left: the reference; the registered frame; both before and both after registration, with the reference "
    "in magenta and the frame in green, so that equal intensities are grey; and J, from blue at half the volume "
    "through white to red at twice, with folds in black and what the frame does not cover in grey."
)

_TILE_WIDTH_PX, _MOST_HEIGHT_PX = 210, 420
# The world directions to the right of and down a picture, as radiologists view each plane.
_PLANES = {"axial": ((-1, 0, 0), (0, -1, 0)), "coronal": ((-1, 0, 0), (0, 0, -1)), "sagittal": ((0, -1, 0), (0, 0, -1))}
_VOLUME_SCALE = ColourScale(-1, 1, "log₂ J")
_UNCOVERED_GREY = 150


def views(registration: Registration, frame: int, volumes: Array, covered: Array) -> list[Picture]:
    """A strip as `LEGEND` describes for each plane of the reference's axes through its centre."""
    series = registration.series
    grid, reference, own = series.grid, series.frames[series.reference], series.frames[frame]
    windows = [np.percentile(image.ravel("K")[:: 1 + image.size // 2**18], (1, 99.5)) for image in (reference, own)]
    pictures = []
    for name, points in _planes(grid):
        where = torch.tensor(points, dtype=torch.float32)
        fixed = grey(resample(reference, grid, where), windows[0])
        before = grey(resample(own, series.grids[frame], where), windows[1]) * series.grids[frame].contains(points)
        inside = resample(covered, grid, where, "nearest")
        after = grey(resample(registration.registered[frame], grid, where), windows[1]) * inside
        channels = [(fixed,) * 3, (after,) * 3, (fixed, before, fixed), (fixed, after, fixed)]
        tiles = [*map(np.dstack, channels), _volume_colours(resample(volumes, grid, where, "nearest"), inside)]
        caption = f"Frame {frame}, the plane nearest to {name}"
        pictures.append(with_colour_bars([(side_by_side(tiles), _VOLUME_SCALE)], caption))
    return pictures


def _planes(grid: Grid) -> Iterator[tuple[str, Array]]:
    """The nearest anatomical plane's name, and (rows, columns, 3) points of square pixels."""
    for pair in combinations(range(grid.ndim), 2):
        name, axes = max(
            product(_PLANES, (list(pair), list(pair[::-1]))),
            key=lambda choice: np.abs((grid.basis[choice[1]] * _PLANES[choice[0]]).sum(axis=1)).sum(),
        )
        basis, (width_mm, height_mm) = grid.basis[axes], grid.extent[axes]
        right, down = basis * np.where((basis * _PLANES[name]).sum(axis=1, keepdims=True) < 0, -1, 1)
        longer_px = max(width_mm, height_mm) / max(width_mm / _TILE_WIDTH_PX, height_mm / _MOST_HEIGHT_PX)
        yield name, Window(grid.centre, np.array([right, down]), (width_mm, height_mm)).points(round(longer_px))


def _volume_colours(volumes: Array, inside: Array) -> Array:
    colours = _VOLUME_SCALE.colours(np.log2(volumes.clip(0.5, 2)))
    colours[volumes <= 0] = 0
    colours[~inside] = _UNCOVERED_GREY
    return colours
