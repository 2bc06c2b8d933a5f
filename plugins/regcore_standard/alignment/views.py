"""The viewer's images of any registration: before and after, against the reference."""

from __future__ import annotations

import math
from collections.abc import Sequence

import attrs
import numpy as np
import torch

from regcore import Array, Grid, Registration, Series, resample
from regcore_standard.plotting import ColourScale
from regcore_standard.viewer import Map, Outlines, View, mask_paths
from regcore_standard.viewer.items import nearest_plane

LEGEND = (
    "In an overlay the reference is magenta and the frame green, so that equal intensities are grey. J is the local "
    "ratio of volumes: log₂ J is −1 at half the volume, and 1 at twice."
)

_VOLUME_SCALE = ColourScale(-1, 1, "change of volume, log₂ J")
_MOST_VOXELS = 2**22  # in all frames; a page has room for no more
_FEWEST_ACROSS = 96
_SLICE_BYTES, _STACK_BYTES = 280_000, 800_000


def on_reference_grid(series: Series, grid: Grid, frames: Sequence[int]) -> list[Array]:
    """Frames as the headers place them, at the voxels of the reference's grid or of a part of it."""
    points = torch.from_numpy(grid.points(np.float32))
    return [resample(series.frames[frame], series.grids[frame], points) for frame in frames]


def views(registration: Registration, frame: int, volumes: Array, covered: Array) -> list[View]:
    """Every slice, and of a volume the two other planes through its centre. `volumes` is J in one `frame`."""
    series, grid = registration.series, registration.series.grid
    frames = range(len(series)) if len(series) > 2 else [frame]
    named = {frame: "least alike", series.reference: "reference"} if len(series) > 2 else {}
    # From the images as they came, as resampling fills in what a frame does not cover.
    whole = (series.frames[own].ravel("K") for own in (series.reference, frame))
    greys = [np.percentile(own[:: own.size // 2**17 | 1], (1, 99.5)) for own in whole]

    def view(box: tuple[slice, ...], most_bytes: int) -> View:
        part, jacobian = grid.crop(box), np.where(covered[box], volumes[box], np.nan)
        before = (
            [series.frames[f][box] for f in frames] if series.shares_grid else on_reference_grid(series, part, frames)
        )
        numbers = range(grid.shape[part.slice_axis])[box[part.slice_axis]]
        folded = (jacobian <= 0).transpose(part.slices_first)
        folds = mask_paths({(frames.index(frame), index): mask for index, mask in enumerate(folded)})
        return View(
            title=nearest_plane(part).capitalize() if grid.ndim == 3 else "Slice",
            grid=part,
            images={"before": before, "after": [registration.registered[f][box] for f in frames]},
            still=("reference", series.frames[series.reference][box]),
            overlaid=len(series) == 2,
            slices={index: f"slice {number}" for index, number in enumerate(numbers)},
            key_frames=named,
            outlines=[Outlines("Folds", folds, "#ffd740")] if folds else [],
            maps=[Map(np.log2(jacobian.clip(0.5, 2)), _VOLUME_SCALE, frames.index(frame))],
            greys={"reference": greys[0], "before": greys[1], "after": greys[1]},
            own_brightness=len(series) > 2,
            most_bytes=most_bytes,
        )

    step = math.ceil(math.sqrt(len(frames) * math.prod(grid.shape) / _MOST_VOXELS))
    step = max(1, min(step, min(grid.shape[axis] for axis in grid.slices_first[1:]) // _FEWEST_ACROSS))
    thinned = tuple(slice(None, None, 1 if axis == grid.slice_axis else step) for axis in range(3))
    found = [view(thinned, _STACK_BYTES if grid.ndim == 3 else _SLICE_BYTES)]
    for axis in grid.slices_first[1:] if grid.ndim == 3 and len(series) == 2 else ():
        middle = slice(grid.shape[axis] // 2, grid.shape[axis] // 2 + 1)
        own = view(tuple(middle if other == axis else slice(None) for other in range(3)), _STACK_BYTES // 12)
        found.append(attrs.evolve(own, title=f"Middle {own.title.lower()}"))
    return found
