"""The left ventricle's wall: its long axis, each voxel's depth and directions, and the AHA's segments."""

from regcore_heart.wall.coordinates import CAP, LEVELS, Level, Wall
from regcore_heart.wall.segments import NAMES, SECTORS, sectors_of, segments_of
from regcore_heart.wall.short_axis import base_by_taper, short_axis_wall, thirds_of
from regcore_heart.wall.views import SliceView, wall_of

__all__ = [
    "CAP",
    "LEVELS",
    "NAMES",
    "SECTORS",
    "Level",
    "SliceView",
    "Wall",
    "base_by_taper",
    "sectors_of",
    "segments_of",
    "short_axis_wall",
    "thirds_of",
    "wall_of",
]
