"""From a peer's displacement at every voxel to a transform."""

from __future__ import annotations

import numpy as np

from regcore import Array, Grid, Series, Transform
from regcore_standard.models.bspline import spline_through

_RIM_VOXELS = 3  # of zeros, so that nothing moves beyond a cubic spline's reach


def dense_field(series: Series, displacements: Array) -> Transform:
    """The spline through (F, X, Y, Z, 3) displacements in RAS mm, and the identity outside the series' grid."""
    grid = series.grid
    rim = np.where(np.array(grid.shape) > 1, _RIM_VOXELS, 0)
    affine = grid.affine.copy()
    affine[:3, 3] = grid.to_world(-rim)
    padded = np.pad(displacements, [(0, 0), *zip(rim, rim, strict=True), (0, 0)])
    return spline_through(Grid(grid.shape + 2 * rim, affine), padded, series.reference)
