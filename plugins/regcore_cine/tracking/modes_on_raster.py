"""The fast way to fit `motion-modes`: on a raster, where a spline is a few small matrix products."""

from __future__ import annotations

from copy import deepcopy

import torch
from torch import Tensor, nn

from regcore import Field
from regcore_cine.tracking.modes import ModeField
from regcore_cine.tracking.raster import Raster
from regcore_standard.numerics.separable import filtered

_RIDGE = 1e-3  # keeps a spline level where the raster does not reach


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
        self._gains = (1 + squares.square()).rsqrt()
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


def spline_through(field: ModeField, raster: Raster, displacements: Tensor) -> Tensor:
    """(K, D, *lattice) control points of the splines nearest to (K, M, 3) displacements on the whole raster."""
    inverses = []
    for matrix in field.lattice.matrices(raster.positions):
        slopes = torch.eye(matrix.shape[1]).to(matrix).diff(dim=0)
        inverses.append(torch.linalg.solve(matrix.T @ matrix + _RIDGE * slopes.T @ slopes, matrix.T))
    along_axes = (displacements @ field.basis.T).mT
    return filtered(along_axes.unflatten(2, [len(along) for along in raster.positions]), inverses)
