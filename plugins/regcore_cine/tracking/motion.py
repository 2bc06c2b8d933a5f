"""The unknowns of one level, and the motion that they give at sample points.

Any model can be fitted through its own parameters. `motion-modes` has a faster way.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Protocol

import attrs
import torch
from torch import Tensor

from regcore import Context, Field, HasStepSize, Series, Step
from regcore_cine.tracking.bending import FreeContractionBending, orthonormal
from regcore_cine.tracking.eigenbasis import Eigenbasis
from regcore_cine.tracking.models import MotionModes
from regcore_cine.tracking.region import Region
from regcore_cine.tracking.sample_points import SamplePoints
from regcore_cine.tracking.schedule import FitLevel
from regcore_cine.tracking.temporal_basis import key_frames, principal_basis, whitened
from regcore_standard.regularizers.bending import Bending

# Rough curvatures of the objective, per unit of volume: of the match per mm² moved, and of the wall's volume.
_MATCH_CURVATURE = 5e-4
_WALL_CURVATURE = 0.08
_SLICE_STIFFNESS = 0.06
_WHITENED_STEP = 0.002
_WEIGHT_STEP = 1e-3


class Unknowns(Protocol):
    frames: Tensor
    """(F,) those that are matched."""
    parameters: list[Tensor]
    step_size: float

    @property
    def field(self) -> Field: ...

    def update(self) -> None:
        """Take up the parameters' present values."""

    def displacement(self, points: SamplePoints) -> Tensor:
        """(D, F, N) along the region's axes."""

    def jacobians(self, points: SamplePoints) -> Tensor:
        """(F, N, 3, 3) in the world."""

    def bending(self, step: Step) -> Tensor:
        """The weighted bending energy over the whole region, as a mean over the frames."""


class ModelMotion:
    """Any model's own parameters, with every frame matched and the plain bending energy."""

    def __init__(
        self, field: Field, region: Region, level: FitLevel, series: Series, bending_mm2: float, context: Context
    ) -> None:
        self.field, self._region = field, region
        count, voxel_mm = len(region.images), level.gap_mm * region.scale
        self.frames = (torch.arange(1, count, device=context.device) + region.reference) % count
        self.parameters: list[Tensor] = [parameter for parameter in field.parameters() if parameter.requires_grad]
        self.step_size = field.model.step_size(voxel_mm) if isinstance(field.model, HasStepSize) else _WEIGHT_STEP
        size = float(region.grid.extent.prod()) / region.scale**region.grid.ndim
        self.bending = Bending(weight=bending_mm2 * size, length_mm=region.scale).prepare(series, context)

    def update(self) -> None:
        pass

    def displacement(self, points: SamplePoints) -> Tensor:
        moved = self.field(points.world, self.frames) - points.world
        return (moved @ self.field.basis.T / self._region.scale).permute(2, 0, 1)

    def jacobians(self, points: SamplePoints) -> Tensor:
        return self.field.with_jacobian(points.world, self.frames)[1]


@attrs.frozen(eq=False)
class Modes:
    """A motion as one level hands it to the next."""

    coefficients: Tensor
    """(K, D, *lattice) in the region's lengths."""
    basis: Tensor
    """(F, K)."""
    products: Tensor
    """(F, F) inner products of the frames' motions, from which the next temporal basis is taken."""


class ModeMotion:
    """A few fields in the eigenbasis of the bending energy, scaled to give the objective an even curvature.

    Only key frames are matched, and the temporal basis carries the result to the others.
    """

    step_size = _WHITENED_STEP

    def __init__(
        self, model: MotionModes, region: Region, level: FitLevel, before: Modes, bending_mm2: tuple[float, float]
    ) -> None:
        device, self._scale = region.images.device, region.scale
        self.field = model.scaled(region.scale).build(region.domain)
        del self.field.to(device).coefficients, self.field.courses  # they become functions of the parameters
        basis, sizes = principal_basis(before.products, model.modes + level.extra_modes, region.reference)
        self.frames = key_frames(basis, sizes, level.frames, region.reference, level.peaks)
        self.field.courses = self._basis = whitened(basis, self.frames)
        shares, axes = self._basis[self.frames], self.field.basis
        self._mixing = torch.einsum("fk,ad->afkd", shares, torch.eye(len(axes)).to(axes)).flatten(2).flatten(0, 1)
        self._to_world = torch.einsum("fk,di,ej->ijfekd", shares, axes, axes).flatten(3).flatten(0, 2)
        self._identity = torch.eye(3).to(axes).flatten().repeat_interleave(len(self.frames))[:, None]
        lattice = self.field.lattice
        lattice = attrs.evolve(lattice, spacing_mm=tuple(gap / region.scale for gap in lattice.spacing_mm))
        self._waves = waves = Eigenbasis(lattice, level.shortest_wave_mm, device)
        self._at = lru_cache(maxsize=2)(waves.at)  # the points that are matched, and the regularizers'
        self._start = waves.amplitudes(
            torch.tensordot(torch.linalg.pinv(self._basis) @ before.basis, before.coefficients, 1)
        )
        self._bending = FreeContractionBending(region, waves, *bending_mm2, len(self._start), level.one_descent)
        self._gains, self._contractions = _preconditioner(region, waves, self._bending, level)
        contractions = self._start.new_zeros(len(self._start), len(self._contractions))
        self.parameters = [torch.zeros_like(self._start).requires_grad_(), contractions.requires_grad_()]
        self.update()

    def update(self) -> None:
        waves, contractions = self.parameters
        contracted = torch.addmm(self._start.flatten(1), contractions, self._contractions).view_as(self._start)
        self._amplitudes = torch.addcmul(contracted, self._gains, waves)
        self._planes = self._waves.planes(self._amplitudes)
        self.field.coefficients = self._scale * self._waves.coefficients(self._planes)

    def displacement(self, points: SamplePoints) -> Tensor:
        modes = self._at(points, (None,))(self._planes)
        return (self._mixing @ modes.T).view(-1, len(self.frames), len(modes))

    def jacobians(self, points: SamplePoints) -> Tensor:
        slopes = self._at(points, range(len(points.local)))(self._planes)
        # The matrices' axes stay first in memory, so that arithmetic on one entry is vectorised.
        in_world = torch.addmm(self._identity, self._to_world, slopes.T)
        return in_world.view(3, 3, len(self.frames), -1).movedim((0, 1), (2, 3))

    def bending(self, step: Step) -> Tensor:
        return self._bending(self._amplitudes)

    def modes(self) -> Modes:
        flat = self._amplitudes.detach().flatten(1)
        products = self._basis @ (flat @ flat.T) @ self._basis.T
        return Modes(self._waves.coefficients(self._planes.detach()), self._basis, products)


def _preconditioner(
    region: Region, waves: Eigenbasis, bending: FreeContractionBending, level: FitLevel
) -> tuple[Tensor, Tensor]:
    """Each wave's (K, D, Z, X, Y) gain, and the (M, D·Z·X·Y) contractions, which bending does not slow."""
    mass, slopes = waves.mass, waves.slopes
    wall = _WALL_CURVATURE * (level.stiffness if region.grid.ndim == 3 else _SLICE_STIFFNESS)
    every_slope = slopes.sum(dim=0)
    curvature = 2 * (bending.weights + bending.restraint) + mass * (
        _MATCH_CURVATURE + wall * (slopes + 0.3 * every_slope)
    )
    gains = (region.wall_size / curvature).sqrt()
    if region.grid.ndim == 3 and level.keeps_descent:
        gains[:, 0] = 0
    unbent = mass * (_MATCH_CURVATURE + 0.2 * wall * every_slope)
    return gains, orthonormal(bending.contractions, unbent / region.wall_size)
