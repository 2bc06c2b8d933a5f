"""Where a term is summed: a regular raster, thinned where it matters little."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from regcore_cine.tracking.region import Region
from regcore_standard.numerics.separable import centred, filtered, linear_matrix

# Multiples of these irrational steps fill [0, 1) evenly over any small block of a raster.
_DITHER = (0.8191725, 0.7548777, 0.5698403)


class SamplePoints:
    """N points. `density` is (Z, X, Y) on the region: the share of the raster's points that is kept there.

    With a `window`, square patches of that many points a side are kept or dropped whole, and follow one another.
    """

    def __init__(self, region: Region, gap_mm: float, across_mm: float, density: Tensor, window: int = 1) -> None:
        shape, spacing, device = region.grid.shape, region.spacing, density.device
        depth = shape[0] * spacing[0]
        layers = 1 if region.grid.ndim == 2 else max(2, round(depth / across_mm))
        patches = (layers, *(int((shape[axis] - 1) * spacing[axis] / gap_mm / window) + 1 for axis in (1, 2)))
        sides, gaps = (1, window, window), (depth / layers, gap_mm, gap_mm)
        self.positions = [centred(n * side, gap, device) for n, side, gap in zip(patches, sides, gaps, strict=True)]
        """The raster's, on each axis."""
        self._pairs = list(zip(self.positions, region.positions, strict=True))
        numbers = torch.arange(math.prod(patches) * window**2, device=device)
        numbers = numbers.view(layers, patches[1], window, patches[2], window).transpose(2, 3).reshape(-1, window**2)
        share = (
            filtered(density, [linear_matrix(*pair) for pair in self._pairs])
            .flatten()[numbers]
            .mean(dim=1)
            .clamp(max=1)
        )
        steps = [torch.arange(count, device=device) * step for count, step in zip(patches, _DITHER, strict=True)]
        chosen = (share > (torch.cartesian_prod(*steps).sum(dim=1) + 0.5) % 1).nonzero()[:, 0]
        self.kept = numbers[chosen].flatten()
        """(N,) places in the flattened raster."""
        self.cell = math.prod(gaps[-region.grid.ndim :])
        """The raster's cell, in mm³, or mm² on a slice."""
        self.sizes = (self.cell / share[chosen]).repeat_interleave(window**2)
        """(N,) the space that each point stands for."""
        raster = torch.cartesian_prod(*(torch.arange(len(along), device=device) for along in self.positions))
        self.indices = raster[self.kept].T
        """(3, N) in the raster."""
        places = [along[own] for along, own in zip(self.positions, self.indices, strict=True)]
        self.local = torch.stack(places[-region.grid.ndim :])
        """(D, N) from the region's centre."""
        self.world = self.local.T @ self.local.new_tensor(region.grid.basis * region.scale)
        self.world += self.world.new_tensor(region.grid.centre)
        """(N, 3) in the world."""

    def on_region(self, values: Tensor) -> Tensor:
        """(Z, X, Y) from (N,) values, with 0 where points were left out."""
        shape = [len(along) for along in self.positions]
        raster = self.sizes.new_zeros(math.prod(shape)).index_copy_(0, self.kept, values.float())
        return filtered(raster.view(shape), [linear_matrix(at, own) for own, at in self._pairs])
