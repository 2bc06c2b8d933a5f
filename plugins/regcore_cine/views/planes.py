"""Which view a plane is, from how it cuts the ventricle that the stack shows."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import permutations

import attrs
import numpy as np

from regcore import Array, Grid
from regcore_heart.wall import Wall
from regcore_heart.wall.geometry import plane_basis, unit

BEARINGS_DEG = {"two-chamber": 90.0, "three-chamber": 35.0, "four-chamber": -20.0}
"""Of each view's plane about the long axis, from the septum's middle towards the anterior wall."""
SEGMENTS = {
    "two-chamber": ((4, 10, 15, 17), (1, 7, 13, 17)),
    "three-chamber": ((5, 11, 16, 17), (2, 8, 14, 17)),
    "four-chamber": ((6, 12, 16, 17), (3, 9, 14, 17)),
}
"""From base to cap: on the side away from the view's bearing, and on the side towards it."""
UNNAMED = "long-axis"
"""Any view, where no right ventricle tells them apart."""

_MOST_TILT_DEG = 25.0
_MOST_OFFSET = 0.5  # of the mid-wall radius
_MOST_TURN_DEG = 40.0


@attrs.frozen(eq=False, kw_only=True)
class LongAxis:
    centre: Array
    direction: Array
    """From apex to base."""
    ends: Array
    """(2, 3): its points in the most apical ring and in the most basal."""
    radius_mm: float
    """Of the widest ring's mid-wall."""
    scale: float
    septum: Array | None
    """The direction of its middle from the axis."""

    @classmethod
    def of(cls, wall: Wall) -> LongAxis:
        midwall = wall.outline.mean(axis=0)
        centres = midwall.mean(axis=1)
        heights = (centres - centres.mean(axis=0)) @ wall.axis
        slope = np.polyfit(heights, centres, 1)[0]
        septum = None if wall.septum is None else [np.cos(wall.septum), np.sin(wall.septum)] @ plane_basis(wall.axis)
        return cls(
            centre=centres.mean(axis=0),
            direction=unit(slope),
            ends=centres.mean(axis=0) + np.outer(heights[[0, -1]], slope),
            radius_mm=float(np.linalg.norm(midwall - centres[:, None], axis=-1).mean(axis=1).max()),
            scale=wall.scale,
            septum=septum,
        )

    def towards(self, kind: str) -> Array | None:
        """The direction from the axis to the anterior or septal wall of a view."""
        if self.septum is None or kind not in BEARINGS_DEG:
            return None
        angle = np.radians(BEARINGS_DEG[kind])
        return np.asarray(np.cos(angle) * self.septum + np.sin(angle) * np.cross(self.direction, self.septum))


def offset_mm(grid: Grid, axis: LongAxis) -> float:
    return float(abs((axis.centre - grid.centre) @ grid.normal))


def objection(grid: Grid, axis: LongAxis) -> str | None:
    """Why a slice is no long-axis view of the left ventricle."""
    tilt = np.degrees(np.arcsin(np.abs(grid.normal @ axis.direction).clip(max=1)))
    offset = offset_mm(grid, axis)
    if tilt > _MOST_TILT_DEG:
        return f"its plane is {tilt:.0f}° off the left ventricle's long axis"
    if offset > _MOST_OFFSET * axis.radius_mm:
        return f"its plane passes {offset:.0f} mm from the left ventricle's long axis"
    if not grid.contains(axis.ends - np.outer((axis.ends - grid.centre) @ grid.normal, grid.normal)).all():
        return "it does not show the whole left ventricle"
    return None


def kinds_of(grids: Mapping[str, Grid], axis: LongAxis) -> dict[str, str]:
    """The view that each long-axis plane is. Planes far enough apart are different views; of repeats, all are named."""
    if axis.septum is None or not grids:
        return dict.fromkeys(grids, UNNAMED)
    kinds = list(BEARINGS_DEG)
    lines = unit(np.cross(np.array([grid.normal for grid in grids.values()]), axis.direction))
    turns = np.degrees(np.arccos(np.abs(lines @ np.transpose([axis.towards(kind) for kind in kinds])).clip(max=1)))
    found = turns.argmin(axis=1)
    apart = np.abs(lines @ lines.T) < np.cos(np.radians(_MOST_TURN_DEG / 2))
    distinct = [row for row in range(len(lines)) if apart[row, :row].all()]
    if len(distinct) <= len(kinds):
        best = min(permutations(range(len(kinds)), len(distinct)), key=lambda own: (turns[distinct, own] ** 2).sum())
        for row, column in zip(distinct, best, strict=True):
            if turns[row, column] < _MOST_TURN_DEG:
                found[~apart[row]] = column
    return {name: kinds[column] for name, column in zip(grids, found, strict=True)}
