"""Cubic B-spline displacements of a slice as plain linear algebra. Coefficients are (F, K), in mm."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d

from regcore import Grid, Series, Transform
from regcore_dtcmr.motion.plane import Raster
from regcore_standard.models.spline import spline_from_coefficients
from regcore_standard.numerics.splines import basis_matrix

_LEAST_AREA_RATIO = 0.2
_CHECKS_PER_CELL = 4


class Lattice:
    """Control points that just cover a raster. K counts them twice: all x components, then all y components."""

    def __init__(self, covered: Raster, spacing_mm: float) -> None:
        self.spacing_mm = spacing_mm
        counts = [math.ceil(float(axis[-1] - axis[0]) / spacing_mm) + 1 for axis in covered.axes]
        self.shape = (2, *counts)
        self.knots = Raster(
            *(
                (axis[0] + axis[-1]) / 2 + (torch.arange(count).to(axis) - (count - 1) / 2) * spacing_mm
                for axis, count in zip(covered.axes, counts, strict=True)
            )
        )

    def unfolded(self, coefficients: Tensor) -> Tensor:
        """The same, but smoothed wherever a field comes near to folding, until none does."""
        margin = self.spacing_mm  # beyond it, the fields are constant across the border
        axes = [
            torch.linspace(float(k[0]) - margin, float(k[-1]) + margin, (len(k) + 1) * _CHECKS_PER_CELL + 1).to(k)
            for k in self.knots.axes
        ]
        raster = Raster(*axes)
        spline = Spline(self, raster)
        while True:
            (xx, xy), (yx, yy) = raster.gradient(spline.field(coefficients)).permute(1, 2, 0, 3, 4)
            folding = ((1 + xx) * (1 + yy) - xy * yx < _LEAST_AREA_RATIO).to(coefficients)
            if not folding.any():
                return coefficients
            near = max_pool2d(folding[:, None], 2 * _CHECKS_PER_CELL + 1, _CHECKS_PER_CELL)
            near = max_pool2d(near, 3, 1, 1)
            knots = coefficients.view(-1, *self.shape)
            coefficients = torch.lerp(knots, avg_pool2d(knots, 3, 1, 1, count_include_pad=False), near / 2).flatten(1)

    def transform(self, coefficients: Tensor, series: Series) -> Transform:
        """The fields of a slice, placed in the world."""
        grid = series.grid
        axes = list(grid.axes)
        directions = (grid.affine[:3, :3] / grid.spacing)[:, axes]
        affine, shape = grid.affine.copy(), np.ones(3, int)
        affine[:3, axes], shape[axes] = directions * self.spacing_mm, self.shape[1:]
        affine[:3, 3] = grid.centre + directions @ [float(axis[0]) for axis in self.knots.axes]
        vectors = coefficients.view(-1, *self.shape).movedim(1, -1).cpu().numpy() @ directions.T
        return spline_from_coefficients(Grid(shape, affine), vectors.reshape(-1, *shape, 3), series.reference)


class Spline:
    """A lattice's basis functions at a raster's samples."""

    def __init__(self, lattice: Lattice, raster: Raster) -> None:
        self.shape = lattice.shape
        self.x, self.y = (
            basis_matrix((axis - knots[0]) / lattice.spacing_mm, len(knots))
            for axis, knots in zip(raster.axes, lattice.knots.axes, strict=True)
        )

    def field(self, coefficients: Tensor) -> Tensor:
        """(F, 2, X, Y)."""
        return (self.x @ coefficients.view(-1, *self.shape)) @ self.y.T

    def gather(self, fields: Tensor) -> Tensor:
        """The transpose of `field`."""
        return (self.x.T @ (fields @ self.y)).flatten(1)

    def normal_matrix(self, gradient: Tensor, weights: Tensor) -> Tensor:
        """(K, K): the Gauss–Newton Hessian for an image with a (2, X, Y) gradient and (X, Y) weights."""
        _, nx, ny = self.shape
        pairs_x, pairs_y = ((basis[:, :, None] * basis[:, None]).flatten(1) for basis in (self.x, self.y))
        blocks = pairs_x.T @ (gradient[:, None] * gradient * weights) @ pairs_y
        return blocks.view(2, 2, nx, nx, ny, ny).permute(0, 2, 4, 1, 3, 5).reshape(2 * nx * ny, -1)
