"""elastix as a solver."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from regcore import Context, Domain, InputError, Series, Transform, component, option
from regcore_elastix import fields, library
from regcore_elastix.images import LocalImage, local_image, prepared
from regcore_elastix.library import Parameters

Scalar = bool | int | float | str

_ELASTIX_SEED = 121212  # its default, so that seed 0 gives what elastix gives by itself
_MAPS_IN_WORDS = {
    "translation": "a translation",
    "rigid": "a rigid map",
    "affine": "an affine map",
    "bspline": "B-splines",
    "groupwise": "groupwise B-splines (Metz et al. 2011)",
}


@component
class ParameterMap:
    """One of elastix's default parameter maps, with changes."""

    default: Literal["translation", "rigid", "affine", "bspline", "groupwise"] = option(
        default="bspline", help='"groupwise" registers all frames at once, and cannot follow another map.'
    )
    levels: int = option(default=4, at_least=1, at_most=10, help="Resolutions, each twice as fine as the last.")
    spacing_mm: float = option(default=10.0, above=0, help="Between control points, at the last level.")
    pyramid: Literal["voxels", "slices"] = option(
        default="voxels", help='"voxels" smooths along every axis, as elastix does; "slices" spares thick slices.'
    )
    parameters: dict[str, Scalar | tuple[Scalar, ...]] = option(
        factory=dict, help="By elastix's own names. An empty list takes a parameter out."
    )

    def resolved(self, series: Series, seed: int) -> Parameters:
        found = library.default_map(self.default, self.levels, self.spacing_mm)
        spared = series.grid.slice_axis if self.pyramid == "slices" else None
        schedule = [[1 if axis == spared else 2**level for axis in series.grid.axes] for level in range(self.levels)]
        across_frames = [0] if self.default == "groupwise" else []
        changes: dict[str, Scalar | Sequence[Scalar]] = {
            "ImagePyramidSchedule": [factor for level in schedule[::-1] for factor in [*level, *across_frames]],
            "RandomSeed": (_ELASTIX_SEED + seed) % 2**32,
            "WriteResultImage": False,
        }
        if "FinalGridSpacingInVoxels" in self.parameters:
            changes["FinalGridSpacingInPhysicalUnits"] = ()
        for name, value in (changes | self.parameters).items():
            values = value if isinstance(value, list | tuple) else [value]
            found[name] = [str(item).lower() if isinstance(item, bool) else str(item) for item in values]
        return {name: values for name, values in found.items() if values}


@component
class Elastix:
    """Each frame is registered to the reference with the maps in turn, or all at once with a groupwise map."""

    maps: tuple[ParameterMap, ...] = option(
        default=(ParameterMap(default="affine"), ParameterMap(default="bspline")),
        help="Each starts from the result of those before.",
    )
    iterations: int | None = option(default=None, at_least=1, help="At each level of every map; by default 256.")
    margin_mm: float | None = option(
        default=None, at_least=0, help="Crop to this far round the wall, or else the labels. Nothing moves further out."
    )

    @property
    def in_words(self) -> str:
        maps = ", and then ".join(_MAPS_IN_WORDS[one.default] for one in self.maps)
        return f"{maps} in elastix (Klein et al. 2010)"

    @property
    def groupwise(self) -> bool:
        return any(one.default == "groupwise" for one in self.maps)

    def problems(self) -> Iterator[str]:
        if not self.maps or (self.groupwise and len(self.maps) > 1):
            yield "maps: give one groupwise map, or one or more others"

    def check(self, series: Series) -> None:
        for one in self.maps:
            fields.require_convertible(one.resolved(series, 0))

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        series = prepared(series, earlier, self.margin_mm)
        maps = [one.resolved(series, context.seed) for one in self.maps]
        if self.iterations is not None:
            maps = [{**one, "MaximumNumberOfIterations": [str(self.iterations)]} for one in maps]
        if self.groupwise:
            stack = _stack(series)
            found = library.register(stack, stack, maps, "the series").GetTransformParameterObject()
            return fields.groupwise_field(fields.splines_of(found.GetParameterMap(0), series.grid), Domain.of(series))
        fixed, by_frame = local_image(series, series.reference), {}
        for frame in context.steps(len(series)):
            if frame != series.reference:
                method = library.register(fixed, local_image(series, frame), maps, f"frame {frame}")
                by_frame[frame] = fields.parts_of(method, series.grid)
        return fields.pairwise_field(by_frame, Domain.of(series))


def _stack(series: Series) -> LocalImage:
    """The frames as one image, with time as its last axis."""
    if len(series) < 4:  # ITK's smoothing refuses a shorter axis
        raise InputError(f"groupwise elastix needs at least 4 frames, not {len(series)}; use pairwise maps")
    first = local_image(series, series.reference)
    voxels = np.moveaxis(series.stack(), 0, -1).squeeze()
    return LocalImage(voxels, np.append(first.origin, 0), np.append(first.spacing, 1), np.eye(voxels.ndim))
