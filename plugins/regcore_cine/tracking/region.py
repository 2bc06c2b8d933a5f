"""The part of a series that is tracked: a box round the heart, with intensities on one scale."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Sequence

import attrs
import numpy as np
import torch

from regcore import Array, Domain, Grid, Series, Transform, warped
from regcore_cine.tracking.segmentation_channel import segmentation_channel
from regcore_cine.tracking.wall_terms import enclosed
from regcore_heart.size import heart_scale
from regcore_standard.numerics.boxes import bounding_box
from regcore_standard.numerics.separable import blurred

_MUSCLE, _BLOOD = 0.2, 0.9  # their intensities, once scaled; brighter blood is flow, and tells nothing
_NARROW_CAVITY, _MOST_GAIN = 0.15, 1.5  # of the widest; a narrower one is mostly its edge
_CONTRAST_MM, _LEAST_CONTRAST, _LOCAL_GAIN = 8.0, 0.12, 0.25
_MOTION_BLUR_MM, _HEART_RADIUS_MM, _MOVING_SHARE = 6.0, 60.0, 0.3


@attrs.frozen(eq=False, kw_only=True)
class Region:
    """Masks are on the grid of `series`."""

    series: Series
    """The box, with its labels."""
    images: Series
    """What is matched, from 0 to 1."""
    segmentation: Series | None
    """Likewise, the labels of every frame as an image."""
    wall: Array
    left_ventricle: Array
    heart: Array
    """Both ventricles."""
    scale: float
    """The heart's size against an adult's. The tracker's lengths are an adult's, times this."""

    def domain(self, reaching: Array | None = None) -> Domain:
        """That of the motion, with as many more slices as it takes to reach (N, 3) points, such as a valve's."""
        grid = self.series.grid
        across, shape, affine = grid.slice_axis, list(grid.shape), grid.affine.copy()
        if reaching is not None:
            outside = np.abs(grid.to_index(reaching)[:, across] - (shape[across] - 1) / 2).max() - shape[across] / 2
            more = max(0, math.ceil(outside))
            shape[across] += 2 * more
            affine[:3, 3] -= more * affine[:3, across]
        return Domain(Grid(shape, affine), len(self.series), self.series.reference)


def find_region(series: Series, earlier: Transform | None, margin_mm: float) -> Region:
    """Round the labelled ventricles; else round all labels; else round what moves."""
    grid, found = series.grid, series.segmentation
    wall, cavity, right = (series.mask(name) for name in ("wall", "cavity", "right_ventricle"))
    if wall is None or not wall.any():
        labelled, wall, scale = series.mask(), None, 1.0
        left = labelled if labelled is not None and labelled.any() else _moving_heart(warped(series, earlier))
    else:
        left = wall | (enclosed(wall, grid) if cavity is None or not cavity.any() else cavity)
        scale = heart_scale(wall, grid)
    if right is None and found:
        right = found.values[series.reference] == found.names.get("right_ventricle")
    heart = left if right is None else left | right
    reference = series.frames[series.reference]
    box = list(bounding_box(heart, np.maximum(margin_mm * scale / grid.spacing, 1)))
    across = box[grid.slice_axis]
    shown = bounding_box(np.ptp(reference, tuple(grid.slices_first[1:]), keepdims=True) > 0)[grid.slice_axis]
    if (stop := min(across.stop, shown.stop)) - (start := max(across.start, shown.start)) > 1:
        box[grid.slice_axis] = slice(start, stop)  # without blank slices at the ends
    dark, bright = _muscle_and_blood(reference, left, wall)
    wall = left & ((reference - dark) / (bright - dark) <= 0.5) if wall is None else wall

    read = tuple(box) if earlier is None else np.s_[:, :, :]  # an earlier stage may have moved the heart anywhere
    images, channel = series.crop(read), segmentation_channel(series, read)
    frames = _MUSCLE + (_BLOOD - _MUSCLE) / (bright - dark) * (np.stack(_without_blanks(images.frames, images)) - dark)
    if grid.ndim == 3:
        frames /= _slice_gains(frames[series.reference], (left & ~wall)[read], grid)
    return Region(
        series=series.crop(tuple(box)),
        images=images.with_frames(_local_contrast(frames.clip(0, 1), grid, scale) if grid.ndim == 2 else frames),
        segmentation=channel and channel.with_frames(_without_blanks(channel.frames, images)),
        wall=wall[*box],
        left_ventricle=left[*box],
        heart=heart[*box],
        scale=scale,
    )


def _without_blanks(frames: Sequence[Array], series: Series) -> list[Array]:
    """In place of each frame that is blank in the series, the mean of the nearest on both sides that are not."""
    shown = [index for index, frame in enumerate(series.frames) if frame.min() < frame.max()]
    filled = list(frames)
    for index in set(range(len(frames))) - set(shown) if shown else ():
        after = bisect(shown, index)
        filled[index] = (frames[shown[after - 1]] + frames[shown[after % len(shown)]]) / 2
    return filled


def _muscle_and_blood(image: Array, ventricle: Array, wall: Array | None) -> tuple[float, float]:
    """Their usual intensities, which always differ."""
    dark, bright = np.quantile(image[ventricle], (0.2, 0.85)).tolist()
    if wall is not None and (ventricle & ~wall).any():
        muscle, blood = float(np.median(image[wall])), float(np.quantile(image[ventricle & ~wall], 0.7))
        if abs(blood - muscle) > (bright - dark) / 3:
            return muscle, blood
    return dark, bright if bright > dark else dark + (float(np.ptp(image)) or 1.0)


def _slice_gains(image: Array, cavity: Array, grid: Grid) -> Array:
    """How bright each slice's blood is against the usual. Unequal slices would keep tissue from passing through."""
    images, cavities = (np.moveaxis(part, grid.slice_axis, 0) for part in (image, cavity))
    areas = cavities.sum(axis=(1, 2))
    (wide,) = np.nonzero(areas > _NARROW_CAVITY * areas.max())
    levels = [np.quantile(images[index][cavities[index]], 0.8) / _BLOOD for index in wide]
    gains = np.interp(np.arange(len(areas)), wide, levels) if len(wide) else np.ones(len(areas))
    return np.expand_dims(gains.clip(1 / _MOST_GAIN, _MOST_GAIN), grid.slices_first[1:]).astype(np.float32)


def _local_contrast(frames: Array, grid: Grid, scale: float) -> Array:
    """For one slice, where blood that stays in it darkens while what flows into it is bright."""
    images, sigmas = torch.from_numpy(frames), (_CONTRAST_MM * scale / grid.spacing).tolist()
    detail = images - blurred(images, sigmas)
    return np.asarray(0.5 + _LOCAL_GAIN * detail / (blurred(detail.square(), sigmas) + _LEAST_CONTRAST**2).sqrt())


def _moving_heart(series: Series) -> Array:
    """The voxels that change most over the frames, within a heart's reach of where such change is densest."""
    grid, reference = series.grid, series.frames[series.reference]
    change = torch.from_numpy(sum((np.abs(frame - reference) for frame in series.frames), np.zeros_like(reference)))
    near, wide = (
        blurred(change, (mm / grid.spacing).tolist()).numpy() for mm in (_MOTION_BLUR_MM, _HEART_RADIUS_MM / 2)
    )
    centre = grid.to_world(np.unravel_index(wide.argmax(), grid.shape))
    reached = np.linalg.norm(grid.points() - centre, axis=-1) < _HEART_RADIUS_MM
    return np.asarray(reached & (near >= _MOVING_SHARE * near[reached].max()))
