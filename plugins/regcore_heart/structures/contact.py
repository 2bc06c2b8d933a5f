"""How labels lie against each other within (S, X, Y) slices, whose (2,) `spacing` is in mm."""

from __future__ import annotations

import numpy as np

from regcore import Array

_BEYOND_WALL = 1.25  # wall thicknesses from the cavity
_DEPTH_SAMPLES = 200  # in a slice


def is_within_wall(slices: Array, spacing: Array, label: int, wall: int, cavity: int) -> bool:
    """As a scar is: no further from the cavity than the wall is thick."""
    lining = np.argwhere(_outline(slices, cavity))

    def depths(value: int) -> Array:
        pixels = np.argwhere(slices == value)
        found = [np.zeros(0)]
        for index in np.intersect1d(pixels[:, 0], lining[:, 0]):
            own, inner = (part[part[:, 0] == index, 1:] * spacing for part in (pixels, lining))
            own = own[:: 1 + len(own) // _DEPTH_SAMPLES]
            found.append(np.linalg.norm(own[:, None] - inner, axis=-1).min(axis=1))
        return np.concatenate(found)

    own, walls = depths(label), depths(wall)
    return bool(own.size and walls.size and np.quantile(own, 0.9) < _BEYOND_WALL * 2 * np.median(walls))


def _outline(slices: Array, label: int) -> Array:
    own = np.pad(slices == label, ((0, 0), (1, 1), (1, 1)))
    inner = own[:, :-2, 1:-1] & own[:, 2:, 1:-1] & own[:, 1:-1, :-2] & own[:, 1:-1, 2:]
    return np.asarray(own[:, 1:-1, 1:-1] & ~inner)


def border_share(slices: Array, label: int, other: int) -> float:
    """How much of a label's outline within the slices touches another."""
    padded = np.pad(slices, ((0, 0), (1, 1), (1, 1)))
    own = padded == label
    beside = np.concatenate([np.roll(padded, step, axis)[own] for axis in (1, 2) for step in (-1, 1)])
    return float((beside[beside != label] == other).mean())
