"""The `motion-modes` model: a few spline displacement fields, each with its own function of time."""

from __future__ import annotations

import itertools

import numpy as np
import torch
from torch import Tensor, nn

from regcore import Box, Domain, Field, Grid, component, option
from regcore_standard.models import STEP_VOXELS
from regcore_standard.numerics.separable import filtered
from regcore_standard.numerics.splines import SplineLattice


@component
class MotionModes:
    """u(x, t) = Σₖ aₖ(t) Uₖ(x), with cubic B-splines Uₖ that fade to zero outside the domain."""

    modes: int = option(default=4, at_least=1, help="How many fields. Fewer are used if there are too few frames.")
    spacing_mm: float = option(default=5.0, above=0, help="Between control points within a slice.")
    across_mm: float = option(default=10.0, above=0, help="Between control points across the slices.")
    fade_mm: float = option(default=25.0, above=0, help="The motion has ceased this far outside the domain.")

    def build(self, domain: Domain) -> ModeField:
        return ModeField(self, domain)

    def step_size(self, voxel_mm: float) -> float:
        return STEP_VOXELS * voxel_mm

    def scaled(self, factor: float) -> MotionModes:
        """For a heart that is `factor` times as large."""
        spacing, across, fade = (factor * length for length in (self.spacing_mm, self.across_mm, self.fade_mm))
        return MotionModes(modes=self.modes, spacing_mm=spacing, across_mm=across, fade_mm=fade)


class ModeField(Field):
    """`coefficients` are (K, D, *lattice) millimetres, and `courses` is the (F, K) temporal basis."""

    def __init__(self, model: MotionModes, domain: Domain) -> None:
        super().__init__(model, domain)
        grid = domain.grid
        self.fade_mm = model.fade_mm
        self.half_mm: list[float] = (grid.extent / 2).tolist()
        gaps = [model.across_mm if axis == grid.slice_axis else model.spacing_mm for axis in grid.axes]
        self.lattice = SplineLattice.covering(grid.extent.tolist(), gaps)
        modes = max(1, min(model.modes, domain.frame_count - 1))
        self.coefficients: Tensor = nn.Parameter(torch.zeros(modes, grid.ndim, *self.lattice.sizes))
        phase = (torch.arange(domain.frame_count) - domain.reference) % domain.frame_count / domain.frame_count
        courses = torch.sin(torch.pi * phase[:, None] * torch.arange(1, modes + 1))
        self.courses: Tensor = nn.Parameter(
            courses, requires_grad=domain.frame_count > 2
        )  # of a pair, it would only rescale

    def faded_matrix(self, axis: int, local: Tensor, order: int = 0) -> Tensor:
        """(N, control points): their weights at (N,) local millimetres on one axis, or with order 1 their slopes."""
        fade, slope = (part[:, axis, None] for part in self._fade(local[:, None]))
        faded = self.lattice.matrix(axis, local, order) * fade
        return faded + self.lattice.matrix(axis, local) * slope if order else faded

    def bending_energy(self, frames: Tensor) -> Tensor:
        return self.lattice.bending_energy(torch.tensordot(self.courses[frames], self.coefficients, 1))

    def displacement(self, local: Tensor, frames: Tensor) -> Tensor:
        return self._splines(local, frames, gradient=False)[..., 0] * self._fade(local)[0].prod(-1, keepdim=True)

    def with_gradient(self, local: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        splines = self._splines(local, frames, gradient=True)
        values, slopes = splines[..., 0], splines[..., 1:]
        fades, fade_slopes = self._fade(local)
        own_axis = torch.eye(local.shape[-1], dtype=torch.bool, device=local.device)
        fade_gradient = torch.where(own_axis, fade_slopes[..., None, :], fades[..., None, :]).prod(-1)
        fade = fades.prod(-1, keepdim=True)
        return values * fade, slopes * fade[..., None] + values[..., None] * fade_gradient[..., None, :]

    def map_grid(self, grid: Grid, frames: Tensor) -> Tensor:
        steps = self.domain.grid.basis @ grid.affine[:3, :3]
        partners = np.abs(steps).argmax(axis=1).tolist()
        aligned = steps * (np.arange(3) == np.array(partners)[:, None])
        paired = sorted(partners) in (list(grid.axes), [0, 1, 2])
        if not paired or (np.abs(steps - aligned) @ (np.array(grid.shape) - 1)).max() > 1e-2:
            return super().map_grid(grid, frames)
        points = torch.as_tensor(grid.points(), dtype=torch.float32, device=frames.device)
        first, matrices = self.to_local(points[0, 0, 0]), []
        for axis, partner in enumerate(partners):
            local = first[axis] + steps[axis, partner] * torch.arange(grid.shape[partner], device=frames.device)
            matrices.append(self.faded_matrix(axis, local))
        in_world = torch.einsum("kd...,dw->kw...", self.coefficients, self.basis)
        modes = filtered(in_world, matrices).permute(0, *(2 + np.argsort(partners)).tolist(), 1)
        courses = self.courses[frames] * (frames != self.domain.reference)[:, None]
        return torch.addmm(points.flatten(), courses, modes.flatten(1)).reshape(-1, *points.shape)

    def support(self, grid: Grid, margin_mm: float = 0.0) -> Box:
        own = self.domain.grid
        if own.ndim == 2 and grid.ndim == 3:
            return super().support(grid)
        corners = np.array(list(itertools.product((-1, 1), repeat=own.ndim))) * (
            own.extent / 2 + self.fade_mm + margin_mm
        )
        return grid.box_around(own.centre + corners @ own.basis)

    def _splines(self, local: Tensor, frames: Tensor, *, gradient: bool) -> Tensor:
        """(F, N, D, 1 or 1 + D), before fading."""
        courses, evaluate = self.courses[frames], self.lattice.evaluate
        if local.ndim == 3 or len(frames) <= len(self.coefficients):
            return evaluate(torch.tensordot(courses, self.coefficients, 1), local, gradient=gradient)
        return torch.einsum("fk,k...->f...", courses, evaluate(self.coefficients, local, gradient=gradient))

    def _fade(self, local: Tensor) -> tuple[Tensor, Tensor]:
        """Each axis's factor at (..., D) points, and its slope."""
        fades, slopes = smooth_step((local.abs() - local.new_tensor(self.half_mm)) / self.fade_mm)
        return fades, slopes * local.sign() / self.fade_mm


def smooth_step(share: Tensor) -> tuple[Tensor, Tensor]:
    """From 1 at 0 to 0 at 1, and its slope."""
    share = share.clamp(0, 1)
    return 1 - share.square() * (3 - 2 * share), 6 * share * (share - 1)
