"""Random numbers and patterns for a batch of square images."""

from __future__ import annotations

from functools import cache

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore_dtcmr.segmentation.network import PIXEL_MM
from regcore_heart.segmentation.examples import per_example
from regcore_standard.numerics.separable import blurred, centred, filtered, gaussian_matrix

SIDE = 80  # pixels
_AXIS_MM = centred(SIDE, PIXEL_MM, torch.device("cpu"))
PLACES_MM = torch.cartesian_prod(_AXIS_MM, _AXIS_MM).reshape(SIDE, SIDE, 2)


@attrs.frozen
class RandomBatch:
    """Numbers are (B, 1, 1, 1), one for each image, and patterns are (B, 1, X, Y)."""

    count: int
    rng: np.random.Generator

    def between(self, low: float, high: float) -> Tensor:
        return per_example(self.rng.uniform(low, high, self.count))

    def about(self, median: float, log_sd: float) -> Tensor:
        return per_example(median * self.rng.lognormal(0, log_sd, self.count))

    def sometimes(self, share: float) -> Tensor:
        """1 for that share of the images, else 0."""
        return per_example(self.rng.random(self.count) < share)

    def texture(self, grain_mm: float) -> Tensor:
        """Smooth noise with an SD of 1."""
        matrix = _smoothing(grain_mm)
        white = self.rng.standard_normal((self.count, 1, matrix.shape[1], matrix.shape[1]), np.float32)
        return filtered(torch.from_numpy(white), [matrix, matrix])

    def ramp(self) -> Tensor:
        """Millimetres from the centre, in any direction."""
        angle = self.between(0, 2 * np.pi)
        return angle.cos() * _AXIS_MM[:, None] + angle.sin() * _AXIS_MM

    def distance(self, nearest_mm: float, farthest_mm: float) -> Tensor:
        """Millimetres from a point that lies so far from the centre, stretched so that circles become ellipses."""
        angle, away, stretch = self.between(0, 2 * np.pi), self.between(nearest_mm, farthest_mm), self.about(1, 0.2)
        rows, columns = _AXIS_MM[:, None] - away * angle.cos(), _AXIS_MM - away * angle.sin()
        return ((rows * stretch).square() + (columns / stretch).square()).sqrt()


def smoothed(images: Tensor, sigma_mm: float) -> Tensor:
    return blurred(images, [sigma_mm / PIXEL_MM] * 2)


def above(values: Tensor, level: Tensor | float, softness: float) -> Tensor:
    """From 0 to 1 as the values cross the level, over a span of `softness`."""
    return ((values - level) / softness + 0.5).clamp(0, 1)


@cache
def _smoothing(grain_mm: float) -> Tensor:
    knots = centred(int(SIDE * PIXEL_MM / grain_mm) + 3, grain_mm, _AXIS_MM.device)
    return torch.nn.functional.normalize(gaussian_matrix(_AXIS_MM, knots, 0.7 * grain_mm), dim=1)
