"""A random short-axis slice of a chest: signal, diffusion tensors and labels."""

from __future__ import annotations

import attrs
import numpy as np
from numpy.typing import NDArray

from regcore_dtcmr.simulator.canvas import Canvas, Floats, Mask, unit
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, WALL

# Flow dephases blood far faster than diffusion would.
BLOOD_DIFFUSIVITY = 2e-2


@attrs.frozen(kw_only=True, eq=False)
class VentricleMaps:
    """The left ventricle. Vectors are in image axes, and the third axis is the long axis."""

    centre_mm: Floats
    outer_radius_mm: float
    depth: Floats
    """(X, Y): 0 at the endocardium and 1 at the epicardium, continued beyond both."""
    radial: Floats
    """(X, Y, 3) unit vectors."""
    helix_deg: Floats


@attrs.frozen(kw_only=True, eq=False)
class Anatomy:
    """Maps on a canvas. The wall's signal without diffusion weighting is about 1."""

    signal: Floats
    tensors: Floats
    """(X, Y, 3, 3) in image axes, mm²/s."""
    labels: NDArray[np.uint8]
    ventricle: VentricleMaps


class _Painting:
    """Tissues laid one over another."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas = canvas
        self.signal = np.zeros(canvas.shape)
        self.diffusivity = np.full(canvas.shape, 1e-3)
        self._textures = [canvas.texture(scale) for scale in (1.5, 3.0, 6.0)]
        self._textures.append(canvas.texture(2.0, stretch=6.0))

    def paint(self, where: Mask, signal: float, diffusivity: float, grain: float = 0.3) -> None:
        rng = self.canvas.rng
        texture = self._textures[rng.integers(len(self._textures))][where]
        self.signal[where] = signal * np.exp(rng.uniform(-grain, grain) * texture)
        self.diffusivity[where] = diffusivity


def draw_anatomy(canvas: Canvas, *, bright_blood: bool, handedness: int) -> Anatomy:
    """Draw a heart, anywhere that it fits on the canvas, among random organs.

    `handedness` is the sign of the affine's determinant: a helix is chiral, so it has to be
    drawn mirrored in left-handed image axes to come out right in the world.
    """
    rng = canvas.rng
    ventricle = _draw_ventricle(canvas)
    anterior = rng.uniform(0, 2 * np.pi)
    painting = _Painting(canvas)
    _paint_organs(painting, ventricle.centre_mm, anterior)
    _paint_chest_wall(painting, ventricle, anterior)
    labels = _paint_heart(painting, ventricle, anterior, bright_blood)

    # Muscle and gut are anisotropic too, so their contrast also follows the direction.
    grain = np.stack([canvas.texture(25.0) for _ in range(3)], axis=-1)
    grain /= np.linalg.norm(grain, axis=-1, keepdims=True)
    anisotropy = rng.uniform(0, 0.6) * (grain[..., :, None] * grain[..., None, :] - np.eye(3) / 3)
    tensors = painting.diffusivity[..., None, None] * (np.eye(3) + anisotropy)
    wall = labels == WALL
    tensors[wall] = _wall_tensors(ventricle.radial[wall], handedness * ventricle.helix_deg[wall], rng)
    signal = painting.signal * np.exp(rng.uniform(0, 0.35) * canvas.texture(45.0))
    return Anatomy(
        signal=signal / signal[wall].mean(),
        tensors=tensors,
        labels=labels,
        ventricle=ventricle,
    )


def _draw_ventricle(canvas: Canvas) -> VentricleMaps:
    rng = canvas.rng
    inner_mm = rng.uniform(11, 30)
    thickness_mm = rng.uniform(0.75, 1.3) * np.interp(inner_mm, [11, 30], [13.5, 7.0])
    outer_mm = inner_mm + thickness_mm
    room = np.maximum(canvas.points[-1, -1] - outer_mm - 25, 0)
    centre = rng.uniform(-room, room)
    distance, angle = canvas.polar(centre)
    endocardium = inner_mm * canvas.wobble(angle, 0.08)
    depth = (distance - endocardium) / (thickness_mm * canvas.wobble(angle, 0.13))
    return VentricleMaps(
        centre_mm=centre,
        outer_radius_mm=outer_mm,
        depth=depth,
        radial=np.concatenate([unit(angle), np.zeros((*canvas.shape, 1))], axis=-1),
        helix_deg=np.interp(depth, [0, 1], [rng.uniform(45, 80), -rng.uniform(40, 75)]),
    )


def _paint_organs(painting: _Painting, heart: Floats, anterior: float) -> None:
    """Lung with its vessels, then a liver and smaller organs, crossed by fat and ducts."""
    canvas, rng = painting.canvas, painting.canvas.rng
    painting.paint(np.ones(canvas.shape, bool), rng.uniform(0.03, 0.45), 1.5e-3, grain=0.5)
    painting.paint(canvas.texture(2.0) > 2.2, rng.uniform(0.2, 0.8), 2e-3)
    ragged = 0.07 * canvas.texture(10.0)
    seams = np.abs(canvas.texture(rng.uniform(6, 14), stretch=rng.uniform(1, 3)))
    liver = (
        heart + rng.uniform(70, 120) * unit(anterior + rng.uniform(1.3, 5.0)),
        50,
        100,
    )
    others = [
        (heart + rng.uniform(50, 170) * unit(rng.uniform(0, 2 * np.pi)), 8, 45) for _ in range(rng.integers(5, 16))
    ]
    for centre, smallest, largest in [liver, *others]:
        radii = (rng.uniform(smallest, largest), rng.uniform(smallest, largest))
        radius = canvas.ellipse(centre, radii, rng.uniform(0, np.pi)) + ragged
        if rng.random() < 0.5:
            rim = radius < 1 + rng.uniform(2, 6) / min(radii)
            painting.paint(rim, rng.lognormal(-0.4, 0.7), rng.uniform(0.2e-3, 1.5e-3))
        painting.paint(radius < 1, rng.lognormal(-0.6, 0.6), rng.uniform(0.7e-3, 2.8e-3))
        ducts = (radius < 1) & (seams < rng.uniform(-0.05, 0.25))
        painting.paint(ducts, rng.lognormal(-0.6, 0.8), rng.uniform(0.3e-3, 2e-3))


def _paint_chest_wall(painting: _Painting, ventricle: VentricleMaps, anterior: float) -> None:
    """Layers of muscle and fat round the body, and the air outside."""
    canvas, rng = painting.canvas, painting.canvas.rng
    radii = (rng.uniform(105, 150), rng.uniform(140, 200))
    skin_mm = ventricle.outer_radius_mm + rng.uniform(45, 85)
    centre = ventricle.centre_mm + (skin_mm - radii[0]) * unit(anterior)
    below_skin_mm = (1 - canvas.ellipse(centre, radii, anterior)) * radii[0]
    below_skin_mm += 2.5 * canvas.texture(14.0)
    fat_mm, muscle_mm = rng.uniform(3, 14), rng.uniform(10, 25)
    muscle = below_skin_mm < fat_mm + muscle_mm
    painting.paint(muscle, rng.uniform(0.2, 0.9), 1.4e-3, grain=0.5)
    fat = muscle & (canvas.texture(2.5, stretch=4.0) > 1) | (below_skin_mm < fat_mm)
    painting.paint(fat, rng.lognormal(0, 0.7), rng.uniform(0.1e-3, 1.2e-3))
    painting.paint(below_skin_mm < 0, 0.0, 1e-3)


def _paint_heart(
    painting: _Painting, ventricle: VentricleMaps, anterior: float, bright_blood: bool
) -> NDArray[np.uint8]:
    canvas, rng = painting.canvas, painting.canvas.rng
    outer_mm = ventricle.outer_radius_mm
    side = anterior + rng.uniform(-1, 1)
    radii = (outer_mm * rng.uniform(0.8, 1.2), outer_mm * rng.uniform(0.9, 1.35))
    centre = ventricle.centre_mm + outer_mm * rng.uniform(0.55, 0.9) * unit(side)
    right = canvas.ellipse(centre, radii, side) + 0.05 * canvas.texture(9.0)
    right_outline = 1 + rng.uniform(1.5, 4.5) / outer_mm

    near = (ventricle.depth < rng.uniform(1.1, 1.7)) | (right < right_outline + 0.12)
    fat = near & (canvas.texture(12.0) > rng.uniform(-0.3, 1.5))
    painting.paint(fat, rng.lognormal(-0.4, 0.5), rng.uniform(0.2e-3, 1.5e-3))
    painting.paint(right < right_outline, rng.uniform(0.3, 1.0), 1.2e-3)

    labels = np.zeros(canvas.shape, np.uint8)
    labels[right < 1] = RIGHT_VENTRICLE
    labels[ventricle.depth < 1] = WALL
    labels[ventricle.depth < 0] = CAVITY
    blood = (rng.uniform(0.8, 2.0), BLOOD_DIFFUSIVITY) if bright_blood else (0.05, 3e-3)
    painting.paint(labels > 0, *blood, grain=0.15)
    painting.paint(labels == WALL, 1.0, 1.1e-3, grain=0.08)
    if rng.random() < 0.4:
        papillary = (labels == CAVITY) & (ventricle.depth > -0.8) & (canvas.texture(3.5) > 1)
        painting.paint(papillary, 0.9, 1.2e-3)
    return labels


def _wall_tensors(radial: Floats, helix_deg: Floats, rng: np.random.Generator) -> Floats:
    """Tensors (N, 3, 3) whose first eigenvector lies in the wall's plane at the helix angle."""
    long_axis = np.array([0.0, 0.0, 1.0])
    helix = np.radians(helix_deg)[:, None]
    fibre = np.cos(helix) * np.cross(long_axis, radial) + np.sin(helix) * long_axis
    e2a = np.radians(rng.uniform(15, 70))
    sheet = np.cos(e2a) * np.cross(radial, fibre) + np.sin(e2a) * radial
    vectors = np.stack([fibre, sheet, np.cross(fibre, sheet)], axis=-1)
    values = 1e-3 * rng.uniform([1.55, 0.8, 0.4], [2.1, 1.15, 0.7])
    return np.asarray((vectors * values) @ vectors.swapaxes(-1, -2))
