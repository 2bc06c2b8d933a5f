"""Cubic B-spline displacements (Rueckert et al. 1999), and flows of cubic B-spline velocities."""

from __future__ import annotations

import math
from typing import Any, ClassVar, Literal, cast

import attrs
import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from regcore import Domain, Field, Grid, InputError, Series, component, option
from regcore_standard.numerics.separable import filtered
from regcore_standard.numerics.splines import SplineLattice, basis_matrix, evaluate, exponentiate

STEP_VOXELS = 0.25
"""How far a parameter in millimetres may move in one step, in voxels of the level."""

_AUTO_LEAST_VOXELS = 4
_LEAST_VOXELS, _MOST_SIDES = 0.5, 100  # a spacing beyond these is a slip of the unit
_MAX_COEFFICIENTS = 200_000_000
_ALIGNED_CELLS = 1e-4


@component
class BSpline:
    """Each frame has its own displacement at each point of a lattice."""

    spacing_mm: float | Literal["auto", "voxel"] = option(
        default="auto",
        above=0,
        help='Between control points. "auto" cuts the longest side into `cells`, of at least '
        f'{_AUTO_LEAST_VOXELS} voxels; "voxel" puts one on each voxel.',
    )
    cells: int = option(default=32, at_least=1, help='Along the longest side, where the spacing is "auto".')

    def check(self, series: Series) -> None:
        grid = series.grid
        least_mm, most_mm = _LEAST_VOXELS * grid.spacing[list(grid.axes)].min(), _MOST_SIDES * grid.extent.max()
        if not isinstance(self.spacing_mm, str) and not least_mm <= self.spacing_mm <= most_mm:
            raise InputError(
                f"spacing_mm = {self.spacing_mm:g} does not suit these images: "
                f"a B-spline needs between {least_mm:.3g} and {most_mm:.0f} mm here"
            )

    def step_size(self, voxel_mm: float) -> float:
        return STEP_VOXELS * voxel_mm

    def build(self, domain: Domain) -> SplineField:
        return SplineField(self, domain)

    def coarsened(self, factor: int, domain: Domain) -> BSpline:
        """The same model on a lattice that is `factor` times as coarse."""
        return cast(BSpline, attrs.evolve(cast(Any, self), spacing_mm=factor * self._spacing_mm(domain.grid)))

    def lattice(self, grid: Grid) -> Grid:
        """The control points. One lies at the grid's centre, so that lattices of doubled spacing nest."""
        if self.spacing_mm == "voxel":
            return grid
        spacing, axes = self._spacing_mm(grid), list(grid.axes)
        shape, affine = np.ones(3), grid.affine.copy()
        shape[axes] = SplineLattice.nesting(grid.extent.tolist(), spacing).sizes
        affine[:3, axes] = spacing * grid.basis.T
        affine[:3, 3] = grid.centre - affine[:3, :3] @ (shape - 1) / 2
        return Grid(shape, affine)

    def _spacing_mm(self, grid: Grid) -> float:
        voxel_mm = float(grid.spacing[list(grid.axes)].min())
        if self.spacing_mm == "auto":
            return max(float(grid.extent.max()) / self.cells, _AUTO_LEAST_VOXELS * voxel_mm)
        return voxel_mm if self.spacing_mm == "voxel" else self.spacing_mm


@component
class BSplineVelocity(BSpline):
    """Each frame has its own stationary velocity, whose flow is invertible as long as the lattice resolves it."""

    has_velocity: ClassVar[bool] = True

    squarings: int = option(default=6, at_least=0, at_most=16, help="The flow is taken in 2^squarings steps.")

    def build(self, domain: Domain) -> VelocityField:
        return VelocityField(self, domain)


class SplineField(Field):
    """`coefficients` is (F, D, *sizes) in local millimetres, on the axes of `lattice` that are longer than 1."""

    to_cells: Tensor
    centre_cell: Tensor

    def __init__(self, model: BSpline, domain: Domain) -> None:
        super().__init__(model, domain)
        self.lattice = model.lattice(domain.grid)
        axes = list(self.lattice.axes)
        self.sizes = [self.lattice.shape[axis] for axis in axes]
        shape = (domain.frame_count, len(axes), *self.sizes)
        if model.spacing_mm != "voxel" and math.prod(shape) > _MAX_COEFFICIENTS:
            raise InputError(
                f"a B-spline with spacing_mm = {model.spacing_mm} needs {math.prod(shape):,} coefficients here, "
                f"and the limit is {_MAX_COEFFICIENTS:,}; raise spacing_mm"
            )
        self.coefficients = nn.Parameter(torch.zeros(shape))
        for name, value in {
            "to_cells": self.lattice.inverse[axes, :3] @ domain.grid.basis.T,
            "centre_cell": self.lattice.to_index(domain.grid.centre)[axes],
        }.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float32), persistent=False)

    def displacement_coefficients(self, frames: Tensor) -> Tensor:
        return self.coefficients[frames]

    def displacement(self, local: Tensor, frames: Tensor) -> Tensor:
        return evaluate(self.displacement_coefficients(frames), self._cells(local))[..., 0]

    def with_gradient(self, local: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        both = evaluate(self.displacement_coefficients(frames), self._cells(local), gradient=True)
        return both[..., 0], both[..., 1:] @ self.to_cells

    def map_grid(self, grid: Grid, frames: Tensor) -> Tensor:
        """One axis at a time, where the grid's axes run along the lattice's."""
        to_lattice = self.lattice.inverse @ grid.affine
        steps = np.diag(to_lattice)[:3]
        if (np.abs(to_lattice[:3, :3] - np.diag(steps)) @ (np.array(grid.shape) - 1)).max() > _ALIGNED_CELLS:
            return super().map_grid(grid, frames)
        matrices = [
            basis_matrix(torch.arange(grid.shape[axis]).double() * steps[axis] + to_lattice[axis, 3], size)
            for axis, size in zip(self.lattice.axes, self.sizes, strict=True)
        ]
        local = filtered(self.displacement_coefficients(frames), [matrix.to(self.basis) for matrix in matrices])
        shape = [size if axis in self.lattice.axes else 1 for axis, size in enumerate(grid.shape)]
        world: Tensor = self.displace(local.new_zeros(3), local.flatten(2).mT, frames).unflatten(1, shape)
        return world + torch.as_tensor(grid.points()).to(world)

    def bending_energy(self, frames: Tensor) -> Tensor:
        """The spline's mean squared second derivatives, in 1/mm², integrated exactly over the lattice."""
        spacing_mm = self.lattice.spacing[list(self.lattice.axes)].tolist()
        return SplineLattice(tuple(self.sizes), tuple(spacing_mm)).bending_energy(self.coefficients[frames])

    @torch.no_grad()
    def start_from(self, coarser: SplineField) -> None:
        """Take over a spline on the same domain: exactly, if its spacing is a multiple of this one's."""
        matrices = []
        for index, size in enumerate(self.sizes):
            here = torch.linspace(0, size - 1, 2 * size - 1, dtype=torch.float64)
            ratio = (coarser.to_cells[index, index] / self.to_cells[index, index]).item()
            there = (here - self.centre_cell[index].item()) * ratio + coarser.centre_cell[index].item()
            inner = slice(2, -2) if size > 4 else slice(None)  # the outermost cells lack a control point
            fit = torch.linalg.pinv(basis_matrix(here[inner], size)) @ basis_matrix(there[inner], coarser.sizes[index])
            matrices.append(fit.to(self.basis))
        self.coefficients.copy_(filtered(coarser.coefficients, matrices))

    def _cells(self, local: Tensor) -> Tensor:
        return local @ self.to_cells.T + self.centre_cell


class VelocityField(SplineField):
    """Here `coefficients` holds the velocity, and so the bending energy is the velocity's."""

    def __init__(self, model: BSplineVelocity, domain: Domain) -> None:
        super().__init__(model, domain)
        self.squarings = model.squarings

    def velocity(self, local: Tensor, frames: Tensor) -> Tensor:
        return evaluate(self.coefficients[frames], self._cells(local))[..., 0]

    def displacement_coefficients(self, frames: Tensor) -> Tensor:
        velocity = self.coefficients[frames]
        flow = exponentiate((self.to_cells @ velocity.flatten(2)).view_as(velocity), self.squarings)
        to_mm: Tensor = torch.linalg.inv_ex(self.to_cells).inverse
        return (to_mm @ flow.flatten(2)).view_as(velocity)


def spline_from_coefficients(
    lattice: Grid, vectors: ArrayLike, reference: int, *, squarings: int | None = None
) -> SplineField:
    """The spline with (F, X, Y, Z, 3) coefficients in RAS mm, whose control points are the voxels of `lattice`.

    With `squarings` they are velocities. For a slice, the lattice has one axis of length 1.
    """
    local = torch.from_numpy(np.asarray(vectors) @ lattice.basis.T)
    model = (
        BSpline(spacing_mm="voxel") if squarings is None else BSplineVelocity(spacing_mm="voxel", squarings=squarings)
    )
    field = model.build(Domain(lattice, len(local), reference))
    field.coefficients.data.copy_(local.movedim(-1, 1).reshape(field.coefficients.shape))
    return field


def spline_through(grid: Grid, displacements: ArrayLike, reference: int) -> SplineField:
    """The spline that passes through (F, X, Y, Z, 3) displacements in RAS mm at the voxels of a grid."""
    from scipy.ndimage import spline_filter1d

    coefficients = np.asarray(displacements)
    for axis in grid.axes:
        coefficients = spline_filter1d(coefficients, axis=1 + axis, mode="reflect", output=np.float32)
    return spline_from_coefficients(grid, coefficients, reference)
