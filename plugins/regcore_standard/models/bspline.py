"""Cubic B-spline displacements (Rueckert et al. 1999)."""

from __future__ import annotations

import math
from typing import Any, Literal, cast

import attrs
import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.ndimage import spline_filter1d
from torch import Tensor, nn

from regcore import Domain, Field, Grid, InputError, Series, component, option
from regcore_standard.models import STEP_VOXELS
from regcore_standard.numerics.separable import filtered, filtered_along
from regcore_standard.numerics.splines import SplineLattice, basis_matrix, evaluate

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

    @property
    def in_words(self) -> str:
        return "cubic B-splines (Rueckert et al. 1999)"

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
        local = self.displacement_coefficients(frames).flatten(2).mT
        world = self.displace(local.new_zeros(3), local, frames)
        world = world.view(-1, *self.lattice.shape, 3).permute(0, 4, 3, 2, 1)
        for axis in np.argsort(np.array(grid.shape) / self.lattice.shape).tolist():  # a slab's thin axis first
            cells = torch.arange(grid.shape[axis]).double() * steps[axis] + to_lattice[axis, 3]
            world = filtered_along(world, -1 - axis, basis_matrix(cells, self.lattice.shape[axis]).to(local))
        # The voxels' own positions are added a plane at a time, as all of them would take longer than the spline.
        plane = local.new_tensor(grid.crop(np.s_[:, :, :1]).points().T.copy())
        across = local.new_tensor(np.outer(grid.affine[:3, 2], range(grid.shape[2])))
        return world.add_(plane).add_(across[..., None, None]).permute(0, 4, 3, 2, 1)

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


def spline_from_coefficients(lattice: Grid, vectors: ArrayLike, reference: int) -> SplineField:
    """The spline with (F, X, Y, Z, 3) coefficients in RAS mm, whose control points are the voxels of `lattice`.

    For a slice, the lattice has one axis of length 1.
    """
    local = torch.from_numpy(np.asarray(vectors) @ lattice.basis.T)
    field = BSpline(spacing_mm="voxel").build(Domain(lattice, len(local), reference))
    field.coefficients.data.copy_(local.movedim(-1, 1).reshape(field.coefficients.shape))
    return field


def spline_through(grid: Grid, displacements: ArrayLike, reference: int) -> SplineField:
    """The spline that passes through (F, X, Y, Z, 3) displacements in RAS mm at the voxels of a grid."""
    coefficients = np.asarray(displacements)
    for axis in grid.axes:
        coefficients = spline_filter1d(coefficients, axis=1 + axis, mode="reflect", output=np.float32)
    return spline_from_coefficients(grid, coefficients, reference)
