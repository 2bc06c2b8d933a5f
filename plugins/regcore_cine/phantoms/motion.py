"""A heartbeat in closed form, forwards and backwards, that keeps the wall's volume exactly."""

from __future__ import annotations

import math

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from regcore import Array, Grid, Transform
from regcore_cine.phantoms.anatomy import BASE_MM, ENDOCARDIUM_MM, EPICARDIUM_MM

_TIP_RADIUS_MM = 6.0
_NEWTON_STEPS, _PATCH_SHARPNESS = 4, 8.0
_LENGTH_MM = BASE_MM + EPICARDIUM_MM[2]
_STILL_LEVEL_MM = BASE_MM - _LENGTH_MM / 3  # the base turns one way, and the apex twice as far the other
_RIGID_AXIS, _RIGID_DIRECTION = (2 / 7, -3 / 7, 6 / 7), (2 / 3, 2 / 3, -1 / 3)


def activation(frames: int, systole: float = 0.36) -> Array:
    """(F,) from 0 at end-diastole, frame 0, to 1 at end-systole; then early filling, a pause and the atrial kick."""
    peak = max(1, round(systole * frames))
    phase = np.interp(np.arange(frames), (0, peak, peak + 0.5 * (frames - peak), frames), (0, 1, 2, 4))
    whole, part = np.divmod(phase, 1)
    return np.asarray(np.interp(whole + np.sin(np.pi / 2 * part) ** 2, range(5), (0, 1, 0.25, 0.2, 0)))


@attrs.frozen(kw_only=True)
class Beat:
    """Motion in heart coordinates. Points are (..., N, 3), and `amount` is the (..., 1, 1) activation.

    Each level turns, loses part of its cavity's area and slides towards the apex, widening as it gets thinner.
    """

    ejection_fraction: float
    shortening: float
    twist_deg: float
    rigid_turn_deg: float
    rigid_shift_mm: float

    def deform(self, points: Tensor, amount: Tensor) -> Tensor:
        x, y, z = points.split(1, dim=-1)
        along = 1 - self.shortening * amount
        cavity, ejected = self._cavity(z, amount)
        scale = torch.sqrt((1 - ejected * cavity / (x * x + y * y).maximum(cavity)) / along)
        return _turned(x, y, self._turn(z, amount), scale, (z + EPICARDIUM_MM[2]) * along - EPICARDIUM_MM[2])

    def undeform(self, points: Tensor, amount: Tensor) -> Tensor:
        x, y, z = points.split(1, dim=-1)
        along = 1 - self.shortening * amount
        z = (z + EPICARDIUM_MM[2]) / along - EPICARDIUM_MM[2]
        cavity, ejected = self._cavity(z, amount)
        scale = torch.sqrt((1 + ejected * cavity / ((x * x + y * y) * along).maximum((1 - ejected) * cavity)) * along)
        return _turned(x, y, -self._turn(z, amount), scale, z)

    def rigid(self, amount: Tensor) -> tuple[Tensor, Tensor]:
        """The (..., 3, 3) rotation and (..., 1, 3) shift of the whole body, for `points @ rotation + shift`."""
        generator = torch.linalg.cross(amount.new_tensor([_RIGID_AXIS]), torch.eye(3).to(amount))
        rotation = torch.linalg.matrix_exp(generator * torch.deg2rad(amount * self.rigid_turn_deg))
        return rotation, amount * self.rigid_shift_mm * amount.new_tensor(_RIGID_DIRECTION)

    def _turn(self, z: Tensor, amount: Tensor) -> Tensor:
        return torch.deg2rad(amount * self.twist_deg / _LENGTH_MM) * (z - _STILL_LEVEL_MM)

    def _cavity(self, z: Tensor, amount: Tensor) -> tuple[Tensor, Tensor]:
        """The cavity's squared radius at a level, and the share ejected there."""
        squared = (ENDOCARDIUM_MM[0] ** 2 * (1 - (z / ENDOCARDIUM_MM[2]) ** 2)).clamp(min=1e-3)
        # Sparing the tip keeps the shear finite there, and costs 0.1 points of ejection fraction.
        return squared, self.ejection_fraction * amount * (1 - torch.exp(-squared / _TIP_RADIUS_MM**2))


@attrs.frozen(kw_only=True)
class WideBeat(Beat):
    """The beat of a heart that has been `widened`: the standard muscle round a wider or narrower cavity."""

    widening: float
    """The share by which the cavity's area is larger."""

    def widened(self, points: Tensor) -> Tensor:
        return self._widener().deform(points, points.new_ones(1, 1))

    def narrowed(self, points: Tensor) -> Tensor:
        return self._widener().undeform(points, points.new_ones(1, 1))

    def _widener(self) -> Beat:
        return Beat(ejection_fraction=-self.widening, shortening=0, twist_deg=0, rigid_turn_deg=0, rigid_shift_mm=0)

    def _cavity(self, z: Tensor, amount: Tensor) -> tuple[Tensor, Tensor]:
        squared, ejected = super()._cavity(z, amount)
        return squared * (1 + self.widening * (1 - torch.exp(-squared / _TIP_RADIUS_MM**2))), ejected


@attrs.frozen(kw_only=True)
class AkineticBeat(WideBeat):
    """A beat in which one patch of wall neither shortens nor thickens. It is only carried along."""

    segment: int
    """The AHA segment at the patch's middle, from 1 to 16."""

    def deform(self, points: Tensor, amount: Tensor) -> Tensor:
        x, y, z = points.split(1, dim=-1)
        lowered, along, still = self._lowered(z, self._sector(x, y), amount)
        cavity, ejected = self._cavity(z, amount * (1 - still))
        scale = torch.sqrt((1 - ejected * cavity / (x * x + y * y).maximum(cavity)) / along)
        return _turned(x, y, self._turn(lowered, amount), scale, lowered)

    def undeform(self, points: Tensor, amount: Tensor) -> Tensor:
        x, y, lowered = points.split(1, dim=-1)
        x, y, z = _turned(x, y, -self._turn(lowered, amount), torch.ones_like(x), lowered).split(1, dim=-1)
        sector = self._sector(x, y)
        for _ in range(_NEWTON_STEPS):
            reached, along, still = self._lowered(z, sector, amount)
            z = z + (lowered - reached) / along
        cavity, ejected = self._cavity(z, amount * (1 - still))
        scale = torch.sqrt((1 + ejected * cavity / ((x * x + y * y) * along).maximum((1 - ejected) * cavity)) * along)
        return torch.cat([scale * x, scale * y, z], dim=-1)

    def _sector(self, x: Tensor, y: Tensor) -> Tensor:
        """Near 1 within the segment's bearings, and 0 beyond its neighbours' middles."""
        width = 2 * math.pi / (4 if self.segment > 12 else 6)
        middle = (self.segment - 1) % 6 * width
        cosine = (x * math.sin(middle) + y * math.cos(middle)) * (x * x + y * y + 1e-6).rsqrt()
        return torch.exp(-((1 - cosine) / (1 - math.cos(0.7 * width))).square())

    def _lowered(self, z: Tensor, sector: Tensor, amount: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The moved height, its slope, and how still the tissue is, from 0 to 1."""
        third = (BASE_MM + ENDOCARDIUM_MM[2]) / 3
        height = (z - BASE_MM) / third + (self.segment - 1) // 6 + 0.5
        low, high = (_PATCH_SHARPNESS * (height + side) for side in (0.6, -0.6))
        still = sector * (low.sigmoid() - high.sigmoid())
        spared = sector * third / _PATCH_SHARPNESS * (softplus(low) - softplus(high))  # the integral of `still`
        loss = self.shortening * amount
        return z - loss * (z + EPICARDIUM_MM[2] - spared), 1 - loss * (1 - still), still


def _turned(x: Tensor, y: Tensor, angle: Tensor, scale: Tensor, z: Tensor) -> Tensor:
    cos, sin = scale * angle.cos(), scale * angle.sin()
    return torch.cat([cos * x - sin * y, sin * x + cos * y, z], dim=-1)


class VentricleMotion(Transform):
    """A beat placed in the world. It is the images' motion in the ventricles, and not in what surrounds them."""

    def __init__(self, beat: Beat, amounts: Array, reference: int, heart_to_world: Array) -> None:
        super().__init__()
        self.beat = beat
        self.amounts = torch.tensor(amounts, dtype=torch.float32)[:, None, None]
        self.reference = reference
        self.placement = torch.tensor(heart_to_world, dtype=torch.float32)

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        amounts, placement = self.amounts.to(points)[frames], self.placement.to(points)
        rotation, shift = self.beat.rigid(amounts)
        moved = self.beat.deform(self.material(points, self.reference), amounts) @ rotation + shift
        return moved @ placement[:3, :3].T + placement[:3, 3]

    def in_body(self, points: Tensor, frame: int) -> Tensor:
        """World points of a frame in heart coordinates, with the rigid motion undone."""
        placement = self.placement.to(points)
        rotation, shift = self.beat.rigid(self.amounts[frame].to(points))
        return ((points - placement[:3, 3]) @ placement[:3, :3] - shift) @ rotation.T

    def material(self, points: Tensor, frame: int) -> Tensor:
        """Where the heart's tissue at world points of a frame lay at end-diastole, in heart coordinates."""
        return self.beat.undeform(self.in_body(points, frame), self.amounts[frame].to(points))


class BreathHolds(Transform):
    """A motion as seen by slices that each lie off their place on the grid by (Z, 3) `shifts`."""

    def __init__(self, motion: VentricleMotion, grid: Grid, shifts: Tensor) -> None:
        super().__init__()
        self.motion = motion
        self.grid = grid
        self.shifts = shifts

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        across = points.new_tensor(self.grid.inverse[2])
        nearest = (points @ across[:3] + across[3]).round().clamp(0, len(self.shifts) - 1).long()
        shift = self.shifts.to(points)[nearest]
        return self.motion(points + shift, frames) - shift

    def centres(self) -> Tensor:
        """(X, Y, Z, 3): where in the world each voxel was really imaged."""
        return torch.tensor(self.grid.points(), dtype=torch.float32) + self.shifts
