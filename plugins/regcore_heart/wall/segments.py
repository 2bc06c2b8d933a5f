"""The 17 segments of the American Heart Association (Cerqueira et al., 2002)."""

from __future__ import annotations

import numpy as np
import scipy  # it loads `spatial` on first use, which a run without a segment map never makes

from regcore import Array, Grid, InputError, Series
from regcore_heart.wall.coordinates import Wall

SECTORS = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
NAMES = (
    *(f"{level} {side}" for level in ("basal", "mid") for side in SECTORS),
    *(f"apical {side}" for side in ("anterior", "septal", "inferior", "lateral")),
    "apical cap",
)

_FOUR_CHAMBER = np.array([[6, 12, 16, 17], [3, 9, 14, 17]])
_MAP_REACH_MM = 4.0  # in an adult


def level_of(segments: Array) -> Array:
    """The level of each of the AHA's segments: 0 at the base, 1 mid, 2 apical and 3 for the cap."""
    return np.digitize(segments, (7, 13, 17))


def segments_of(series: Series, wall: Wall) -> Array | None:
    """(N,) AHA segments, 1 to 17, of the voxels of a series' wall.

    They come from the user's map, with 0 for a voxel far from it, or else from the right ventricle. Without either,
    the result is None.
    """
    if series.labels is not None and series.labels.segments is not None:
        return _from_map(wall, series.labels.segments, series.grid)
    if wall.septum is None:
        return None
    if wall.view == "long-axis":
        return np.asarray(_FOUR_CHAMBER[(wall.bearings * wall.septum > 0).astype(int), wall.levels])
    sixth, quarter = sectors_of(wall), sectors_of(wall, 4)
    return np.asarray(np.choose(wall.levels, [sixth, 6 + sixth, 12 + quarter, 17]))


def sectors_of(wall: Wall, count: int = 6) -> Array:
    """(N,) equal sectors of a short-axis wall, from 1 at the anterior as in `SECTORS`; 0 with no right ventricle."""
    if wall.septum is None:
        return np.zeros(len(wall.points), int)
    # Anterior is a quarter turn about the long axis from the septum, and the numbers run back from there.
    turns = 0.25 - (wall.bearings - wall.septum) / (2 * np.pi) * (-1 if wall.mirrored else 1)
    return np.asarray(np.rint(turns * count).astype(int) % count + 1)


def _from_map(wall: Wall, segments: Array, grid: Grid) -> Array:
    """(N,) segments. A voxel that the map just misses takes its neighbour's, and one far from it has 0."""
    if wrong := [value for value in (segments.min(), segments.max()) if not 0 <= value <= len(NAMES)]:
        raise InputError(f"the segment map holds the value {wrong[0]}; number it 1 to 17, as the AHA does")
    found = segments[tuple(wall.voxels.T)].astype(int)
    if not found.any():
        raise InputError("the segment map has no segment in the wall; check that it belongs to these labels")
    if len(held := np.unique(found[found > 0])) == 1:
        raise InputError(f"the segment map has only the value {held[0]} in the wall; give a map of the AHA's segments")
    if not found.all():
        mapped = np.argwhere(segments)
        distance, nearest = scipy.spatial.KDTree(grid.to_world(mapped)).query(wall.points[found == 0])
        found[found == 0] = segments[tuple(mapped[nearest].T)] * (distance <= _MAP_REACH_MM * wall.scale)
    return np.asarray(found)
