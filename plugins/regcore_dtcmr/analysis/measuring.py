"""From one slice's registered frames to its maps and its table of wall voxels."""

from __future__ import annotations

import numpy as np

from regcore import Array, Series
from regcore_dtcmr.analysis.angles import helix_angle, sheet_angle, transverse_angle
from regcore_dtcmr.analysis.gradients import flow_term
from regcore_dtcmr.analysis.slices import Slice
from regcore_dtcmr.analysis.tensor import eigensystem, fractional_anisotropy
from regcore_dtcmr.analysis.wall import SECTORS, Wall

_WALL_MAPS = {
    "helix": "helix_deg",
    "transverse": "transverse_deg",
    "e2a": "e2a_deg",
    "depth": "depth_percent",
    "sectors": "sector_number",
}


def mean_image(frames: Array, bvalues: Array | None) -> Array:
    """To draw on. It leaves out the lowest b-value, where bright blood would cancel the wall's inner edge."""
    weights = None if bvalues is None else 1 - flow_term(bvalues)
    return np.asarray(np.average(frames, axis=0, weights=weights))


def tensor_maps(tensors: Array, shape: tuple[int, ...]) -> dict[str, Array]:
    """(X, Y) or (X, Y, C) maps of (X·Y, 3, 3) RAS tensors."""
    values, vectors = eigensystem(tensors)
    maps = {
        "md": values.mean(axis=1),
        "fa": fractional_anisotropy(values),
        "negative_eigenvalues": (values < 0).sum(axis=1).astype(np.uint8),
        "eigenvalues": values,
        "first_eigenvector": vectors[:, 0],
        "tensor": tensors[:, *np.triu_indices(3)],
    }
    return {name: flat.reshape(*shape, *flat.shape[1:]) for name, flat in maps.items()}


def wall_voxels(tensors: Array, wall: Wall, part: Slice, series: Series) -> dict[str, Array]:
    """A row for each wall voxel, from their (N, 3, 3) tensors."""
    values, vectors = eigensystem(tensors)
    indices = np.argwhere(wall.mask)
    indices[:, series.grid.slice_axis] = part.index
    numbers, names = _sectors(wall, part, series, indices)
    return {
        "slice": np.full(len(indices), part.index),
        **dict(zip("ijk", indices.T, strict=True)),
        "sector_number": numbers,
        "sector": names,
        "depth_percent": 100 * wall.depth,
        **{f"eigenvalue_{rank}_mm2_s": column for rank, column in enumerate(values.T, 1)},
        "mean_diffusivity_mm2_s": values.mean(axis=1),
        "fractional_anisotropy": fractional_anisotropy(values),
        "helix_deg": helix_angle(vectors[:, 0], wall.radial, wall.long_axis),
        "transverse_deg": transverse_angle(vectors[:, 0], wall.radial, wall.long_axis),
        "e2a_deg": sheet_angle(vectors[:, 0], vectors[:, 1], wall.radial),
    }


def wall_maps(voxels: dict[str, Array], mask: Array) -> dict[str, Array]:
    """(X, Y) maps of the voxel table's columns: NaN outside the wall, or 0 for whole numbers."""
    maps = {}
    for name, column in _WALL_MAPS.items():
        maps[name] = np.full(mask.shape, np.nan if voxels[column].dtype.kind == "f" else 0)
        maps[name][mask] = voxels[column]
    return maps


def _sectors(wall: Wall, part: Slice, series: Series, indices: Array) -> tuple[Array, Array]:
    if series.labels is not None and series.labels.segments is not None:
        numbers = series.labels.segments[*indices.T].astype(int)
        return numbers, np.where(numbers > 0, numbers.astype(str), "")
    right = series.mask("right_ventricle")
    numbers = np.zeros(len(indices), int)
    if right is not None and right.any():
        voxels = np.argwhere(right)
        distance = np.abs(voxels[:, series.grid.slice_axis] - part.index)
        numbers = wall.sectors(part.grid, series.grid.to_world(voxels[distance == distance.min()].mean(axis=0)))
    return numbers, np.array(["", *SECTORS])[numbers]
