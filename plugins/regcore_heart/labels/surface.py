"""A mesh file as a closed surface of triangles in RAS, with its AHA segments."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path

import attrs
import numpy as np

from regcore import Array, InputError
from regcore_standard.formats.legacy_vtk import RawMesh, parse_legacy_vtk
from regcore_standard.formats.space import LPS

MAX_MESH_BYTES = 100_000_000

_TETRA = [(0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3)]
_HEXAHEDRON = [(0, 1, 2, 3), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)]
_WEDGE = [(0, 1, 2), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)]
_FACES: dict[str, list[tuple[int, ...]]] = {
    "tetra": [*_TETRA],
    "tetra10": [*_TETRA],
    "hexahedron": [*_HEXAHEDRON],
    "hexahedron20": [*_HEXAHEDRON],
    "wedge": _WEDGE,
}
_FURTHEST_MM = 1e6
_SAME_POINT_DECIMALS = 4
_SEGMENTS = re.compile(r"(?<![a-z])aha|^segments?$", re.IGNORECASE)


@attrs.frozen(eq=False)
class Surface:
    points: Array
    """(P, 3) RAS mm."""
    triangles: Array
    """(T, 3) indices."""
    segments: tuple[Array, Array] | None = None
    """(N, 3) places, and the (N,) AHA segment at each."""


def read_surface(path: Path) -> Surface:
    if path.stat().st_size > MAX_MESH_BYTES:
        raise InputError(f"{path} is larger than the limit for meshes, {MAX_MESH_BYTES // 10**6} MB; decimate it")
    content = path.read_bytes()
    try:
        mesh = parse_legacy_vtk(content) if path.suffix.lower() == ".vtk" else _through_meshio(path)
        points = np.asarray(mesh.points, dtype=np.float64) * (1 if b"SPACE=RAS" in content[:1024] else LPS)
        if not (np.abs(points) < _FURTHEST_MM).all() or np.concatenate([[0], *mesh.cells]).min() < 0:
            raise ValueError("a point is not finite or is far from any body, or a cell's index is negative")
        # Seams, as between sharp faces or in STL, repeat their points.
        merged, index = np.unique(points.round(_SAME_POINT_DECIMALS), axis=0, return_inverse=True)
        triangles = index.ravel()[_triangles(mesh, index.ravel(), path)]
        segments = _segments(mesh, points, path)
    except InputError:
        raise
    except Exception as error:  # meshio's parsers raise every kind
        remedy = "" if path.suffix.lower() == ".vtk" else "; if a viewer opens it, save it as .vtk"
        raise InputError(f"{path} is truncated, damaged or not a mesh that regcore reads ({error}){remedy}") from error
    if len(triangles) == 0:
        raise InputError(f"{path} holds no surface; give a closed mesh of the wall")
    _require_closed(triangles, path)
    return Surface(merged, triangles, segments)


def _through_meshio(path: Path) -> RawMesh:
    import meshio  # late: this reader is asked about every label file, and few are meshes

    with np.errstate(over="ignore"):  # its test for binary STL overflows on text
        mesh = getattr(meshio, path.suffix.lower()[1:]).read(str(path))  # meshio.read would exit on a fault
    return RawMesh(
        points=mesh.points[:, :3],
        cells=[cell for block in mesh.cells for cell in block.data],
        kinds=[block.type for block in mesh.cells for _ in range(len(block))],
        point_data=mesh.point_data,
        cell_data={name: np.concatenate(blocks) for name, blocks in mesh.cell_data.items()},
    )


def _triangles(mesh: RawMesh, merged: Array, path: Path) -> Array:
    """(T, 3): the boundary of the solid cells if there are any, and otherwise the faces."""
    alike = defaultdict(list)
    for kind, cell in zip(mesh.kinds, mesh.cells, strict=True):
        alike[kind, len(cell)].append(cell)
    faces, solid_faces = [], defaultdict(list)
    for (kind, size), listed in alike.items():
        cells = np.array(listed, dtype=int)
        if kind in _FACES:
            for face in _FACES[kind]:
                solid_faces[len(face)].append(cells[:, face])
        elif kind == "strip":
            faces += [cells[:, start : start + 3] for start in range(size - 2)]
        elif kind in ("triangle", "triangle6", "quad", "polygon"):
            faces.append(cells[:, :3] if kind == "triangle6" else cells)
        elif kind not in ("vertex", "line"):
            raise InputError(f"{path} has cells of type {kind}; save its surface as triangles")
    if solid_faces:
        faces = [_unshared(np.concatenate(parts), merged) for parts in solid_faces.values()]
    fans = [face[:, [0, corner, corner + 1]] for face in faces for corner in range(1, face.shape[1] - 1)]
    return np.concatenate([np.empty((0, 3), int), *fans])


def _unshared(faces: Array, merged: Array) -> Array:
    _, first, counts = np.unique(np.sort(merged[faces]), axis=0, return_index=True, return_counts=True)
    return np.asarray(faces[first[counts == 1]])


def _require_closed(triangles: Array, path: Path) -> None:
    edges = np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2))
    counts = np.unique(edges[edges[:, 0] != edges[:, 1]], axis=0, return_counts=True)[1]
    if loose := np.count_nonzero(counts % 2):
        raise InputError(
            f"{path} is not a closed surface: {loose} edges are loose, so it has no inside. "
            "Join the endocardium to the epicardium at the base, or give a mask."
        )


def _segments(mesh: RawMesh, points: Array, path: Path) -> tuple[Array, Array] | None:
    names = [name for name in {**mesh.cell_data, **mesh.point_data} if _SEGMENTS.search(name)]
    if not names:
        return None
    if len(names) > 1:
        raise InputError(f"{path} has several arrays that may be AHA segments ({', '.join(names)}); keep one")
    if names[0] in mesh.cell_data:
        sizes = np.array([len(cell) for cell in mesh.cells])
        places = np.add.reduceat(points[np.concatenate(mesh.cells)], sizes.cumsum() - sizes) / sizes[:, None]
        values = mesh.cell_data[names[0]].reshape(len(places))
    else:
        places, values = points, mesh.point_data[names[0]].reshape(len(points))
    if not np.isin(values, range(18)).all() or not values.any():
        raise InputError(f"{path}: {names[0]} must hold AHA segments, whole numbers from 1 to 17 or 0 for none")
    return places, values.astype(np.int32)
