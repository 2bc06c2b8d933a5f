"""Cubic B-spline velocities over an image, and their fit to noisy local evidence of motion."""

from __future__ import annotations

import torch
from torch import Tensor

from regcore_dtcmr.texture.images import gaussian_matrix, warp

CONTROL_SPACING = 4
SQUARINGS = 7


def basis(pixels: int, samples: int, like: Tensor) -> Tensor:
    """(samples, K): each control point's weight at `samples` even places across `pixels` pixels.

    Control point k lies at pixel (k - 1) * CONTROL_SPACING.
    """
    places = (torch.arange(samples).to(like) + 0.5) * pixels / samples - 0.5
    knots = torch.arange((pixels - 1) // CONTROL_SPACING + 4).to(like) - 1
    distance = (places[:, None] / CONTROL_SPACING - knots).abs()
    return ((2 - distance).relu() ** 3 - 4 * (1 - distance).relu() ** 3) / 6


class Lattice:
    """The control points over an image of `shape` pixels, as seen from a grid of `samples`."""

    def __init__(self, shape: tuple[int, ...], samples: tuple[int, ...], like: Tensor) -> None:
        self._rows, self._columns = (basis(n, m, like) for n, m in zip(shape, samples, strict=True))
        self.shape = (self._rows.shape[1], self._columns.shape[1])

    def evaluate(self, coefficients: Tensor) -> Tensor:
        """The spline of coefficients (B, C, K, L) at the samples."""
        return self._rows @ coefficients @ self._columns.T

    def gather(self, samples: Tensor) -> Tensor:
        """Sum samples (B, C, X, Y) onto the control points: the transpose of `evaluate`."""
        return self._rows.T @ samples @ self._columns

    def displacement(self, velocity: Tensor) -> Tensor:
        """Where the velocity's flow takes each sample, in pixels.

        Scaling and squaring on the control points alone is close enough for smooth velocities.
        """
        step = velocity / (CONTROL_SPACING * 2**SQUARINGS)
        for _ in range(SQUARINGS):
            step = step + warp(step, step)
        return self.evaluate(step * CONTROL_SPACING)


class SmoothFit:
    """Velocities that follow the evidence where there is some, and are smooth elsewhere.

    The prior is a Gaussian process: a sum of Gaussian covariances, each a pair of a width and a
    standard deviation in pixels. Each `update` takes differentiable conjugate-gradient steps
    towards the posterior mean, from where the last one ended.
    """

    def __init__(self, zero: Tensor, prior: tuple[tuple[float, float], ...]) -> None:
        self.velocity = zero
        self._dual = zero  # The covariance times this is the velocity, so it is never inverted.
        self._factors = [
            [spread * gaussian_matrix(n, width / CONTROL_SPACING, zero) for n in zero.shape[-2:]]
            for width, spread in prior
        ]

    def update(self, stiffness: Tensor, force: Tensor, steps: int) -> Tensor:
        """Add evidence with curvature (B, 2, 2, K, L) and downhill slope (B, 2, K, L)."""
        velocity, dual = self.velocity.detach(), self._dual.detach()
        residual = force - dual
        direction, dual_direction = self._covariance(residual), residual
        progress = _dot(residual, direction)
        for _ in range(steps):
            pushed = dual_direction + (stiffness * direction[:, None]).sum(2)
            length = progress / _dot(direction, pushed)
            velocity = velocity + length * direction
            dual = dual + length * dual_direction
            residual = residual - length * pushed
            smoothed = self._covariance(residual)
            previous, progress = progress, _dot(residual, smoothed)
            direction = smoothed + progress / previous * direction
            dual_direction = residual + progress / previous * dual_direction
        self.velocity, self._dual = velocity, dual
        return velocity

    def _covariance(self, field: Tensor) -> Tensor:
        return torch.stack([rows @ field @ columns for rows, columns in self._factors]).sum(0)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    """A product that is positive in exact arithmetic, kept so when the images already agree."""
    return (first * second).sum((1, 2, 3), keepdim=True).clamp(min=1e-6)
