"""A plane of points in millimetres, and the random shapes and textures drawn on it."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def unit(angle: ArrayLike) -> Floats:
    """Unit vectors (..., 2) at angles in radians from the first image axis."""
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1)


class Canvas:
    """Square pixels whose `points` (X, Y, 2) are millimetres from the image centre."""

    def __init__(self, shape: tuple[int, int], pixel_mm: float, rng: np.random.Generator) -> None:
        self.shape = shape
        self.pixel_mm = pixel_mm
        self.rng = rng
        axes = [(np.arange(n) - (n - 1) / 2) * pixel_mm for n in shape]
        self.points: Floats = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)

    def texture(self, scale_mm: float, stretch: float = 1.0) -> Floats:
        """Smooth noise of unit variance, drawn out by `stretch` along a random direction."""
        along = unit(self.rng.uniform(0, np.pi))
        kx = 2 * np.pi * fft.fftfreq(self.shape[0], self.pixel_mm)[:, None]
        ky = 2 * np.pi * fft.rfftfreq(self.shape[1], self.pixel_mm)[None, :]
        squared = kx**2 + ky**2 + (stretch**2 - 1) * (kx * along[0] + ky * along[1]) ** 2
        gain = np.exp(-0.5 * scale_mm**2 * squared)
        white = fft.rfft2(self.rng.standard_normal(self.shape))
        return np.asarray(fft.irfft2(white * gain, self.shape) / np.sqrt(np.mean(gain**2)))

    def polar(self, centre: Floats) -> tuple[Floats, Floats]:
        """Distance from `centre` in millimetres, and the angle round it in radians."""
        x, y = np.moveaxis(self.points - centre, -1, 0)
        return np.hypot(x, y), np.arctan2(y, x)

    def wobble(self, angle: Floats, amount: float) -> Floats:
        """A factor near 1 that varies smoothly round a ring."""
        knots = np.linspace(-np.pi, np.pi, 181)
        orders = np.arange(1, 5)[:, None]
        harmonics = np.cos(orders * knots + self.rng.uniform(0, 2 * np.pi, (4, 1))) / orders
        factor = np.exp(amount * self.rng.standard_normal(4) @ harmonics)
        return np.asarray(np.interp(angle, knots, factor))

    def ellipse(self, centre: Floats, radii_mm: tuple[float, float], angle: float) -> Floats:
        """Radius in an ellipse's own measure: 0 at its centre and 1 on its outline."""
        offset = self.points - centre
        along, across = offset @ unit(angle), offset @ unit(angle + np.pi / 2)
        return np.asarray(np.hypot(along / radii_mm[0], across / radii_mm[1]))
