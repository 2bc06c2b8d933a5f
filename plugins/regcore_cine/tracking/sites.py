"""Where a term of the loss is summed: a regular grid, thinned where it matters little."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from regcore_cine.tracking.region import Region
from regcore_standard.numerics.separable import centred, contract, expand, filtered, linear_matrix

# Multiples of these irrational steps fill [0, 1) evenly over any small block of a grid.
_DITHER = (0.8191725, 0.7548777, 0.5698403)


class Sites:
    """N points. `density` is (Z, X, Y) on the region: the share of the grid's points that is kept there."""

    def __init__(self, region: Region, gap_mm: float, across_mm: float, density: Tensor) -> None:
        grid, device = region.grid, density.device
        depth = grid.shape[0] * float(grid.spacing[0])
        layers = 1 if grid.ndim == 2 else max(2, round(depth / across_mm))
        gaps = (depth / layers, gap_mm, gap_mm)
        counts = (layers, *(int((grid.shape[axis] - 1) * grid.spacing[axis] / gap_mm) + 1 for axis in (1, 2)))
        self.positions = [centred(count, gap, device) for count, gap in zip(counts, gaps, strict=True)]
        self._from_region = [linear_matrix(*pair) for pair in zip(self.positions, region.positions, strict=True)]
        share = filtered(density, self._from_region).flatten().clamp(max=1)
        steps = [torch.arange(count, device=device) * step for count, step in zip(counts, _DITHER, strict=True)]
        self._kept = (share > (torch.cartesian_prod(*steps).sum(dim=1) + 0.5) % 1).nonzero()[:, 0]
        self._grid_size = len(share)
        self.volumes = math.prod(gaps[3 - grid.ndim :]) / share[self._kept]
        """(N,) what each point stands for, in mm³, or mm² on a slice."""

    def points(self) -> Tensor:
        """(3, N) millimetres from the region's centre."""
        return torch.cartesian_prod(*self.positions)[self._kept].T.contiguous()

    def read(self, values: Tensor) -> Tensor:
        """(..., N) from (..., Z, X, Y) values on the region."""
        return filtered(values, self._from_region).flatten(-3)[..., self._kept]

    def evaluate(self, amplitudes: Tensor, matrices: Sequence[Tensor], courses: Tensor) -> Tensor:
        """(D, F, N) from (Z, X, Y, D, K) amplitudes and (F, K) time courses."""
        modes = expand(amplitudes.flatten(3), matrices).index_select(0, self._kept)
        return (_mixing(courses, amplitudes.shape[3]) @ modes.T).view(amplitudes.shape[3], len(courses), -1)

    def pull_back(self, gradient: Tensor, matrices: Sequence[Tensor], courses: Tensor) -> Tensor:
        """The transpose of `evaluate`."""
        modes = gradient.flatten(0, 1).T @ _mixing(courses, len(gradient))
        everywhere = modes.new_zeros(self._grid_size, modes.shape[1]).index_copy_(0, self._kept, modes)
        return torch.unflatten(contract(everywhere, matrices), 3, (len(gradient), -1))

    def deformation(self, amplitudes: Tensor, slopes: Sequence[Sequence[Tensor]], courses: Tensor) -> Tensor:
        """(D, D, F, N) with ∂φᵢ/∂xⱼ at [j, i], given the matrices of each axis's derivative."""
        columns = torch.stack([self.evaluate(amplitudes, matrices, courses) for matrices in slopes])
        columns.diagonal().add_(1)
        return columns


def _mixing(courses: Tensor, components: int) -> Tensor:
    return torch.kron(torch.eye(components, device=courses.device), courses.contiguous())
