"""A spline lattice in the eigenbasis of its bending energy, smoothest first.

There, bending energy is a weighted sum of squares, and a coarse fit is one that leaves out the short waves.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from regcore_cine.tracking.sample_points import SamplePoints
from regcore_cine.tracking.sparse import SparseMatrix
from regcore_standard.numerics.separable import filtered
from regcore_standard.numerics.splines import SplineLattice

_FEWEST_WAVES = 3
_SUPPORT = 4  # control points, of a cubic spline


class Eigenbasis:
    """The waves of a lattice that are longer than `shortest_mm`. A slice has one wave across it."""

    def __init__(self, lattice: SplineLattice, shortest_mm: float, device: torch.device) -> None:
        self.lattice = lattice
        self.flat_axes = 3 - len(lattice.sizes)
        whole = SplineLattice((1,) * self.flat_axes + lattice.sizes, (1.0,) * self.flat_axes + lattice.spacing_mm)
        self.knots = whole.knots(device)
        self.waves: list[Tensor] = []
        slopes, curvatures, gains = [], [], []
        for axis, (size, gap) in enumerate(zip(whole.sizes, whole.spacing_mm, strict=True)):
            waves = _eigenvectors(size).to(device, torch.float32)
            slope = waves.diff(dim=0).square().sum(dim=0)
            limit = 4 * math.sin(math.pi * gap / max(shortest_mm, 2 * gap)) ** 2
            count = min(size, max(_FEWEST_WAVES, int((slope <= limit).sum())))
            shape = [-1 if other == axis else 1 for other in range(3)]
            self.waves.append(waves[:, :count])
            slopes.append(slope[:count].reshape(shape) / gap**2)
            curvatures.append(waves.diff(n=2, dim=0).square().sum(dim=0)[:count].reshape(shape) / gap**4)
            gains.append((1 - slope[:count].reshape(shape) / 6).square())
        cell = math.prod(lattice.spacing_mm)
        z, x, y = slopes
        self.bending = cell * (curvatures[0] + curvatures[1] + curvatures[2] + 2 * (z * x + z * y + x * y))
        """(Z, X, Y): the integral of each unit wave's squared second derivatives."""
        self.mass = cell * gains[0] * gains[1] * gains[2]
        """(Z, X, Y): about the integral of its square."""
        self.slopes = torch.stack(torch.broadcast_tensors(*slopes)[self.flat_axes :])
        """(D, Z, X, Y): its squared wave numbers."""

    def amplitudes(self, coefficients: Tensor) -> Tensor:
        """The (K, D, Z, X, Y) amplitudes nearest to (K, D, *lattice) coefficients."""
        return filtered(coefficients[:, :, None] if self.flat_axes else coefficients, [each.T for each in self.waves])

    def planes(self, amplitudes: Tensor) -> Tensor:
        """(Z, X·Y·K·D) control points within the slices, for each wave across them."""
        # Each product takes the last axis to the front, so that it is one large product and needs no copy.
        for waves in self.waves[:0:-1]:
            amplitudes = waves @ amplitudes.reshape(-1, waves.shape[1]).T
        return amplitudes.view(-1, self.waves[0].shape[1]).T.contiguous()

    def coefficients(self, planes: Tensor) -> Tensor:
        """(K, D, *lattice)."""
        sizes = self.lattice.sizes
        return (self.waves[0] @ planes).view(*sizes, -1, len(sizes)).movedim((-2, -1), (0, 1))

    def at(self, points: SamplePoints, derivatives: Sequence[int | None]) -> Callable[[Tensor], Tensor]:
        """From `planes` to (N, derivatives·K·D) values at the points. Each is along a lattice's axis, or none."""
        raster, across = points.indices, self.waves[0]
        if not self.flat_axes:
            orders = range(1 + (0 in derivatives))
            across = torch.cat([self.lattice.matrix(0, points.positions[0], order) for order in orders]) @ across
        columns, weights = [], []
        for derivative in derivatives:
            place = raster[0][:, None] + len(points.positions[0]) * (derivative == 0 and not self.flat_axes)
            weight = points.sizes.new_ones(place.shape)
            for axis in (1, 2):
                own = axis - self.flat_axes
                matrix = self.lattice.matrix(own, points.positions[axis], int(own == derivative))
                nodes = matrix.abs().topk(min(_SUPPORT, matrix.shape[1])).indices
                place = (place[..., None] * matrix.shape[1] + nodes[raster[axis], None]).flatten(1)
                weight = (weight[..., None] * matrix.gather(1, nodes)[raster[axis], None]).flatten(1)
            columns.append(place.int())
            weights.append(weight)
        width = len(across) * math.prod(self.lattice.sizes[-2:])
        spline = SparseMatrix(torch.stack(columns, 1).flatten(0, 1), torch.stack(weights, 1).flatten(0, 1), width)
        return lambda planes: (spline @ (across @ planes).view(width, -1)).view(len(points.kept), -1)


def _eigenvectors(size: int) -> Tensor:
    """Orthonormal columns: a constant, a ramp, then ever shorter waves with free ends."""
    first, second = (torch.eye(size, dtype=torch.float64).diff(n=order, dim=0) for order in (1, 2))
    return torch.as_tensor(torch.linalg.eigh(second.T @ second + 1e-6 * first.T @ first)[1])
