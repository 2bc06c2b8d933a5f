"""Other tools' coordinates and units. Their files are mostly in LPS, which has the first two axes of RAS reversed."""

from collections.abc import Sequence

import numpy as np

from regcore import Array

LPS = np.array([-1.0, -1.0, 1.0])
"""Multiplying (..., 3) points or vectors by this converts them either way."""

SIGNS_TO_RAS = {"RAS": np.ones(3), "LAS": np.array([-1.0, 1.0, 1.0]), "LPS": LPS}

_PREFIXES = {"": 1000.0, "centi": 10.0, "milli": 1.0, "micro": 0.001}
MILLIMETRES = {
    "m": 1000.0,
    "cm": 10.0,
    "mm": 1.0,
    **dict.fromkeys(("um", "µm", "μm", "micron", "microns"), 0.001),
    **{prefix + word: size for prefix, size in _PREFIXES.items() for word in ("metre", "metres", "meter", "meters")},
}
"""In each unit of length, by its lower-case names."""


def affine_of(steps: Array, origin: Sequence[float], to_ras: Array) -> Array:
    """From the step along each of two or three axes, in a space that the (3,) factors convert. A plane gets 1 mm."""
    steps = np.pad(steps, ((0, 0), (0, 3 - steps.shape[1]))) * to_ras
    if len(steps) == 2:
        normal = np.cross(*steps)
        steps = np.vstack([steps, normal / (np.linalg.norm(normal) or 1)])
    affine = np.eye(4)
    affine[:3, :3] = steps.T
    affine[:3, 3] = np.array([*origin, 0, 0, 0][:3]) * to_ras
    return affine
