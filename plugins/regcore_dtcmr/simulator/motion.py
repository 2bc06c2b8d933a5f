"""Breathing and trigger jitter, as smooth in-plane motion that leaves distant tissue still."""

from __future__ import annotations

import attrs
import numpy as np
from scipy import ndimage

from regcore_dtcmr.simulator.anatomy import VentricleMaps
from regcore_dtcmr.simulator.canvas import Canvas, Floats, unit

# The motion's gradient is held below this, so that it cannot fold and its inversion converges.
STEEPEST_GRADIENT = 0.7


@attrs.frozen(kw_only=True, eq=False)
class Motion:
    """A few displacement patterns, mixed differently in each frame. Frame 0 is still."""

    patterns: Floats
    """(K, X, Y, 2) in pixels, along the image axes."""
    amounts: Floats
    """(F, K)."""

    def to_reference(self) -> Floats:
        """(F, X, Y, 2): from each pixel of each frame to that tissue in frame 0, in pixels."""
        return np.asarray(np.tensordot(self.amounts, self.patterns, axes=1), dtype=np.float64)

    def from_reference(self) -> Floats:
        """(F, X, Y, 2): from each pixel of frame 0 to that tissue in each frame, in pixels."""
        return np.stack([_invert(field) for field in self.to_reference()])


def draw_motion(canvas: Canvas, ventricle: VentricleMaps, frames: int, scale: float) -> Motion:
    """Draw the motion of `frames` frames; `scale` multiplies it, and 0 holds everything still."""
    rng = canvas.rng
    distance, angle = canvas.polar(ventricle.centre_mm)
    beyond = np.maximum(distance - ventricle.outer_radius_mm, 0)[..., None]
    breathing = np.exp(-0.5 * (beyond / rng.uniform(35, 70)) ** 2)
    beating = np.exp(-0.5 * (beyond / 18) ** 2)
    radius = distance[..., None] / ventricle.outer_radius_mm
    heading = rng.uniform(0, 2 * np.pi)

    # Each breath-hold has its own depth, and drifts a little while it lasts.
    hold = np.arange(frames) // rng.integers(1, 9)
    breath = rng.standard_normal(frames)[hold] + 0.35 * rng.standard_normal(frames)
    breath_mm = rng.uniform(1.0, 6.0)
    parts = [
        (breathing * unit(heading), breath_mm * breath),
        (breathing * unit(heading + np.pi / 2), rng.normal(0, 0.3 * breath_mm, frames)),
        # The cavity changes more than the outline, as the wall thickens.
        (
            beating * unit(angle) * 2.5 * radius / (1 + 3 * radius**2),
            rng.normal(0, rng.uniform(0.3, 1.4), frames),
        ),
        (beating * unit(angle + np.pi / 2) * radius, rng.normal(0, 0.4, frames)),
    ]
    ripple_mm = rng.uniform(0.1, 0.35)
    for _ in range(6):
        ripple = np.stack([canvas.texture(22.0), canvas.texture(22.0)], axis=-1)
        parts.append((breathing * ripple, rng.normal(0, ripple_mm, frames)))
    # A neighbour, such as the liver, that breathing moves its own way.
    organ = ventricle.centre_mm + (ventricle.outer_radius_mm + rng.uniform(40, 70)) * unit(rng.uniform(0, 2 * np.pi))
    near_organ = np.exp(-0.5 * (canvas.polar(organ)[0] / 35) ** 2)[..., None]
    parts.append((near_organ * (1 - beating) * unit(rng.uniform(0, 2 * np.pi)), 0.7 * breath_mm * breath))

    patterns = np.stack([pattern for pattern, _ in parts]) / canvas.pixel_mm
    amounts = scale * np.stack([amount - amount[0] for _, amount in parts], axis=1)
    gradients = np.stack(np.gradient(patterns[:, ::2, ::2], 2, axis=(1, 2)), axis=-1)
    steepest = np.sqrt((np.tensordot(amounts, gradients, axes=1) ** 2).sum((3, 4)).max((1, 2)))
    amounts *= STEEPEST_GRADIENT / np.maximum(steepest, STEEPEST_GRADIENT)[:, None]
    return Motion(patterns=patterns, amounts=amounts)


def _invert(field: Floats) -> Floats:
    """Solve u(x) = -field(x + u(x)) by fixed-point iteration, to a thousandth of a pixel."""
    pixels = np.indices(field.shape[:2])
    components = np.moveaxis(field, -1, 0)
    inverse = -components
    for _ in range(50):
        where = pixels + inverse
        better = -np.stack([ndimage.map_coordinates(part, where, order=1, mode="nearest") for part in components])
        inverse, change = better, np.abs(better - inverse).max()
        if change < 1e-3:
            break
    return np.moveaxis(inverse, 0, -1)
