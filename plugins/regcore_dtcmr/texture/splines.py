"""Cubic B-spline velocities over an image, in pixels."""

from __future__ import annotations

from functools import lru_cache

import torch
from torch import Tensor

from regcore_standard.numerics.separable import centred, filtered
from regcore_standard.numerics.splines import SplineLattice, exponentiate

CONTROL_SPACING = 4  # pixels
SQUARINGS = 7


@lru_cache(maxsize=32)
def basis_of(shape: tuple[int, ...], samples: tuple[int, ...], device: torch.device) -> list[Tensor]:
    """For each axis, the (samples, K) weights of the control points at even places across `shape` pixels."""
    places = [centred(count, pixels / count, device) for pixels, count in zip(shape, samples, strict=True)]
    return SplineLattice.nesting(shape, CONTROL_SPACING).matrices(places)


def flow(velocity: Tensor, basis: list[Tensor]) -> Tensor:
    """(B, 2, X, Y) pixels by which the flow of (B, 2, K, L) coefficients moves each sample."""
    return filtered(CONTROL_SPACING * exponentiate(velocity / CONTROL_SPACING, SQUARINGS), basis)
