"""From elastix's transforms, which are in a grid's local millimetres, to the standard models' fields."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import attrs
import numpy as np

from regcore import Array, Domain, Grid, InputError, Transform, compose, invert_points, move_points
from regcore_elastix.images import world_matrix
from regcore_elastix.library import Parameters
from regcore_standard.models.affine import affine_from
from regcore_standard.models.bspline import BSpline, spline_from_coefficients, spline_through

_LINEAR = ("TranslationTransform", "EulerTransform", "SimilarityTransform", "AffineTransform")
_SPLINES = ("BSplineTransform", "RecursiveBSplineTransform", "BSplineStackTransform")
_NO_FRAME = -1
"""In place of a reference frame, where every frame moves."""


@attrs.frozen(eq=False)
class SplineCoefficients:
    lattice: Grid
    vectors: Array
    """(X, Y, Z, 3) coefficients in RAS mm."""


Part = Array | SplineCoefficients
"""One frame's transform from one parameter map; an array is a 4×4 matrix in RAS mm."""


def require_convertible(parameters: Parameters) -> None:
    (name,) = parameters["Transform"]
    cubic = list(parameters.get("BSplineTransformSplineOrder", "3")) == ["3"]
    composed = "Add" not in parameters.get("HowToCombineTransforms", ())
    if name not in (*_LINEAR, *_SPLINES) or not cubic or not composed:
        raise InputError(
            f"elastix's result cannot be stored; use one of {', '.join((*_LINEAR, *_SPLINES))}, "
            "with cubic splines and HowToCombineTransforms = Compose"
        )


def parts_of(method: Any, grid: Grid) -> list[Part]:
    """A pairwise registration's transforms, in the order in which they move a point."""
    found, parts = method.GetTransformParameterObject(), list[Part]()
    count = found.GetNumberOfParameterMaps()
    for index in range(count):
        parameters = found.GetParameterMap(index)
        if parameters["Transform"][0] in _LINEAR:
            transform = method.GetNthTransform(count - 1 - index)  # these count back from the last
            parts.append(world_matrix(transform.TransformPoint, grid))
        else:
            parts += splines_of(parameters, grid)
    return parts


def splines_of(parameters: Parameters, grid: Grid) -> list[SplineCoefficients]:
    """One, or one for each frame of a stack. A rim of zeros ends the motion beyond the lattice, as elastix does."""
    axes = list(grid.axes)
    size, origin, spacing, values = (
        np.array(parameters[key], dtype=float)
        for key in ("GridSize", "GridOrigin", "GridSpacing", "TransformParameters")
    )
    local = values.reshape(-1, grid.ndim, *size[::-1].astype(int))  # the first axis varies fastest
    local = np.pad(np.moveaxis(local.T, -1, 0), [(0, 0), *[(1, 1)] * grid.ndim, (0, 0)])
    shape, affine = np.ones(3), grid.affine.copy()
    shape[axes] = size + 2
    affine[:3, axes] = grid.basis.T * spacing
    affine[:3, 3] = grid.centre + (origin - spacing) @ grid.basis
    lattice = Grid(shape, affine)
    return [SplineCoefficients(lattice, (frame @ grid.basis).reshape(*lattice.shape, 3)) for frame in local]


def pairwise_field(by_frame: dict[int, list[Part]], domain: Domain) -> Transform:
    """Exact, unless the frames' lattices differ, as they do after a linear map."""
    lattices = [[part.lattice for part in parts if isinstance(part, SplineCoefficients)] for parts in by_frame.values()]
    if all(own.matches(first) for row in lattices for own, first in zip(row, lattices[0], strict=True)):
        return _chained(by_frame, domain)
    grid = _finer(lattices[0][-1], domain)
    points = grid.points().reshape(-1, 3)
    moved = np.repeat(points[None], domain.frame_count, axis=0)
    for frame, parts in by_frame.items():
        moved[frame] = move_points(_chained({1: parts}, Domain(domain.grid, 2, 0)), points, [1])[0]
    return spline_through(grid, (moved - points).reshape(-1, *grid.shape, 3), domain.reference)


def groupwise_field(splines: Sequence[SplineCoefficients], domain: Domain) -> Transform:
    """Each spline leads from the group's mean to a frame, so the way from the reference starts with an inverse."""
    lattice, vectors = splines[0].lattice, np.stack([spline.vectors for spline in splines])
    grid = _finer(lattice, domain)
    points = grid.points().reshape(-1, 3)
    from_mean = spline_from_coefficients(lattice, vectors, _NO_FRAME)
    in_mean, _ = invert_points(from_mean, points, domain.reference)
    moved = move_points(from_mean, in_mean, range(len(splines)))
    return spline_through(grid, (moved - moved[domain.reference]).reshape(-1, *grid.shape, 3), domain.reference)


def _finer(lattice: Grid, domain: Domain) -> Grid:
    """Nodes that resolve a spline on `lattice`, and reach beyond the domain as far as it does."""
    spacing_mm = float(lattice.spacing[list(lattice.axes)].min())
    return BSpline(spacing_mm=spacing_mm / 3).lattice(BSpline(spacing_mm=spacing_mm).lattice(domain.grid))


def _chained(by_frame: dict[int, list[Part]], domain: Domain) -> Transform:
    fields: list[Transform] = []
    for stage in zip(*by_frame.values(), strict=True):
        if isinstance(stage[0], SplineCoefficients):
            vectors = np.zeros((domain.frame_count, *stage[0].vectors.shape))
            vectors[list(by_frame)] = [part.vectors for part in stage]
            fields.append(spline_from_coefficients(stage[0].lattice, vectors, domain.reference))
        else:
            matrices = np.tile(np.eye(4), (domain.frame_count, 1, 1))
            matrices[list(by_frame)] = stage
            fields.append(affine_from(domain, matrices))
    return reduce(compose, fields)
