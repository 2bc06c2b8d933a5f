"""Cubic B-spline displacements of a slice as plain linear algebra.

Coefficients are (F, K), in mm. K counts the control points twice: all x components, then all y components.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d

from regcore import Grid, Series, Transform
from regcore_dtcmr.motion.raster import Raster
from regcore_standard.models.bspline import spline_from_coefficients
from regcore_standard.numerics.determinants import determinant
from regcore_standard.numerics.separable import centred, filtered
from regcore_standard.numerics.splines import SplineLattice

_LEAST_AREA_RATIO = 0.2
_CHECKS_PER_CELL = 4


class DisplacementBasis:
    """The basis functions, at a raster's samples, of a lattice with the same centre."""

    def __init__(self, lattice: SplineLattice, raster: Raster) -> None:
        self.sizes = lattice.sizes
        self.matrices = lattice.matrices([a - middle for a, middle in zip(raster.axes, raster.centre, strict=True)])

    def field(self, coefficients: Tensor) -> Tensor:
        """(F, 2, X, Y)."""
        x, y = self.matrices
        return (x @ coefficients.view(-1, 2, *self.sizes)) @ y.T  # in this order, the long product is the last

    def gather(self, fields: Tensor) -> Tensor:
        """The transpose of `field`."""
        return filtered(fields, [matrix.T for matrix in self.matrices]).flatten(1)

    def normal_matrix(self, gradient: Tensor, weights: Tensor) -> Tensor:
        """(K, K): the Gauss–Newton Hessian Bᵀ ∇I w ∇Iᵀ B, for a (2, X, Y) gradient and (X, Y) weights."""
        nx, ny = self.sizes
        pairs = [(basis[:, :, None] * basis[:, None]).flatten(1).T for basis in self.matrices]
        blocks = filtered(gradient[:, None] * gradient * weights, pairs)
        return blocks.view(2, 2, nx, nx, ny, ny).permute(0, 2, 4, 1, 3, 5).reshape(2 * nx * ny, -1)


def without_folds(lattice: SplineLattice, coefficients: Tensor) -> Tensor:
    """The same coefficients, but smoothed wherever a field comes near to folding, until none does."""
    step_mm, device = lattice.spacing_mm[0] / _CHECKS_PER_CELL, coefficients.device
    # One cell past the lattice: beyond that, the fields are constant across the border
    raster = Raster(*(centred((size + 1) * _CHECKS_PER_CELL + 1, step_mm, device) for size in lattice.sizes))
    basis = DisplacementBasis(lattice, raster)
    while True:
        jacobians = raster.gradient(basis.field(coefficients)).permute(0, 3, 4, 1, 2) + torch.eye(2, device=device)
        folding = (determinant(jacobians) < _LEAST_AREA_RATIO).to(coefficients)
        if not folding.any():
            return coefficients
        near = max_pool2d(max_pool2d(folding[:, None], 2 * _CHECKS_PER_CELL + 1, _CHECKS_PER_CELL), 3, 1, 1)
        knots = coefficients.view(-1, 2, *lattice.sizes)
        coefficients = torch.lerp(knots, avg_pool2d(knots, 3, 1, 1, count_include_pad=False), near / 2).flatten(1)


def field_in_world(lattice: SplineLattice, coefficients: Tensor, region: Raster, series: Series) -> Transform:
    """The fields of a lattice that is centred on a region of a slice, in the world."""
    grid = series.grid
    axes = list(grid.axes)
    directions = (grid.affine[:3, :3] / grid.spacing)[:, axes]
    affine, shape = grid.affine.copy(), np.ones(3, int)
    affine[:3, axes], shape[axes] = directions * lattice.spacing_mm, lattice.sizes
    affine[:3, 3] = grid.centre + directions @ region.centre - affine[:3, :3] @ (shape - 1) / 2
    vectors = coefficients.view(-1, 2, *lattice.sizes).movedim(1, -1).cpu().numpy() @ directions.T
    return spline_from_coefficients(Grid(shape, affine), vectors.reshape(-1, *shape, 3), series.reference)
