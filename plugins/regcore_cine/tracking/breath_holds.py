"""The `breath-hold-modes` model: one motion of the heart, as slices that each lie off their place see it."""

from __future__ import annotations

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Box, Domain, Field, Grid, component, option
from regcore_cine.tracking.modes import ModeField, MotionModes, smooth_step


@component
class BreathHoldModes:
    """φ(x) = x + P u(x + s(x)): the tissue's motion u, each slice's shift s, and for one slice its projection P.

    `cine-tracker` sets s and P. The deformation gradient is I + P ∇u, so shifts are no strain.
    """

    motion: MotionModes = option(factory=MotionModes, help="The tissue's motion.")
    slices: int = option(default=1, at_least=1, help="How many slices have a shift.")
    predicted: bool = option(default=False, help="Whether the motion was held to a prediction of `motion-unet`.")

    def build(self, domain: Domain) -> BreathHoldField:
        return BreathHoldField(self, domain)

    def step_size(self, voxel_mm: float) -> float:
        return self.motion.step_size(voxel_mm)


class BreathHoldField(Field):
    """Buffers are in local millimetres. A shift passes smoothly from one slice's centre to the next."""

    shifts: Tensor
    """(S, D)."""
    to_slice: Tensor
    """(D + 1,): the linear function that gives a point's slice."""
    projection: Tensor
    """(D, D)."""

    def __init__(self, model: BreathHoldModes, domain: Domain) -> None:
        super().__init__(model, domain)
        self.motion, ndim = model.motion.build(domain), domain.grid.ndim
        self.register_buffer("shifts", torch.zeros(model.slices, ndim))
        self.register_buffer("to_slice", torch.zeros(ndim + 1))
        self.register_buffer("projection", torch.eye(ndim))

    @classmethod
    def seen_in(
        cls, grid: Grid, shifts: Array, motion: ModeField, basis: Tensor, reference: int, predicted: bool = False
    ) -> BreathHoldField:
        """A 3D motion on a series' grid, with (S, 3) world shifts and the (F, K) temporal basis at its frames."""
        assert isinstance(motion.model, MotionModes)
        modes = attrs.evolve(motion.model, modes=basis.shape[1])  # type: ignore[misc]
        model = BreathHoldModes(motion=modes, slices=len(shifts), predicted=predicted)
        own, field = motion.domain.grid, model.build(Domain(motion.domain.grid, len(basis), reference))
        field.motion.coefficients = torch.nn.Parameter(motion.coefficients.detach().cpu().clone())
        field.motion.courses = torch.nn.Parameter((basis - basis[reference]).detach().cpu())
        across = grid.inverse[grid.slice_axis]
        field.shifts[:] = torch.from_numpy(shifts @ own.basis.T)
        field.to_slice[:] = torch.tensor([*own.basis @ across[:3], across[:3] @ own.centre + across[3]])
        if grid.ndim == 2:
            normal = torch.from_numpy(own.basis @ grid.normal)
            field.projection -= torch.outer(normal, normal)
        return field

    def bending_energy(self, frames: Tensor) -> Tensor:
        return self.motion.bending_energy(frames)

    def displacement(self, local: Tensor, frames: Tensor) -> Tensor:
        return self.motion.displacement(local + self._shift(local), frames) @ self.projection

    def with_gradient(self, local: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        displacement, gradient = self.motion.with_gradient(local + self._shift(local), frames)
        return displacement @ self.projection, self.projection @ gradient if len(self.shifts) == 1 else gradient

    def map_grid(self, grid: Grid, frames: Tensor) -> Tensor:
        across = grid.slice_axis
        centres = self.centre.new_tensor(
            np.array([grid.crop(grid.slice_box(z)).centre for z in range(grid.shape[across])])
        )
        shifts = self._shift(self.to_local(centres)) @ self.basis
        steps = shifts.cpu().numpy() @ grid.inverse[:3, :3].T
        whole = np.rint(steps).astype(int) * (np.arange(3) != across)
        parallel = abs(grid.normal @ self.domain.grid.normal) > 1 - 1e-9
        if len(self.shifts) == 1 or not parallel or not np.allclose(steps, whole, atol=1e-3):
            return super().map_grid(grid, frames)
        # Shifts of whole pixels: each slice is a part of the motion on one wider grid.
        lowest, affine = whole.min(axis=0), grid.affine.copy()
        affine[:3, 3] = grid.to_world(lowest)
        wider = self.motion.map_grid(Grid(tuple(grid.shape + np.ptp(whole, axis=0)), affine), frames)
        moved = wider.new_empty(len(frames), *grid.shape, 3)
        for index, start in enumerate(whole - lowest):
            part = wider[:, *(slice(first, first + size) for first, size in zip(start, grid.shape, strict=True))]
            moved[:, *grid.slice_box(index)] = part[:, *grid.slice_box(index)] - shifts[index]
        return moved

    def support(self, grid: Grid) -> Box:
        return self.motion.support(grid, float(self.shifts.abs().max()))

    def _shift(self, local: Tensor) -> Tensor:
        place = (local @ self.to_slice[:-1] + self.to_slice[-1]).clamp(0, len(self.shifts) - 1)
        below = place.detach().long()
        above = (below + 1).clamp(max=len(self.shifts) - 1)
        return self.shifts[above].lerp(self.shifts[below], smooth_step(place - below)[0][..., None])
