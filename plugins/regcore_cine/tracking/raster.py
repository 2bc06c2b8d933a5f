"""Where a fit's terms are summed, and the fast way to `motion-modes` there."""

from __future__ import annotations

import math
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from regcore import Array, Field, sample
from regcore_cine.tracking.modes import ModeField
from regcore_cine.tracking.region import Region
from regcore_standard.numerics.separable import blurred, centred, filtered

P = dict(near=3.0, reach=8.0, sur=0.5, power=2.0)
_CLOSEST_LAYERS_MM, _FURTHEST_LAYERS_MM = 5.0, 12.0


class Raster:
    """N points of a regular raster over a region: all in the left ventricle, one in four round it, and none far off."""

    def __init__(self, region: Region, gap_mm: float, device: torch.device) -> None:
        grid, scale = region.series.grid, region.scale
        self.positions, even = [], []
        for axis in grid.axes:
            size, spacing = grid.shape[axis], float(grid.spacing[axis])
            if axis == grid.slice_axis:  # in the slices themselves, unless they lie very close or far apart
                gap = max(
                    spacing / math.ceil(spacing / scale / _FURTHEST_LAYERS_MM), max(_CLOSEST_LAYERS_MM, gap_mm) * scale
                )
                count = round((size - 1) * spacing / gap) + 1
                even.append(torch.ones(count))
            else:
                gap = gap_mm * scale
                count = 2 * int((size - 1) * spacing / gap / 2) + 1
                even.append((torch.arange(count) - count // 2 + 1.0) % 2)
            self.positions.append(centred(count, gap, device))
        local = torch.cartesian_prod(*self.positions)
        self.everywhere = local @ local.new_tensor(grid.basis) + local.new_tensor(grid.centre)
        """(M, 3) RAS millimetres: the whole raster."""

        def near(mask: Array, reach_mm: float) -> Tensor:
            sigmas = reach_mm * scale / grid.spacing
            spread = blurred(torch.from_numpy(np.ascontiguousarray(mask)).to(local), sigmas.tolist())
            return sample(spread[None], grid, self.everywhere[None])[0]

        dense, closeness = near(region.left_ventricle, P["near"]) > 0.1, near(region.heart, P["reach"])
        sparse = torch.cartesian_prod(*even).to(local).prod(dim=1) * (closeness > 0.03)
        (self.kept,) = torch.nonzero(dense + sparse, as_tuple=True)
        """(N,) places in the flattened raster."""
        self.points = self.everywhere[self.kept]
        sizes = torch.where(dense, 1.0, 4.0)[self.kept]
        self.shares = sizes / sizes.sum()
        """(N,) the share of space that each point stands for."""
        self.wall = near(region.wall, 0)[self.kept]
        """(N,) its share of wall."""


class ModesOnRaster(Field):
    """A `motion-modes` field with a fixed temporal basis, which is quick to evaluate and to fit on a raster.

    Its parameters are amplitudes of cosines, of which the short ones count less, so that a step changes it smoothly.
    `stiffness` is (D,): the weight of each component in the bending energy.
    """

    def __init__(self, start: ModeField, raster: Raster, smoothness_mm: float, stiffness: Tensor) -> None:
        super().__init__(start.model, start.domain)
        self.to(device := start.centre.device)
        self._start, self._raster, self._roots = start.coefficients.detach(), raster, stiffness.sqrt().to(device)
        self._motion = deepcopy(start).requires_grad_(False)
        del self._motion.coefficients  # they become a function of the amplitudes
        self.amplitudes = nn.Parameter(torch.zeros_like(self._start))
        lattice, self._cosines, squares = start.lattice, [], torch.zeros((), device=device)
        for size, gap in zip(lattice.sizes, lattice.spacing_mm, strict=True):
            waves = torch.pi / size * torch.arange(size, device=device)
            cosines = torch.outer(torch.arange(size, device=device) + 0.5, waves).cos()
            self._cosines.append(cosines / cosines.norm(dim=0))
            squares = squares[..., None] + (waves * smoothness_mm / gap).square()
        self._gains = (1 + squares ** P["power"]).rsqrt()
        # From the control points to the values on the raster, and then to their slopes along each axis.
        self._splines = [
            [lattice.matrix(axis, along, int(axis == slope)) for axis, along in enumerate(raster.positions)]
            for slope in (None, *range(len(raster.positions)))
        ]

    def current(self) -> ModeField:
        """The motion that the amplitudes now give."""
        self._motion.coefficients = self._start + filtered(self._gains * self.amplitudes, self._cosines)
        return self._motion

    def bending_energy(self, frames: Tensor) -> Tensor:
        motion = self.current()
        weighted = torch.einsum("fk,d,kd...->fd...", motion.courses[frames], self._roots, motion.coefficients)
        return motion.lattice.bending_energy(weighted)

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        motion = self.current()
        if points is not self._raster.points:
            return motion(points, frames)
        mixing = torch.einsum("fk,di->ifkd", motion.courses[frames], self.basis).flatten(2)
        return (mixing @ self._on_raster(motion, self._splines[0]) + points.T[:, None]).permute(1, 2, 0)

    def with_jacobian(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        motion = self.current()
        if points is not self._raster.points:
            return motion.with_jacobian(points, frames)
        slopes = torch.cat([self._on_raster(motion, splines) for splines in self._splines[1:]])
        mixing = torch.einsum("fk,di,ej->ijfekd", motion.courses[frames], self.basis, self.basis).flatten(3)
        # The matrices' axes stay first in memory, so that arithmetic on one entry is vectorised.
        jacobians = mixing @ slopes + torch.eye(3).to(slopes)[..., None, None]
        return self(points, frames), jacobians.movedim((0, 1), (2, 3))

    def _on_raster(self, motion: ModeField, splines: list[Tensor]) -> Tensor:
        """(K·D, N)."""
        return filtered(motion.coefficients.flatten(0, 1), splines).flatten(1).index_select(1, self._raster.kept)
