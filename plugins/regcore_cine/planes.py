"""A ventricle as short-axis planes, each seen from its own ring's centre, which takes breath-hold shifts out.

A *place* is a complex number: millimetres from a plane's centre, with angles anticlockwise about the long axis.
"""

from __future__ import annotations

import math

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Grid
from regcore_heart.wall import Wall
from regcore_heart.wall.geometry import plane_basis
from regcore_standard.numerics.sampling import interpolate

_BEYOND_RINGS_MM = 14.0  # in an adult: about as far as the base descends


@attrs.frozen(eq=False, kw_only=True)
class Planes:
    """K evenly spaced planes from apex to base. Those beyond the wall's rings take the nearest ring's outline."""

    axes: Array
    """(3, 3) rows in RAS: two directions within the planes, and the long axis towards the base."""
    centres: Array
    """(K, 3) RAS millimetres."""
    radii: Tensor
    """(2, K, A) millimetres to the endocardium and the epicardium, along A evenly spread rays."""
    ringed: Array
    """(K,) whether the wall is a ring in the plane."""
    gap_mm: float

    @classmethod
    def of(cls, wall: Wall, grid: Grid) -> Planes:
        """Those planes of a short-axis wall, and a little beyond it, that lie within a grid."""
        levels, gap = wall.centres @ wall.axis, wall.plane_mm
        beyond = math.ceil(_BEYOND_RINGS_MM * wall.scale / gap)
        heights = levels[0] + gap * np.arange(-beyond, round(np.ptp(levels) / gap) + beyond + 1)
        apart = np.abs(heights[:, None] - levels)
        nearest = apart.argmin(axis=1)
        centres = wall.centres[nearest] + np.outer(heights - levels[nearest], wall.axis)
        radii = np.linalg.norm(wall.outline - wall.centres[:, None], axis=-1)[:, nearest]
        ringed = apart.min(axis=1) < gap / 2
        kept = grid.contains(centres) | ringed
        return cls(
            axes=np.vstack([plane_basis(wall.axis), wall.axis]),
            centres=centres[kept],
            radii=torch.tensor(radii[:, kept], dtype=torch.float32),
            ringed=ringed[kept],
            gap_mm=gap,
        )

    @property
    def radius_mm(self) -> float:
        """The epicardium's mean radius in the widest plane."""
        return float(self.radii[1].mean(dim=1).max())

    @property
    def length_mm(self) -> float:
        """From the apex's tip to the valve."""
        return self.gap_mm * float(np.ptp(np.flatnonzero(self.ringed)) + 1.5)

    @property
    def heights_mm(self) -> Array:
        """(K,) above the tip, which is taken to lie one plane below the first ring."""
        return np.asarray(self.gap_mm * (np.arange(len(self.ringed)) - self.ringed.argmax() + 1))

    def points(self, places: Tensor) -> Tensor:
        """(K, X, Y, 3) RAS points of the same (X, Y) places in every plane."""
        within = torch.view_as_real(places) @ torch.tensor(self.axes[:2], dtype=torch.float32)
        return within + torch.tensor(self.centres, dtype=torch.float32)[:, None, None]


def square_of_places(side: int, pixel_mm: float) -> Tensor:
    """(side, side) places of a square image's pixels."""
    along = (torch.arange(side) - (side - 1) / 2) * pixel_mm
    return torch.complex(*torch.meshgrid(along, along, indexing="ij"))


def on_rays(values: Tensor, plane: Tensor, angle: Tensor) -> Tensor:
    """(C, ...) from (C, K, A) values along each plane's rays, at fractional planes and at angles in radians."""
    count = values.shape[-1]
    wrapped = torch.cat([values[..., -1:], values, values[..., :1]], dim=-1)
    plane, ray = torch.broadcast_tensors(plane, (angle * (count / (2 * math.pi))).remainder(count) + 0.5)
    return interpolate(wrapped[None], [plane[None], ray[None]])[0]
