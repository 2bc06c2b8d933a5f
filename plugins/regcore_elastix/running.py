"""Running elastix's maps on a series."""

from __future__ import annotations

import numpy as np

from regcore import Context, Domain, InputError, Series, Transform
from regcore_elastix import fields, library
from regcore_elastix.images import LocalImage, local_image, prepared
from regcore_elastix.solver import Elastix


def register(options: Elastix, series: Series, earlier: Transform | None, context: Context) -> Transform:
    series = prepared(series, earlier, options.margin_mm)
    maps = [one.resolved(series, context.seed) for one in options.maps]
    if options.iterations is not None:
        maps = [{**one, "MaximumNumberOfIterations": [str(options.iterations)]} for one in maps]
    if options.groupwise:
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
