"""Square windows on planes through the heart, and the tracked wall where it crosses them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np

from regcore import Array
from regcore_cine.analysis.deformation import Deformation
from regcore_heart.wall import LEVELS, Wall
from regcore_heart.wall.geometry import unit
from regcore_standard.plotting import Window

_MARGIN_MM, _RIGHT_VENTRICLE_MM = 14.0, 24.0  # in an adult
_IN_PLANE_MM = 1e-3
_MOST_SLICES = 12
_SEPTAL, _LATERAL = (2, 3, 8, 9, 14), (5, 6, 11, 12, 16)
_PATIENTS_RIGHT = np.array([1.0, 0.8, 0.01])  # and front: where the right ventricle usually lies


@attrs.frozen(eq=False)
class Panel(Window):
    title: str = ""
    cuts: Literal["nothing", "across", "lengthwise"] = "nothing"
    """How the plane meets a stack of rings. In a series of one slice, the outline never leaves it."""

    def contours(self, outline: Array, wall: Wall) -> Array:
        """(2, M, 3): where the endocardium and epicardium of one frame's outline cross the plane, or NaN."""
        outline = np.where(wall.drawn[..., None], outline, np.nan)
        if wall.view != "long-axis":
            outline = np.concatenate([outline, outline[:, :, :1]], axis=2)
        if self.cuts == "nothing":
            return np.asarray(outline[:, 0])
        if self.cuts == "lengthwise":
            one, other = (self._crossings(outline, side * np.cross(*self.axes)) for side in (1, -1))
            return np.concatenate([one, np.full((2, 1, 3), np.nan), other], axis=1)
        first, last = (1.5 * outline[:, [end]] - 0.5 * outline[:, [next_in]] for end, next_in in ((0, 1), (-1, -2)))
        return self._crossings(np.concatenate([first, outline, last], axis=1).swapaxes(1, 2), wall.normal)

    def _crossings(self, lines: Array, normal: Array) -> Array:
        """Where each of (..., L, 3) polylines first passes through the plane along its `normal`."""
        heights = (lines - self.centre) @ normal
        passes = (heights[..., :-1] <= _IN_PLANE_MM) & (heights[..., 1:] >= -_IN_PLANE_MM)
        index = passes.argmax(axis=-1)[..., None, None]
        start, end = (np.take_along_axis(lines, index + step, axis=-2)[..., 0, :] for step in (0, 1))
        share = (self.centre - start) @ normal / ((end - start) @ normal + 1e-9)
        return np.where(passes.any(axis=-1)[..., None], start + share[..., None] * (end - start), np.nan)


def panels_of(deformation: Deformation) -> Sequence[Panel]:
    """Short-axis planes are seen from the apex, and long-axis ones have the apex at the top. The septum is left."""
    wall = deformation.wall
    septal = _septal(deformation)
    middle, rings = wall.points.mean(axis=0), wall.outline[1]
    if wall.view == "long-axis":
        return [_lengthwise("", wall, np.cross(wall.normal, wall.axis), septal, "nothing")]
    right = -unit(septal - (septal @ wall.normal) * wall.normal)
    axes = np.stack([right, np.cross(wall.normal, right) * (-1 if wall.mirrored else 1)])
    side = 2 * (np.linalg.norm(rings - rings.mean(axis=1, keepdims=True), axis=-1).max() + _MARGIN_MM * wall.scale)
    # Room for the right ventricle, which lies on the left.
    shift = -_RIGHT_VENTRICLE_MM / 2 * wall.scale * right * (wall.septum is not None)
    side += 2 * np.linalg.norm(shift)
    if wall.view == "short-axis":
        return [Panel(middle + shift, axes, side)]
    panels = []
    for level, name in enumerate(LEVELS):
        if len(own := np.flatnonzero(wall.ring_levels == level)):
            ring = own[0 if level == 0 else len(own) // 2]  # the highest slices lose the wall as the base descends
            panels.append(Panel(rings[ring].mean(axis=0) + shift, axes, side, name, "across"))
    return [*panels, _lengthwise("long axis, resliced", wall, septal, septal, "lengthwise")]


def slices_of(deformation: Deformation, like: Panel) -> Sequence[Panel]:
    """The labelled slices from base to apex, or some of very many, each shown as a short-axis panel is."""
    labels, wall = deformation.beat.labels, deformation.wall
    grid = labels.grid.crop(labels.box)
    (held,) = np.nonzero(
        labels.complete[[deformation.beat.end_diastole, deformation.beat.end_systole]].any(axis=(0, 2, 3))
    )
    right = unit(like.axes[0] - (like.axes[0] @ grid.normal) * grid.normal)
    down = np.cross(grid.normal, right)
    axes, side = (
        np.stack([right, down * np.copysign(1, down @ like.axes[1])]),
        float(grid.extent.max(where=np.array(grid.axes) != labels.grid.slice_axis, initial=0)),
    )
    step = labels.grid.affine[:3, labels.grid.slice_axis]
    centres = grid.centre + np.outer(held - (labels.complete.shape[1] - 1) / 2, step)
    ordered = sorted(centres, key=lambda centre: -centre @ wall.axis)
    return [Panel(centre, axes, side) for centre in ordered[:: -(-len(held) // _MOST_SLICES)]]


def _lengthwise(title: str, wall: Wall, across: Array, septal: Array, cuts: Literal["nothing", "lengthwise"]) -> Panel:
    points, axis = wall.points, wall.axis
    across = unit(across - (across @ axis) * axis)
    axes = np.stack([across * (-1 if across @ septal > 0 else 1), axis])
    middle = points.mean(axis=0)
    flat = (points - middle) @ axes.T
    centre = middle + (flat.min(axis=0) + flat.max(axis=0)) / 2 @ axes
    return Panel(centre, axes, np.ptp(flat, axis=0).max() + 2 * _MARGIN_MM * wall.scale, title, cuts)


def _septal(deformation: Deformation) -> Array:
    if deformation.segments is None:
        return _PATIENTS_RIGHT
    sides = np.isin(deformation.segments, _SEPTAL).astype(float) - np.isin(deformation.segments, _LATERAL)
    return np.asarray(sides @ deformation.wall.radial) if sides.any() else _PATIENTS_RIGHT
