"""From labels to a wall: which view they show, and how to read it."""

from __future__ import annotations

from typing import Literal

import numpy as np

from regcore import Array, Grid, InputError, Series
from regcore_heart.wall.coordinates import LEVELS, USUAL_AXIS, Level, Wall, has_orientation
from regcore_heart.wall.long_axis import long_axis_wall, opening_of
from regcore_heart.wall.short_axis import short_axis_wall

SliceView = Literal["auto", "short-axis", "long-axis"]

_FEWEST_VOXELS = 24
# Between these lengths over widths the wall's shape is unclear, and the slice's place in the chest decides.
_OPEN, _THINLY_CLOSED, _CLOSED = (0.9, 1.1), (1.0, 1.3), (1.25, np.inf)
_UNCLEAR_FACING = 0.5, 0.75  # cosines between the slice's normal and the usual long axis


def wall_of(series: Series, view: SliceView = "auto", level: Level = "mid") -> Wall:
    """The coordinates of the labelled wall in the reference frame, in RAS mm.

    Args:
        series: Its labels name a `wall`. A `right_ventricle` places the septum.
        view: For a series of one slice. "auto" tells it from the wall's shape.
        level: The third of the ventricle that a lone short-axis slice lies in.

    Examples:
        >>> from regcore import Labels
        >>> radius_mm = np.hypot(*np.indices((80, 80, 1))[:2] - 39.5)
        >>> ring = (radius_mm > 20) & (radius_mm < 30)
        >>> series = Series.on_grid([ring], Grid(ring.shape, np.eye(4)), labels=Labels(ring * 1, {"wall": 1}))
        >>> wall = wall_of(series)
        >>> wall.view, round(wall.radius_mm[wall.depth < 0.1].mean())
        ('short-axis', 21)
    """
    mask = series.mask("wall")
    if mask is None:
        raise InputError('strain needs the wall among the labels; add labels = { use = "heart" } to the spec')
    if mask.sum() < _FEWEST_VOXELS:
        raise InputError(f"the wall has {mask.sum()} voxels, and strain needs at least {_FEWEST_VOXELS}")
    if series.grid.ndim == 3 and view == "long-axis":
        raise InputError("the long-axis view is for one slice, and this series has several; run each on its own")
    if view == "auto" and series.labels is not None and series.labels.automatic:
        view = "short-axis"  # the only view that a segmenter labels
    if series.grid.ndim == 2 and (view == "long-axis" or (view == "auto" and _is_long_axis(mask, series.grid))):
        return long_axis_wall(series, mask)
    return short_axis_wall(series, LEVELS.index(level))


def _is_long_axis(mask: Array, grid: Grid) -> bool:
    """A U is longer towards its opening than it is wide. A basal ring, open at the outflow tract, is not."""
    points = grid.to_world(np.argwhere(mask))
    opening = opening_of(points, grid.normal)
    if opening is None:
        width, length = np.sqrt(np.linalg.eigvalsh(np.cov(points.T))[1:].clip(1e-6))
        elongation, (round_below, long_above) = length / width, _CLOSED
    else:
        elongation, (round_below, long_above) = opening.elongation, _OPEN if opening.is_gap else _THINLY_CLOSED
    if not round_below <= elongation <= long_above:
        return bool(elongation > long_above)
    facing = abs(grid.normal @ USUAL_AXIS)
    if has_orientation(grid) and not _UNCLEAR_FACING[0] < facing < _UNCLEAR_FACING[1]:
        return bool(facing <= _UNCLEAR_FACING[0])
    raise InputError(
        "the wall's shape could be that of a short-axis or of a long-axis slice; say which, with "
        "--set analyses.strain.view=short-axis or --set analyses.strain.view=long-axis"
    )
