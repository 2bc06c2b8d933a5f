"""Cubic B-spline velocities over an image, in pixels."""

from __future__ import annotations

import math
from functools import lru_cache

import torch
from torch import Tensor

from regcore_standard.numerics.splines import basis_matrix, exponentiate

CONTROL_SPACING = 4
SQUARINGS = 7


@lru_cache(maxsize=32)
def _basis(pixels: int, samples: int, device: torch.device) -> Tensor:
    """(samples, K): each control point's weight at even places across `pixels`. The middle one is central."""
    middle = math.ceil(pixels / (2 * CONTROL_SPACING)) + 1
    places = ((torch.arange(samples, device=device) + 0.5) / samples - 0.5) * pixels
    return basis_matrix(middle + places / CONTROL_SPACING, 2 * middle + 1)


class Lattice:
    """The control points over an image of `shape` pixels, as seen from a grid of `samples`."""

    def __init__(self, shape: tuple[int, ...], samples: tuple[int, ...], like: Tensor) -> None:
        self._rows, self._columns = (_basis(n, m, like.device) for n, m in zip(shape, samples, strict=True))
        self.shape = (self._rows.shape[1], self._columns.shape[1])

    def evaluate(self, coefficients: Tensor) -> Tensor:
        """The spline of coefficients (B, C, K, L) at the samples."""
        return self._rows @ coefficients @ self._columns.T

    def gather(self, samples: Tensor) -> Tensor:
        """Sum samples (B, C, X, Y) onto the control points: the transpose of `evaluate`."""
        return self._rows.T @ samples @ self._columns

    def displacement(self, velocity: Tensor) -> Tensor:
        """Where the velocity's flow takes each sample, in pixels."""
        return self.evaluate(CONTROL_SPACING * exponentiate(velocity / CONTROL_SPACING, SQUARINGS))
