"""Where a fit's terms are summed."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from regcore import Array, sample
from regcore_cine.tracking.region import Region
from regcore_standard.numerics.separable import blurred, centred

_DENSE_MM, _SPARSE_MM = 3.0, 8.0  # Gaussians' SDs; points reach about 1.3 and 1.9 of them past the ventricles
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

        dense = near(region.left_ventricle if grid.ndim == 3 else region.heart, _DENSE_MM) > 0.1
        closeness = near(region.heart, _SPARSE_MM)
        sparse = torch.cartesian_prod(*even).to(local).prod(dim=1) * (closeness > 0.03)
        (self.kept,) = torch.nonzero(dense + sparse, as_tuple=True)
        """(N,) places in the flattened raster."""
        self.points = self.everywhere[self.kept]
        sizes = torch.where(dense, 1.0, 4.0)[self.kept]
        self.shares = sizes / sizes.sum()
        """(N,) the share of space that each point stands for."""
        self.wall = near(region.wall, 0)[self.kept]
        """(N,) its share of wall."""
