"""The angles of cardiac diffusion, in degrees. All vectors are unit and (N, 3), or (3,) for the long axis.

`radial` points out of the ventricle within the short-axis plane, and circumferential = long axis × radial.
"""

from __future__ import annotations

import numpy as np

from regcore import Array


def helix_angle(first: Array, radial: Array, long_axis: Array) -> Array:
    """Of the first eigenvector, in [-90, 90): positive at a healthy endocardium, whichever way the long axis points."""
    return _axial_angle(_dot(first, long_axis), _dot(first, np.cross(long_axis, radial)))


def transverse_angle(first: Array, radial: Array, long_axis: Array) -> Array:
    """Of the first eigenvector, in [-90, 90). Its sign turns with the long axis, which should point to the base."""
    return _axial_angle(_dot(first, radial), _dot(first, np.cross(long_axis, radial)))


def sheet_angle(first: Array, second: Array, radial: Array) -> Array:
    """|E2A| in [0, 90]: the second eigenvector's angle from the wall plane, seen along the wall-projected first."""
    across = np.cross(radial, first)
    # `across` is not a unit vector, so its length scales the other side of the ratio too
    return np.abs(_axial_angle(_dot(second, radial) * np.linalg.norm(across, axis=-1), _dot(second, across)))


def _dot(a: Array, b: Array) -> Array:
    return np.asarray((a * b).sum(axis=-1))


def _axial_angle(opposite: Array, adjacent: Array) -> Array:
    return np.asarray((np.degrees(np.arctan2(opposite, adjacent)) + 90) % 180 - 90)
