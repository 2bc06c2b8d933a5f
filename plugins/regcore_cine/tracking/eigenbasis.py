"""A spline lattice in the eigenbasis of its bending energy, smoothest first.

There, bending energy is a weighted sum of squares, and a coarse fit is one that leaves out the short waves.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from regcore_standard.numerics.separable import expand
from regcore_standard.numerics.splines import SplineLattice

_FEWEST_WAVES = 3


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
        self.slopes = torch.stack(torch.broadcast_tensors(*slopes)[self.flat_axes :], dim=-1)
        """(Z, X, Y, D): its squared wave numbers."""

    def matrices(self, positions: Sequence[Tensor], derivative: int | None = None) -> list[Tensor]:
        """For `expand`: amplitudes to values on a raster, or to their derivative along one of the lattice's axes."""
        return [
            waves if axis < 0 else self.lattice.matrix(axis, at, int(axis == derivative)) @ waves
            for axis, (at, waves) in enumerate(zip(positions, self.waves, strict=True), start=-self.flat_axes)
        ]

    def amplitudes(self, coefficients: Tensor) -> Tensor:
        """The (Z, X, Y, D, K) amplitudes nearest to (K, D, *lattice) coefficients."""
        values = coefficients.movedim((0, 1), (-1, -2)).reshape(*map(len, self.waves), -1)
        return expand(values, [waves.T for waves in self.waves]).view(*self.mass.shape, -1, len(coefficients))

    def coefficients(self, amplitudes: Tensor) -> Tensor:
        """The (K, D, *lattice) coefficients of (Z, X, Y, D, K) amplitudes."""
        values = expand(amplitudes.flatten(3), self.waves).reshape(*self.lattice.sizes, *amplitudes.shape[3:])
        return values.movedim((-1, -2), (0, 1))


def _eigenvectors(size: int) -> Tensor:
    """Orthonormal columns: a constant, a ramp, then ever shorter waves with free ends."""
    first, second = (torch.eye(size, dtype=torch.float64).diff(n=order, dim=0) for order in (1, 2))
    return torch.as_tensor(torch.linalg.eigh(second.T @ second + 1e-6 * first.T @ first)[1])
