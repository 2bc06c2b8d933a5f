"""From tissue to frames: diffusion encoding, motion, signal loss and Rician noise."""

from __future__ import annotations

from typing import Literal

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from regcore_dtcmr.simulator.anatomy import Anatomy, VentricleMaps
from regcore_dtcmr.simulator.canvas import Canvas, Floats, unit

Acquisition = Literal["steam", "spin-echo"]

# Tissue is drawn this many times finer than the pixels, which gives partial volumes.
# It is odd, so that every pixel's centre is also a fine pixel's centre.
OVERSAMPLING = 3
_HIGH_B: dict[Acquisition, float] = {"steam": 600.0, "spin-echo": 450.0}
_LOW_B = 150.0
_SIX_DIRECTIONS = np.array([[1, 1, 0], [1, -1, 0], [1, 0, 1], [1, 0, -1], [0, 1, 1], [0, 1, -1]]) / np.sqrt(2)


def draw_encoding(protocol: Acquisition, frames: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """b-values (F,) in s/mm² and directions (F, 3) in image axes.

    Each average is b = 0 and six directions; two averages in nine, the last, have the low b.
    """
    average, place = np.divmod(np.arange(frames), 7)
    averages = average[-1] + 1
    bvalues = np.where(average < averages - 2 * averages // 9, _HIGH_B[protocol], _LOW_B)
    turned = Rotation.from_quat(rng.standard_normal(4)).apply(_SIX_DIRECTIONS)
    return bvalues * (place > 0), np.vstack([np.zeros(3), turned])[place]


def encode_and_move(anatomy: Anatomy, bvalues: Floats, directions: Floats, to_reference: Floats) -> Floats:
    """Noise-free frames (F, X, Y), given each pixel's way back to frame 0 in pixels."""
    weightings = np.einsum("f,fi,fj->fij", bvalues, directions, directions).reshape(-1, 9)
    distinct, which = np.unique(weightings, axis=0, return_inverse=True)
    decay = (distinct @ anatomy.tensors.reshape(-1, 9).T).reshape(-1, *anatomy.signal.shape)
    still = ndimage.uniform_filter(anatomy.signal * np.exp(-decay), (1, OVERSAMPLING, OVERSAMPLING))
    pixels = np.indices(to_reference.shape[1:3])
    sources = (pixels + np.moveaxis(to_reference, -1, 1)) * OVERSAMPLING + OVERSAMPLING // 2
    return np.stack(
        [
            ndimage.map_coordinates(still[index], source, order=1, mode="nearest")
            for index, source in zip(which.ravel(), sources, strict=True)
        ]
    )


def draw_fading(canvas: Canvas, ventricle: VentricleMaps, bvalues: Floats) -> Floats:
    """Gains (F, X, Y): moving organs lose signal from beat to beat, and the heart hardly does."""
    rng = canvas.rng
    distance, _ = canvas.polar(ventricle.centre_mm)
    away = np.clip((distance - ventricle.outer_radius_mm) / 25, 0.04, 1)
    patterns = np.stack([canvas.texture(18.0) for _ in range(8)]) * away
    amounts = rng.normal(0, rng.uniform(0.03, 0.16), (len(bvalues), len(patterns)))
    return np.exp(np.tensordot(amounts * np.sqrt(bvalues / 600)[:, None], patterns, axes=1))


def draw_signal_loss(canvas: Canvas, ventricle: VentricleMaps, to_reference: Floats) -> Floats:
    """A gain (X, Y) that blacks out part of the wall, as a beat out of step does."""
    rng = canvas.rng
    reach = 0.85 * ventricle.outer_radius_mm
    centre = ventricle.centre_mm + reach * unit(rng.uniform(0, 2 * np.pi))
    offset = canvas.points + to_reference * canvas.pixel_mm - centre
    width = reach * rng.uniform(0.6, 1.0)
    return np.asarray(1 - rng.uniform(0.75, 0.95) * np.exp(-0.5 * (offset**2).sum(-1) / width**2))


def add_noise(frames: Floats, sigma: float, rng: np.random.Generator) -> Floats:
    """The magnitude of `frames` plus complex Gaussian noise."""
    real, imaginary = sigma * rng.standard_normal((2, *frames.shape))
    return np.asarray(np.sqrt((frames + real) ** 2 + imaginary**2))
