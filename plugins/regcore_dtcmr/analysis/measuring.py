"""From one slice's registered frames to its maps and its table of wall voxels."""

from __future__ import annotations

import numpy as np

from regcore import Array
from regcore_dtcmr.analysis.angles import helix_angle, sheet_angle, transverse_angle
from regcore_dtcmr.analysis.gradients import flow_term
from regcore_dtcmr.analysis.tensor import eigensystem, fractional_anisotropy
from regcore_dtcmr.analysis.wall import SliceWall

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


def wall_voxels(tensors: Array, wall: SliceWall) -> dict[str, Array]:
    """A row for each wall voxel, from their (N, 3, 3) tensors."""
    values, vectors = eigensystem(tensors)
    return {
        **wall.places,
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
