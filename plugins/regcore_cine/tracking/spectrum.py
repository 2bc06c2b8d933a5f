"""A spline lattice in the basis of its own vibrations, smoothest first.

There, bending energy is a weighted sum of squares, and a coarse fit is one that leaves out the short waves.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from regcore_cine.tracking.field import ModeField
from regcore_standard.numerics.separable import centred, contract, expand

_FEWEST_WAVES = 3


class Spectrum:
    """The waves of a field's lattice that are longer than `shortest_mm`. A slice has one wave across it."""

    def __init__(self, field: ModeField, shortest_mm: float) -> None:
        self.field = field
        self.flat_axes = 3 - len(field.lattice)
        sizes, gaps = [1] * self.flat_axes + field.lattice, [1.0] * self.flat_axes + field.knot_mm
        self.nodes = [centred(size, gap, field.courses.device) for size, gap in zip(sizes, gaps, strict=True)]
        self.waves: list[Tensor] = []
        slopes, curvatures, gains = [], [], []
        for axis, (size, gap) in enumerate(zip(sizes, gaps, strict=True)):
            waves = _vibrations(size).to(field.coefficients)
            slope = waves.diff(dim=0).square().sum(dim=0)
            limit = 4 * math.sin(math.pi * gap / max(shortest_mm, 2 * gap)) ** 2
            count = min(size, max(_FEWEST_WAVES, int((slope <= limit).sum())))
            shape = [-1 if other == axis else 1 for other in range(3)]
            self.waves.append(waves[:, :count])
            slopes.append(slope[:count].reshape(shape) / gap**2)
            curvatures.append(waves.diff(n=2, dim=0).square().sum(dim=0)[:count].reshape(shape) / gap**4)
            gains.append((1 - slope[:count].reshape(shape) / 6).square())
        cell = math.prod(field.knot_mm)
        z, x, y = slopes
        self.bending = cell * (curvatures[0] + curvatures[1] + curvatures[2] + 2 * (z * x + z * y + x * y))
        """(Z, X, Y): the integral of each unit wave's squared second derivatives."""
        self.mass = cell * gains[0] * gains[1] * gains[2]
        """(Z, X, Y): about the integral of its square."""
        self.slopes = torch.stack(torch.broadcast_tensors(*slopes)[self.flat_axes :], dim=-1)
        """(Z, X, Y, D): its squared wave numbers."""

    def matrices(self, positions: Sequence[Tensor], derivative: int | None = None) -> list[Tensor]:
        """For `expand`: amplitudes to values on a grid, or to their derivative along one of the field's axes."""
        return [
            waves if axis < 0 else self.field.spline_matrix(axis, at, int(axis == derivative)) @ waves
            for axis, (at, waves) in enumerate(zip(positions, self.waves, strict=True), start=-self.flat_axes)
        ]

    def slope_matrices(self, positions: Sequence[Tensor]) -> list[list[Tensor]]:
        return [self.matrices(positions, axis) for axis in range(3 - self.flat_axes)]

    def padded(self, amplitudes: Tensor) -> Tensor:
        """A coarser spectrum's (Z, X, Y, D, K) amplitudes in this one."""
        padded = amplitudes.new_zeros(*self.mass.shape, *amplitudes.shape[3:])
        padded[tuple(slice(size) for size in amplitudes.shape)] = amplitudes
        return padded

    def amplitudes(self, coefficients: Tensor) -> Tensor:
        """The (Z, X, Y, C) amplitudes nearest to as many lattices of coefficients."""
        return contract(coefficients.flatten(0, 2), self.waves)

    def coefficients(self, amplitudes: Tensor) -> Tensor:
        """The field's (K, D, *lattice) coefficients."""
        values = expand(amplitudes.flatten(3), self.waves).reshape(*self.field.lattice, *amplitudes.shape[3:])
        return values.movedim((-1, -2), (0, 1))


def _vibrations(size: int) -> Tensor:
    """Orthonormal columns: a constant, a ramp, then ever shorter waves with free ends."""
    first, second = (torch.eye(size, dtype=torch.float64).diff(n=order, dim=0) for order in (1, 2))
    return torch.as_tensor(torch.linalg.eigh(second.T @ second + 1e-6 * first.T @ first)[1])
