"""The 17 segments of the American Heart Association (Cerqueira et al., 2002), and the regions made of them."""

from __future__ import annotations

import numpy as np

from regcore import Array, Grid, InputError
from regcore_cine.analysis.shapes import CAP, Wall

LEVELS = ("base", "mid", "apex")
_SIXTHS = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
NAMES = (
    *(f"{level} {side}" for level in ("basal", "mid") for side in _SIXTHS),
    *(f"apical {side}" for side in ("anterior", "septal", "inferior", "lateral")),
    "apical cap",
)
GROUPS = {
    "septum_aha": (2, 3, 8, 9, 14),
    "free_wall_aha": (1, 4, 5, 6, 7, 10, 11, 12, 13, 15, 16),
    "septum_warppinn": (1, 2, 3, 7, 8, 9, 13, 14),
    "free_wall_warppinn": (4, 5, 10, 11, 15, 16),
}

_FOUR_CHAMBER = np.array([[6, 12, 16, 17], [3, 9, 14, 17]])
_MAP_REACH_MM = 4.0


def level_of(segments: Array) -> Array:
    return np.digitize(segments, (7, 13, 17))


def from_right_ventricle(wall: Wall) -> Array | None:
    """(N,) segments, if the right ventricle shows where the septum is."""
    if wall.septum is None:
        return None
    if wall.view == "long-axis":
        return np.asarray(_FOUR_CHAMBER[(wall.bearings * wall.septum > 0).astype(int), wall.levels])
    # Anterior is a quarter turn about the long axis from the septum, and the numbers run back from there.
    turns = 0.25 - (wall.bearings - wall.septum) / (2 * np.pi) * (-1 if wall.mirrored else 1)
    sixth, quarter = (np.rint(turns * count).astype(int) % count for count in (6, 4))
    return np.asarray(np.choose(wall.levels, [1 + sixth, 7 + sixth, 13 + quarter, 17]))


def from_map(wall: Wall, segments: Array, grid: Grid) -> Array:
    """(N,) segments. A voxel that the map just misses takes its neighbour's, and one far from it has 0."""
    if wrong := [value for value in (segments.min(), segments.max()) if not 0 <= value <= len(NAMES)]:
        raise InputError(f"the segment map holds the value {wrong[0]}; number it 1 to 17, as the AHA does")
    found = segments[tuple(wall.voxels.T)].astype(int)
    if not found.any():
        raise InputError("the segment map has no segment in the wall; check that it belongs to these labels")
    if len(held := np.unique(found[found > 0])) == 1:
        raise InputError(f"the segment map has only the value {held[0]} in the wall; give a map of the AHA's segments")
    if not found.all():
        from scipy.spatial import KDTree

        mapped = np.argwhere(segments)
        distance, nearest = KDTree(grid.to_world(mapped)).query(wall.points[found == 0])
        found[found == 0] = segments[tuple(mapped[nearest].T)] * (distance <= _MAP_REACH_MM)
    return np.asarray(found)


def segment_key(segment: int) -> str:
    return f"segment_{segment:02}"


def regions_of(wall: Wall, segments: Array | None) -> dict[str, Array]:
    """(N,) masks of the regions that hold any voxel. Across the cap, short-axis directions mean nothing."""
    regions = {"global": (wall.levels != CAP) | (wall.view == "long-axis")}
    if wall.view != "short-axis":
        levels = wall.levels if segments is None else np.where(segments > 0, level_of(segments), -1)
        regions |= {name: levels == level for level, name in enumerate(LEVELS)}
    if segments is not None:
        regions |= {name: np.isin(segments, members) for name, members in GROUPS.items()}
        regions |= {segment_key(segment): segments == segment for segment in range(1, len(NAMES) + 1)}
    return {name: voxels for name, voxels in regions.items() if voxels.any()}
