"""The regions that strain is reported by."""

from __future__ import annotations

import numpy as np

from regcore import Array
from regcore_heart.wall import CAP, LEVELS, NAMES, Wall
from regcore_heart.wall.segments import level_of

GROUPS = {
    "septum_aha": (2, 3, 8, 9, 14),
    "free_wall_aha": (1, 4, 5, 6, 7, 10, 11, 12, 13, 15, 16),
    "septum_warppinn": (1, 2, 3, 7, 8, 9, 13, 14),
    "free_wall_warppinn": (4, 5, 10, 11, 15, 16),
}


def segment_key(segment: int) -> str:
    return f"segment_{segment:02}"


def pooled_name(region: str) -> str:
    """As a cohort's tables and bullseyes name it."""
    return region.replace("segment_0", "segment_")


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
