"""What a scanner would show of a heart in motion. Much of it misleads, as in real images.

The surroundings stay behind while the wall turns, trabeculae pack against it, and noise does not move with tissue.
"""

from __future__ import annotations

import math

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore_cine.planes import on_rays
from regcore_cine.simulator.motion import Origin, Pose, depth_of, radius_at
from regcore_standard.numerics.separable import blurred, filtered, gaussian_matrix

_HEALTHY_WALL = 0.75  # its area in a slice, against the cavity's
_RIGHT_WALL_MM, _INSERTION_MM = 4.0, 6.0
_NOISE_GRAIN_MM, _RESOLVED_MM = 0.7, 1.0  # Gaussians' SDs


@attrs.frozen(kw_only=True)
class Appearance:
    """How the tissue beside the wall behaves. Shares run from 0 to 1."""

    lining: float
    """The area that trabeculae too fine to see will fill, against the wall's."""
    seamless: float
    """The share of that lining that passes for thicker wall. The rest darkens the blood."""
    lumpiness: float
    lining_edge_mm: float
    packing: float
    """How far the cavity's visible muscle keeps its area, and so crowds out blood."""
    thickening: float
    """How far papillary muscles and trabeculae swell."""
    darkening: float
    """How far a mixture of blood and muscle darkens as its blood leaves."""
    attached_mm: float
    """The fat that moves with the wall."""
    following: float
    """How far the surroundings beyond it turn and descend too."""
    pull_mm: float
    """The distance over which they make way for the wall."""
    right_narrowing: float
    right_lag: float
    """How much less than the wall the right ventricle turns, away from its insertions."""
    fluid: float
    """The brightness of pericardial fluid that gathers in places as the heart shrinks."""
    flicker: float
    """The SD of the blood's changing brightness."""
    texture: float
    """The share of the scan's own fine detail that moves with the tissue. New noise takes the place of the rest."""
    wander_mm: float
    """The SD of the motion that all but the wall has of its own."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Appearance:
        def mostly(low: float, high: float, chance: float = 0.7) -> float:
            return rng.uniform(low, high) * (rng.random() < chance)

        return cls(
            lining=mostly(0, 0.62, 0.95),
            seamless=float(np.clip(rng.uniform(-0.4, 1.5), 0, 1)),
            lumpiness=rng.uniform(0, 0.45),
            lining_edge_mm=rng.uniform(0.3, 1.2),
            packing=mostly(0.3, 1, 0.8),
            thickening=mostly(0, 0.9, 0.55),
            darkening=mostly(0, 0.7, 0.55),
            attached_mm=mostly(0, 6, 0.4),
            following=mostly(0.2, 1, 0.3),
            pull_mm=rng.uniform(7, 25),
            right_narrowing=mostly(0, 0.5, 0.9),
            right_lag=rng.random(),
            fluid=mostly(-0.1, 0.4, 0.3),
            flicker=rng.uniform(0.02, 0.14),
            texture=rng.uniform(0, 0.55),
            wander_mm=mostly(0.2, 1.3, 0.6),
        )

    def render(self, pose: Pose, places: Tensor, heights: Tensor, rng: np.random.Generator) -> Tensor:
        """(S, X, Y) slices at (S, X, Y) places, which are square pixels, and at (S, 1, 1) heights above the tip."""
        heart, origin = pose.heart, pose.origin(places, heights)
        pixel_mm = float((places[0, 0, 1] - places[0, 0, 0]).abs())
        lumps, pools, *wander, flicker = smooth_noise((6, *places.shape), 7 / pixel_mm, rng)
        plane = heart.plane_at(heights + origin.descended_by)
        was_inner, was_outer, right = on_rays(heart.outlines, plane, origin.angle - origin.turned_by)
        emptied = (1 - (origin.inner / was_inner).square()).clamp(min=0) / 0.6  # about 1 in a healthy systole
        # Thick walls have coarser trabeculae, though not in proportion.
        wall = (_HEALTHY_WALL * (was_outer.square() - was_inner.square())).sqrt() * was_inner
        hidden = self.lining * emptied.clamp(max=1.1) * wall * (1 + self.lumpiness * lumps).clamp(min=0)
        seen = (origin.inner.square() - self.seamless * hidden).maximum(origin.inner.square() / 8).sqrt()
        origin = attrs.evolve(origin, inner=seen)
        outside = (origin.radius - origin.outer).clamp(min=0)
        narrowed = right * (1 - self.right_narrowing * pose.contraction)
        carried = self._carried(outside, narrowed)
        # Nothing in the wall wanders, so that its motion stays known.
        loose = (
            (outside + (origin.inner - origin.radius).clamp(min=0)).div(6).clamp(max=1)
            * self.wander_mm
            * pose.contraction
        )
        turning = carried * (1 + self.right_lag * (-outside / _INSERTION_MM).expm1())
        angle = origin.angle - turning * origin.turned_by + loose * wander[0] / origin.radius.clamp(min=8)
        plane = heart.plane_at(heights + carried * origin.descended_by + 2 * loose * wander[1])
        plane = plane.clamp(0, len(heart.muscle) - 1)
        pushed = loose * wander[2] + (right - narrowed) * self._right_ventricle(outside, narrowed)
        below = plane.floor().clamp(max=len(heart.muscle) - 2)
        pair = torch.stack([below, below + 1])
        layers = self._tissue(pose, origin, pair, angle, outside, pushed, emptied)
        image, denoised, thickened, blood = torch.lerp(layers[:, 0], layers[:, 1], plane - below)
        muscle = heart.muscle[plane.round().long()]
        image = torch.lerp(denoised, thickened, (self.thickening * emptied).clamp(max=1)) + self.texture * (
            image - denoised
        )
        above = (image - muscle).clamp(min=0) * blood  # the brightness that blood adds
        left = self._lined(origin, (1 - self.seamless) * hidden) * (above / (0.9 - muscle).clamp(min=0.2)).clamp(
            1e-3, 1
        ) ** (self.darkening * emptied)
        image = image + above * (left * (1 + self.flicker * min(1, 4 * pose.contraction) * flicker) - 1)
        image = image + self.fluid * pose.contraction * pools.clamp(0, 1) * (1 - blood) * (
            1 - (outside / 2 - 1.2).abs()
        ).clamp(min=0)
        # Squeezing sharpens the cavity's detail past what a scanner resolves.
        squeezed = emptied.clamp(max=1) * ((origin.inner - origin.radius) / 2 + 1).clamp(0, 1)
        image = torch.lerp(image, blurred(image, [_RESOLVED_MM / pixel_mm] * 2), squeezed)
        fresh_noise = heart.noise * math.sqrt(1 - self.texture**2)
        return image + fresh_noise * grain(image.shape, _NOISE_GRAIN_MM / pixel_mm, rng)

    def _carried(self, outside: Tensor, right: Tensor) -> Tensor:
        """How far tissue at a distance from the epicardium turns and descends with the wall."""
        attached = (right + _RIGHT_WALL_MM * (right / 5).clamp(max=1)).clamp(min=self.attached_mm)
        beyond = (outside - attached).clamp(min=0)
        return torch.lerp((1 - beyond / 2).clamp(min=0), (-beyond / self.pull_mm).exp(), self.following)

    def _right_ventricle(self, outside: Tensor, width: Tensor) -> Tensor:
        """The share of its free wall's inward travel that tissue at a distance from the epicardium makes."""
        return (outside / width.clamp(min=3)).clamp(max=1) * (
            -(outside - width).clamp(min=0) / (self.pull_mm + 12)
        ).exp()

    def _tissue(
        self,
        pose: Pose,
        origin: Origin,
        planes: Tensor,
        angle: Tensor,
        outside: Tensor,
        pushed: Tensor,
        emptied: Tensor,
    ) -> Tensor:
        """The layers of whole planes, each read at the same depth in its own wall, so no blend has double edges."""
        heart = pose.heart
        inner, outer = on_rays(heart.outlines[:2], planes, angle)
        share = (origin.radius / origin.inner).clamp(max=1)
        share = share + (self.packing * emptied).clamp(max=1) * heart.packed_from(
            planes, share.expand_as(planes), angle
        )
        within = radius_at(depth_of(origin.radius, origin.inner, origin.outer), inner, outer) * share
        travel = outer - origin.outer
        beyond = outside + travel * (-outside / (self.pull_mm + travel.abs())).expm1()
        return heart.read(planes, within + beyond + pushed, angle)

    def _lined(self, origin: Origin, area: Tensor) -> Tensor:
        """The share of blood that is left once trabeculae fill an area, over π, along the endocardium."""
        thickness = origin.inner - (origin.inner.square() - area).clamp(min=0).sqrt()
        hidden = torch.sigmoid((origin.radius - origin.inner + thickness) / self.lining_edge_mm)
        return 1 - hidden * (thickness / self.lining_edge_mm).clamp(max=1) * (origin.radius < origin.outer)


def smooth_noise(shape: tuple[int, ...], period: float, rng: np.random.Generator) -> Tensor:
    """With an SD of 1, and independent values about `period` pixels apart on the last two axes."""
    knots = [torch.arange(-period, size + period, period) for size in shape[-2:]]
    spreads = [
        gaussian_matrix(torch.arange(size), own, 0.6 * period) for size, own in zip(shape[-2:], knots, strict=True)
    ]
    coarse = torch.from_numpy(rng.standard_normal((*shape[:-2], *map(len, knots)), np.float32))
    return filtered(coarse, [spread / spread.norm(dim=1, keepdim=True) for spread in spreads])


def grain(shape: tuple[int, ...], sigma: float, rng: np.random.Generator) -> Tensor:
    """Noise with an SD of 1, blurred over `sigma` pixels as a scanner's interpolation blurs it."""
    noise = blurred(torch.from_numpy(rng.standard_normal(shape, np.float32)), [sigma, sigma])
    return noise / noise.std()
