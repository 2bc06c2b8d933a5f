"""Strain along a direction, point by point, as a fraction. Convert each point before taking a mean."""

import numpy as np

from regcore import Array


def stretch(gradients: Array, directions: Array) -> Array:
    """(...) stretches λ = |F p| / |p|, which are NaN where p is 0.

    Args:
        gradients: (..., 3, 3) deformation gradients F, in world axes.
        directions: (..., 3) directions p in the reference frame, in the same axes.

    Examples:
        >>> stretch(np.diag([1.5, 0.8, 1]), np.eye(3))
        array([1.5, 0.8, 1. ])
    """
    moved = sum(gradients[..., axis] * directions[..., None, axis] for axis in range(3))
    before, after = (np.einsum("...i,...i", vectors, vectors) for vectors in (directions, moved))
    return np.asarray(np.sqrt(after / np.where(before > 0, before, np.nan)))


def engineering_strain(stretches: Array) -> Array:
    """e = λ − 1, which clinics report."""
    return stretches - 1


def green_lagrange_strain(stretches: Array) -> Array:
    """pᵀ E p = (λ² − 1) / 2, with E = (FᵀF − I) / 2."""
    return np.asarray((stretches**2 - 1) / 2)
