"""A heartbeat drawn at random, as five steps that each can be undone: squeeze, gather, twist, descend and sway.

Tissue is at a place in its plane and a height above the apex's tip, in millimetres.
"""

from __future__ import annotations

import math
from typing import Literal

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from regcore import Array
from regcore_cine.planes import on_rays
from regcore_cine.simulator.heart import RestingHeart
from regcore_heart.wall.geometry import angles

Pattern = Literal["even", "weak", "late"]
END_SYSTOLE = 0.35
"""As a share of the beat."""

# Shares of the beat, and how far the muscle has contracted by then: ejection, early filling, diastasis, atrial filling.
_VOLUME_CURVE = (
    (0, 0.04, 0.1, 0.2, 0.3, END_SYSTOLE, 0.42, 0.5, 0.6, 0.8, 0.92, 1),
    (0, 0.04, 0.25, 0.68, 0.95, 1, 0.93, 0.62, 0.28, 0.2, 0.06, 0),
)
_LEAST_CAVITY = 0.1  # of its area at rest; trabeculae may hide the rest
_APEX_SHARE = 0.25  # of the ventricle's length, over which the cap thickens instead of shortening
_ROUNDS = 3  # of fixed-point iteration; each cuts the error about sixfold


def contraction_at(phase: Array | float) -> Array:
    """From 0 at end-diastole to 1 at end-systole, at shares of the beat."""
    return np.asarray(np.interp(np.remainder(phase, 1), *_VOLUME_CURVE))


@attrs.frozen(eq=False, kw_only=True)
class Beat:
    """What a heart does at end-systole, and when. Arrays are (K, A): a value for each ray of each plane."""

    heart: RestingHeart
    narrowing: Array
    """The share by which the midwall shortens round the ring."""
    delay: Array
    """As a share of the beat."""
    roundness: float
    """0 if a weak sector lags behind the ring, and 1 if it is stretched along it."""
    volume_change: Array
    rotation: Array
    """(K,) radians."""
    shear: float
    """Radians by which the epicardium turns further than the endocardium."""
    shortening: float
    """The share of its length that the ventricle loses."""
    tilt: complex
    """How much more one side descends than the mean."""
    apical_thickening: float
    drop_mm: float
    """Of the tip."""
    sway: Array
    """(7,) complex millimetres; see `Pose.swayed_from`."""
    leads: Array
    """(2,) the shares of the beat by which the twist and the descent run ahead of the narrowing."""

    @classmethod
    def draw(
        cls,
        heart: RestingHeart,
        rng: np.random.Generator,
        pattern: Pattern | None = None,
        strength: float | None = None,
    ) -> Beat:
        """`strength` runs from 0, for a failing heart, to 1. What is not given is drawn."""
        pattern = pattern or rng.choice(np.array(["even", "weak", "late"]), p=(0.42, 0.45, 0.13))
        strength = rng.random() ** 0.8 if strength is None else strength
        height = (heart.planes.heights_mm / heart.planes.length_mm).clip(0, 1.1)[:, None]
        angle = angles(heart.outlines.shape[-1])
        mean = 0.03 + 0.24 * strength
        along = 1 + rng.normal(-0.08, 0.2) * (height - 0.5) + rng.normal(0, 0.25) * (height - 0.5) ** 2
        narrowing = mean * along + rng.uniform(0.2, 1) * (0.012 + 0.11 * mean) * _smooth_pattern(height, angle, rng)
        sector = _sector(height, angle, rng)
        if pattern == "weak":  # from hypokinetic to bulging
            narrowing = narrowing + sector * (mean * rng.uniform(-0.2, 0.55) - narrowing)
        vigour = 0.35 + 0.75 * strength
        return cls(
            heart=heart,
            narrowing=narrowing,
            delay=sector * rng.uniform(0.06, 0.2) * (pattern == "late"),
            roundness=rng.uniform(0, 0.7) * (rng.random() < 0.5),
            volume_change=rng.uniform(-0.06, 0.02) + 0.012 * _smooth_pattern(height, angle, rng),
            rotation=np.radians(
                vigour * (rng.normal(0, 4.5) + rng.uniform(-26, 26) * (height[:, 0] - rng.uniform(0.4, 0.8)))
            ),
            shear=math.radians(rng.normal(0, 2) * vigour),
            shortening=float(np.clip(0.035 + 0.16 * strength + rng.normal(0, 0.032), 0, 0.23)),
            tilt=complex(*rng.normal(0, 0.12, 2)),
            apical_thickening=rng.uniform(0, 1.4) * (rng.random() < 0.6),
            drop_mm=rng.normal(0, 0.8),
            sway=rng.normal(0, (1.5, 1.5, 0.5, 0.25, 0.25, 0.2, 0.2), (2, 7)).T @ (1, 1j) * rng.uniform(0.2, 1.3),
            leads=rng.normal((0.015, 0), 0.02),
        )

    def pose(self, phase: float) -> Pose:
        """The heart at a share of the beat."""
        envelope = math.sin(math.pi * phase)  # leads and delays vanish at end-diastole, where nothing has moved
        own = contraction_at((phase - self.delay * envelope).clip(0, 1))
        twisted, descended = contraction_at((phase + self.leads * envelope).clip(0, 1)).tolist()
        planes, contraction = self.heart.planes, float(contraction_at(phase))
        descent = _Descent(
            planes.length_mm, self.shortening * descended, self.tilt, self.apical_thickening, self.drop_mm * descended
        )
        angle = angles(own.shape[1])
        along_ring = 1 - self.narrowing * own
        gathering = (along_ring / along_ring.mean(axis=1, keepdims=True)) ** self.roundness
        gathering /= gathering.mean(axis=1, keepdims=True)
        gathered = (gathering - 1).cumsum(axis=1) * (angle[1] - angle[0])
        turn = gathered - gathered.mean(axis=1, keepdims=True) + twisted * self.rotation[:, None]
        area_gain = (
            (1 + self.volume_change * contraction)
            / gathering
            / descent.stretch(planes.heights_mm[:, None], angle + turn)
        )
        radii = _squeezed(
            self.heart.outlines[:2],
            *(torch.tensor(part, dtype=torch.float32) for part in (along_ring / gathering, area_gain)),
        )
        return Pose(
            heart=self.heart,
            rays=torch.cat([radii, torch.tensor(turn, dtype=torch.float32)[None]]),
            shear=self.shear * contraction,
            descent=descent,
            sway=(self.sway * contraction).tolist(),
            contraction=contraction,
        )


def _squeezed(radii: Tensor, midwall: Tensor, area_gain: Tensor) -> Tensor:
    """(2, K, A) radii once the midwall's has shrunk to a share, and the wall's area along each ray has grown."""
    inner, outer = radii.square()
    wall = (outer - inner) * area_gain
    cavity = (inner + outer) / 2 * midwall.square() - wall / 2
    cavity = inner * (_LEAST_CAVITY + softplus(cavity / inner - _LEAST_CAVITY, beta=15))
    return torch.stack([cavity, cavity + wall]).sqrt()


@attrs.frozen
class _Descent:
    length_mm: float
    shortening: float
    tilt: complex
    apical_thickening: float
    drop_mm: float

    def __call__(self, height: Tensor, angle: Tensor) -> Tensor:
        """Millimetres towards the apex."""
        cap_mm = _APEX_SHARE * self.length_mm
        shortened = height + self.apical_thickening * cap_mm * (-height.clamp(min=0) / cap_mm).expm1()
        side = 1 + abs(self.tilt) * (angle - math.atan2(self.tilt.imag, self.tilt.real)).cos()
        return self.drop_mm + self.shortening * shortened * side

    def stretch(self, height: Array, angle: Array) -> Array:
        """Of a line along the axis."""
        at, towards = torch.from_numpy(height), torch.from_numpy(angle)
        return np.asarray(1 - (self(at + 0.5, towards) - self(at - 0.5, towards)))


@attrs.frozen(eq=False, kw_only=True)
class Origin:
    """Where in the resting heart the wall came from, along the ray through each of some points."""

    radius: Tensor
    angle: Tensor
    """These two are the points' own, with the sway undone."""
    turned_by: Tensor
    descended_by: Tensor
    inner: Tensor
    outer: Tensor
    """The wall's borders on that ray now."""


@attrs.frozen(eq=False, kw_only=True)
class Pose:
    """One instant of a beat."""

    heart: RestingHeart
    rays: Tensor
    """(3, K, A): where each resting ray's endocardium and epicardium are now, and the radians that it has turned."""
    shear: float
    descent: _Descent
    sway: list[complex]
    contraction: float

    def moved(self, places: Tensor, heights: Tensor) -> tuple[Tensor, Tensor]:
        """Where resting tissue is now. Inside and outside the wall, this continues the wall's motion smoothly."""
        radius, angle, plane = places.abs(), places.angle(), self.heart.plane_at(heights)
        was_inner, was_outer, inner, outer, turn = on_rays(
            torch.cat([self.heart.outlines[:2], self.rays]), plane, angle
        )
        depth = depth_of(radius, was_inner, was_outer)
        squeezed = radius_at(depth, inner, outer) * (radius / was_inner).clamp(max=1) + (radius - was_outer).clamp(
            min=0
        )
        angle = angle + turn + self.shear * (depth - 0.5)
        turned = now = torch.polar(squeezed, angle)
        heights = heights - self.descent(heights, angle)
        for _ in range(_ROUNDS):
            now = now + turned - self.swayed_from(now, heights)
        return now, heights

    def origin(self, places: Tensor, heights: Tensor) -> Origin:
        """`moved`, undone."""
        places = self.swayed_from(places, heights)
        radius, angle = places.abs(), places.angle()
        descended = turned = torch.zeros_like(radius)
        for _ in range(_ROUNDS + 1):
            descended = self.descent(heights + descended, angle)
        for _ in range(_ROUNDS):
            inner, outer, turned = on_rays(self.rays, self.heart.plane_at(heights + descended), angle - turned)
            turned = turned + self.shear * (depth_of(radius, inner, outer) - 0.5)
        return Origin(radius=radius, angle=angle, turned_by=turned, descended_by=descended, inner=inner, outer=outer)

    def swayed_from(self, places: Tensor, heights: Tensor) -> Tensor:
        """Undo the heart's shift, lean and bending, which fade out in its surroundings."""
        planes = self.heart.planes
        p, h = places / planes.radius_mm, heights / planes.length_mm - 0.5
        shift, lean, oval, twisted_oval, trefoil, crowding, egg = self.sway
        square = p.real.square() + p.imag.square()
        bent = (
            (shift + lean * h)
            + (oval + twisted_oval * h + trefoil * p.conj()) * p.conj()
            + crowding * p * p
            + egg * square
        )
        return places - bent * torch.exp(-square.square() / 24)


def depth_of(radius: Tensor, inner: Tensor, outer: Tensor) -> Tensor:
    """The share of the wall's area that lies within a radius: 0 in the cavity, and 1 outside."""
    return ((radius.square() - inner.square()) / (outer.square() - inner.square())).clamp(0, 1)


def radius_at(depth: Tensor, inner: Tensor, outer: Tensor) -> Tensor:
    return torch.lerp(inner.square(), outer.square(), depth).sqrt()


def _smooth_pattern(height: Array, angle: Array, rng: np.random.Generator) -> Array:
    """(K, A) with an SD of about 1: three harmonics round the ring, each of which changes along the axis."""
    orders = np.arange(1, 4)[:, None, None]
    along = np.cos(np.pi * np.arange(3) * height) * (1, 0.8, 0.4)
    sizes = rng.normal(size=(3, 3, 2)) @ (1, 1j) / orders[:, 0]
    return np.asarray(0.7 * ((sizes @ along.T)[..., None] * np.exp(1j * orders * angle)).real.sum(axis=0))


def _sector(height: Array, angle: Array, rng: np.random.Generator) -> Array:
    """(K, A) from 0 to 1: one artery's territory, which is often the whole length of a wall."""
    apart = np.abs(np.angle(np.exp(1j * (angle - rng.uniform(0, 2 * np.pi) - rng.normal(0, 0.4) * height))))
    around = np.exp(-0.5 * (apart / np.radians(rng.uniform(20, 60))) ** rng.uniform(2, 4))
    return np.asarray(around * np.exp(-0.5 * ((height - rng.uniform(0.05, 0.85)) / rng.uniform(0.2, 0.8)) ** 2))
