"""How large a heart is, so that lengths in millimetres can be stated for an adult's and serve any other."""

import numpy as np

from regcore import Array, Grid

ADULT_SPREAD_MM = 21.0
"""About the median of `acdc/training` at end-diastole."""


def heart_scale(wall: Array, grid: Grid) -> float:
    """A left ventricle's width against an adult's: about 0.6 for a child, and 0.1 for a mouse.

    It is the standard deviation of the (X, Y, Z) wall's voxels along their second principal axis, which runs across the
    ventricle in a stack and in a slice of any view.
    """
    variances = np.linalg.eigvalsh(np.cov(grid.to_world(np.argwhere(wall)).T, bias=True))
    return max(float(np.sqrt(abs(variances[1]))), float(grid.spacing.min())) / ADULT_SPREAD_MM
