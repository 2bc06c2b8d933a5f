"""Labels from a mesh of the left ventricle's wall."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import scipy  # it loads `spatial` on first use: this reader is asked about every label file, and few are meshes

from regcore import Array, Grid, InputError, Labels, Series, component
from regcore_heart.labels.surface import Surface, read_surface
from regcore_heart.structures import CAVITY, WALL
from regcore_standard.formats.space import LPS

_ENDINGS = (".vtk", ".vtu", ".vtp", ".stl", ".ply", ".obj")
_OFF_THE_EDGES = np.array([1.3e-6, 2.9e-6, 4.7e-6])  # voxels; a ray through an edge would count twice
_TRIANGLES_PER_CHUNK = 256
_SMALLEST_CAVITY = 0.1  # of the wall's volume


@component
class MeshReader:
    """A closed surface or a volume mesh of the wall, in LPS unless its header says SPACE=RAS.

    The wall becomes label 2 and the cavity 3. An array with "AHA" in its name gives the segments.
    """

    def accepts(self, path: Path) -> bool:
        return path.suffix.lower() in _ENDINGS and path.is_file()

    def read(self, path: Path, series: Series) -> Labels:
        if path.suffix.lower() == ".vtp":
            raise InputError(f"{path} is XML PolyData, which regcore does not read; save the mesh as .vtk or .vtu")
        surface = read_surface(path)
        box = series.grid.box_around(surface.points)
        region = series.grid.crop(box)
        wall = voxels_inside(surface, region)
        _require_overlap(surface, wall, series.grid, path)
        values = np.zeros(series.grid.shape, np.int32)
        values[box] = np.select([wall, _cavity(surface, region, wall)], [WALL, CAVITY])
        if surface.segments is None:
            return Labels(values)
        places, numbers = surface.segments
        segments = np.zeros_like(values)
        segments[box][wall] = numbers[scipy.spatial.KDTree(places).query(region.points()[wall])[1]]
        return Labels(values, segments=segments)


def voxels_inside(surface: Surface, grid: Grid) -> Array:
    """(X, Y, Z): whether each voxel's centre is inside, by the parity of crossings along the last axis."""
    corners = (grid.to_index(surface.points) + _OFF_THE_EDGES)[surface.triangles]
    crossings = np.zeros((*grid.shape[:2], grid.shape[2] + 1), np.uint8)
    for start in range(0, len(corners), _TRIANGLES_PER_CHUNK):
        columns, depths = _crossings(corners[start : start + _TRIANGLES_PER_CHUNK], grid.shape)
        np.bitwise_xor.at(crossings, (*columns.T, np.ceil(depths).clip(0, grid.shape[2]).astype(int)), 1)
    return np.bitwise_xor.accumulate(crossings, axis=2)[..., :-1].astype(bool)


def _crossings(corners: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The (N, 2) voxel columns that pierce (T, 3, 3) triangles, and the (N,) depths at which they do."""
    first = np.ceil(corners[..., :2].min(axis=1)).clip(0, shape[:2]).astype(int)
    spans = np.ceil(corners[..., :2].max(axis=1)).clip(0, shape[:2]).astype(int) - first
    counts = spans.prod(axis=1)
    owner = np.repeat(np.arange(len(corners)), counts)
    place = np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
    columns = first[owner] + np.stack(np.divmod(place, spans[owner, 1]), axis=-1)
    x, y = np.moveaxis(corners[owner, :, :2] - columns[:, None], -1, 0)
    weights = np.roll(x, -1, 1) * np.roll(y, -2, 1) - np.roll(x, -2, 1) * np.roll(y, -1, 1)  # barycentric
    hit = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
    return columns[hit], (weights[hit] * corners[owner[hit], :, 2]).sum(axis=1) / weights[hit].sum(axis=1)


def _require_overlap(surface: Surface, wall: Array, grid: Grid, path: Path) -> None:
    inside = grid.contains(surface.points).mean()
    if wall.any() and (grid.ndim == 2 or inside > 0.5):  # one slice rightly meets only a little of a mesh
        return
    flipped = grid.contains(surface.points * LPS).mean() > inside
    raise InputError(
        f"{path} misses the image: {1 - inside:.0%} of its points lie outside it. Meshes are read in millimetres, "
        "and in LPS unless their header says SPACE=RAS"
        + ("; this one fits better in the other of the two." if flipped else ".")
    )


def _cavity(surface: Surface, grid: Grid, wall: Array) -> Array:
    """What the wall's convex hull adds to it, less the dents in the epicardium."""
    hull = surface.points[scipy.spatial.ConvexHull(surface.points).vertices]
    cavity = ~wall & (scipy.spatial.Delaunay(hull).find_simplex(grid.points()) >= 0)
    points = grid.points()[cavity]
    corners = surface.points[surface.triangles]
    places = corners.mean(axis=1)
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    centre = np.average(places, axis=0, weights=areas)
    nearest = places[scipy.spatial.KDTree(places).query(points)[1]]
    # From a dent, the way to the wall leads towards the centre.
    towards, outwards = nearest - points, nearest - centre
    cavity[cavity] = (towards * outwards).sum(axis=1) > 0
    parts, count = scipy.ndimage.label(cavity)
    sizes = np.bincount(parts.ravel())[1:]
    if count == 0 or sizes.max() < _SMALLEST_CAVITY * wall.sum():
        return np.zeros_like(wall)
    # Right beside the endocardium, the nearest triangle can lie in any direction.
    return np.asarray(scipy.ndimage.binary_fill_holes(wall | (parts == 1 + sizes.argmax())) & ~wall)
