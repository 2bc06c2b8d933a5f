"""Lines for `Outlines`, from masks and from meshes."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from contourpy import LineType, contour_generator
from numpy.typing import ArrayLike

from regcore import Array
from regcore_standard.viewer.items import Paths

PEN_UP = np.full((1, 2), np.nan)


def level_lines(heights: Array, levels: ArrayLike, places: Array | None = None) -> list[Array | None]:
    """For each level, the (N, 2) lines along which (A, B) heights cross it, if they do. NaN heights are holes.

    The points are indices, or lie between the (A, B, 2) `places` of the heights.
    """
    x, y = np.indices(heights.shape, float) if places is None else np.moveaxis(places, -1, 0)
    contours = contour_generator(x, y, heights, line_type=LineType.ChunkCombinedNan, corner_mask=False)
    return [contours.lines(level)[0][0] for level in np.atleast_1d(levels)]


def mask_paths(masks: Mapping[tuple[int | None, int], Array], corner: ArrayLike = (0, 0)) -> Paths:
    """Round the 2D masks of some (frame, slice), whose first voxel has the indices `corner`.

    Examples:
        >>> mask_paths({(0, 3): np.ones((1, 1), bool)}, corner=(5, 7))[0, 3].tolist()
        [[5.0, 6.5], [4.5, 7.0], [5.0, 7.5], [5.5, 7.0], [5.0, 6.5]]
    """
    paths = {}
    for key, mask in masks.items():
        if len(x := np.flatnonzero(mask.any(axis=1))):
            y = np.flatnonzero(mask.any(axis=0))
            padded = np.zeros((x[-1] - x[0] + 3, y[-1] - y[0] + 3))
            padded[1:-1, 1:-1] = mask[x[0] : x[-1] + 1, y[0] : y[-1] + 1]
            paths[key] = np.add(corner, (x[0] - 1, y[0] - 1)) + level_lines(padded, 0.5)[0]
    return paths


def parted(lines: Array) -> Array:
    """(L, N, 2) lines as one path."""
    return np.pad(lines.astype(float), ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)


def mesh_paths(nodes: Mapping[tuple[int | None, int], Array]) -> Paths:
    """The rows and columns through the (A, B, 2) nodes of some (frame, slice)."""
    return {key: np.concatenate([parted(own), parted(own.swapaxes(0, 1))]) for key, own in nodes.items()}
