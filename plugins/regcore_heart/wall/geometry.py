"""Vectors, circles and rays."""

from __future__ import annotations

import numpy as np
import torch

from regcore import Array, Grid, resample


def unit(vectors: Array) -> Array:
    """(..., D) vectors scaled to a length of 1. Zero stays zero."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def plane_basis(normal: Array) -> Array:
    """(2, 3) directions that are right-handed with `normal`, whatever order the voxels are stored in."""
    first = unit(np.cross(normal, np.eye(3)[np.abs(normal).round(3).argmin()]))
    return np.stack([first, np.cross(normal, first)])


def in_plane(vectors: Array, normal: Array) -> Array:
    """(..., 3) vectors as complex numbers, whose angles grow anticlockwise about `normal`."""
    return np.asarray(vectors @ plane_basis(normal).T @ (1, 1j))


def angles(count: int) -> Array:
    """The middles of `count` equal sectors, in radians."""
    return np.asarray((np.arange(count) + 0.5) * 2 * np.pi / count)


def circle(count: int) -> Array:
    """(count, 2) unit vectors at those angles."""
    return np.stack([np.cos(angles(count)), np.sin(angles(count))], axis=-1)


def circle_centre(points: Array) -> Array:
    """Of the circle that best fits (N, 2) points, which may cover only an arc of it."""
    mean = points.mean(axis=0)
    return np.asarray(mean + np.linalg.lstsq(2 * (points - mean), ((points - mean) ** 2).sum(axis=1), 1e-9)[0])


def area_vectors(loops: Array) -> Array:
    """(..., 3) normals of (..., A, 3) closed polygons, as long as their areas."""
    centred = loops - loops.mean(axis=-2, keepdims=True)
    return np.asarray(np.cross(centred, np.roll(centred, -1, axis=-2)).sum(axis=-2) / 2)


def values_at(image: Array, grid: Grid, points: Array) -> Array:
    """An (X, Y, Z) image or mask at (..., 3) points, interpolated linearly, and 0 outside it."""
    return resample(image, grid, torch.from_numpy(points.astype(np.float32)))


def crossings(profiles: Array, step_mm: float) -> Array:
    """(2, R) mm along (R, S) profiles of a mask at which each enters and leaves the wall; NaN if it meets none.

    The wall is the longest stretch within the mask, so that papillary muscles and stray voxels do not count.
    """
    profiles = np.pad(profiles, ((0, 0), (1, 1)))
    inside, places = profiles >= 0.5, np.arange(profiles.shape[1])
    lengths = places - np.maximum.accumulate(np.where(inside, 0, places), axis=1)
    last, rows = lengths.argmax(axis=1), np.arange(len(profiles))
    edges = np.stack([last - lengths.max(axis=1), last])
    before, after = profiles[rows, edges], profiles[rows, edges + 1]
    shares = (0.5 - before) / np.where(after == before, 1, after - before)
    return np.where(inside.any(axis=1), step_mm * (edges - 1 + shares).clip(0), np.nan)
