"""What a label encloses and what lies behind it, seen along rays from its centre in each slice."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import attrs
import numpy as np

from regcore import Array
from regcore_heart.wall.geometry import circle

RAYS = 48
ENCLOSING_SHARE_OF_RAYS = 0.64
"""A ring stops every ray, a long-axis U about 0.8 of them, and the right ventricle's crescent a little over half."""
ENCLOSING_SHARE_OF_AREA = 0.3
SMALLEST_HOLLOW = 0.05
"""Of the label's own area: anything less is a pinhole."""
NEIGHBOUR_MM = 6.0  # in an adult


@attrs.frozen
class Shell:
    """A label that is a ring or a U in a good part of its slices."""

    label: int
    closure: float
    """The share of rays that it stops."""
    inside: dict[int, float]
    """The share of its hollow that each value fills, 0 included."""
    behind: dict[int, float]
    """The share of rays that meet each other label just after they have passed through it."""


def find_shell(slices: Array, spacing: Array, label: int) -> Shell | None:
    """The label as a shell, or None if it is solid. `slices` is (S, X, Y), with (2,) `spacing` in mm."""
    total = enclosing = closure = 0.0
    inside: Counter[int] = Counter()
    behind: Counter[int] = Counter()
    for area, rays, pixels_per_sample in _fans(slices, spacing, label):
        total += area
        own = rays == label
        stopped = own.any(axis=1)
        hollow = ~own.cumsum(axis=1).astype(bool) & stopped[:, None]
        weights = np.broadcast_to(pixels_per_sample, rays.shape)[hollow]
        if stopped.mean() < ENCLOSING_SHARE_OF_RAYS or weights.sum() < SMALLEST_HOLLOW * area:
            continue
        enclosing += area
        closure += area * stopped.mean()
        inside.update({int(value): weights[rays[hollow] == value].sum() for value in np.unique(rays[hollow])})
        for value in _next_labels(rays[stopped], label, round(NEIGHBOUR_MM / _step_mm(spacing))):
            behind[value] += area
    if enclosing == 0 or enclosing < ENCLOSING_SHARE_OF_AREA * total:
        return None
    return Shell(
        label,
        closure / enclosing,
        {value: size / inside.total() for value, size in inside.most_common()},
        {value: count / (RAYS * enclosing) for value, count in behind.most_common()},
    )


def _step_mm(spacing: Array) -> float:
    return float(spacing.min()) / 2


def _fans(slices: Array, spacing: Array, label: int) -> Iterator[tuple[int, Array, Array]]:
    """For each slice with the label: its area, the (rays, samples) values, and the area each sample stands for."""
    directions = circle(RAYS) / spacing
    step = _step_mm(spacing)
    for plane in slices:
        pixels = np.argwhere(plane == label)
        if len(pixels) == 0:
            continue
        centre = pixels.mean(axis=0)
        reach = np.linalg.norm((pixels - centre) * spacing, axis=1).max() + NEIGHBOUR_MM + spacing.max()
        radii = np.arange(0, min(reach, np.linalg.norm(plane.shape * spacing)), step)
        where = np.rint(centre + directions[:, None] * radii[:, None]).astype(int)
        within = ((where >= 0) & (where < plane.shape)).all(axis=-1)
        rays = np.zeros(within.shape, plane.dtype)
        rays[within] = plane[tuple(where[within].T)]
        yield len(pixels), rays, radii * step * 2 * np.pi / RAYS / spacing.prod()


def _next_labels(rays: Array, label: int, samples: int) -> Iterator[int]:
    for ray in rays:
        after = ray[np.flatnonzero(ray == label)[-1] + 1 :][: samples + 1]
        if after.any():
            yield int(after[after != 0][0])
