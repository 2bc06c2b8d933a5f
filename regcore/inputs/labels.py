"""Bringing a label image onto the reference frame's grid."""

import numpy as np
import torch

from regcore.data.grid import Array, Grid
from regcore.data.series import Labels, Series
from regcore.errors import InputError
from regcore.transforms.resampling import resample

_SHARE_OUTSIDE_ALLOWED = 0.5
_TILT_ALLOWED_DEG = 5.0
_LARGEST = 2**24  # float32 holds no more whole numbers


def match_labels(drawn: Series, series: Series, name: str) -> Array:
    """Integer labels on `series.grid`, matched in the world. Of a 4D file, the reference frame's are taken."""
    values = _reference_frame(drawn, series, name)
    if not np.isfinite(values).all() or np.abs(values - np.rint(values).clip(-_LARGEST, _LARGEST)).max() > 1e-2:
        raise InputError(f"{name} holds values that are not whole numbers; labels must be integers")
    labels = np.rint(values).astype(np.int32)
    if not labels.any():
        raise InputError(f"{name} is an empty mask: every voxel is 0")
    if drawn.grid.matches(series.grid):
        return labels
    if drawn.grid.ndim == 2 and _tilt_deg(drawn.grid, series.grid) > _TILT_ALLOWED_DEG:
        raise InputError(
            f"{name} was drawn on a slice in another plane than the images', so it belongs to another scan. "
            "Give the scan that it was drawn on; in a folder of several, --series picks it."
        )
    matched = _resampled(labels, drawn.grid, series.grid)
    inside = series.grid.contains(drawn.grid.to_world(np.argwhere(labels))).mean()
    # One slice rightly meets only a little of a volume's labels.
    if not matched.any() or (series.grid.ndim == 3 and 1 - inside > _SHARE_OUTSIDE_ALLOWED):
        raise InputError(
            f"{name} misses the image: {1 - inside:.0%} of its labelled voxels lie outside it. "
            "Check that it was drawn on this series, and that it kept its position in the header."
        )
    return matched


def labels_from(drawn: Series, series: Series, name: str) -> Labels:
    """The reference frame's labels and, of a 4D file, those of every other frame that has any."""
    values, others = match_labels(drawn, series, name), {}
    for frame, voxels in enumerate(drawn.frames if len(drawn) > 1 else ()):
        if frame != series.reference and voxels.any():
            matched = match_labels(Series.on_grid([voxels], drawn.grids[frame]), series, f"frame {frame} of {name}")
            others[frame] = matched.astype(np.int16)
            if not np.array_equal(others[frame], matched):
                raise InputError(f"{name} has labels past 32,767, the limit in a 4D file; number them from 1")
    return Labels(values, other_frames=others)


def shares_voxels(drawn: Grid, grid: Grid) -> bool:
    """Whether `drawn` is `grid`, at most cropped, padded, flipped or permuted."""
    steps = (drawn.inverse @ grid.affine)[:3, [*grid.axes, 3]]  # a slice's thickness does not matter
    whole = np.rint(steps)
    return bool(np.abs(steps - whole).max() < 1e-2 and np.abs(whole[:, :-1]).sum() == grid.ndim)


def _tilt_deg(plane: Grid, grid: Grid) -> float:
    """From a slice to `grid`'s own plane or, in a volume, to the nearest of its three."""
    normals = grid.normal[None] if grid.ndim == 2 else grid.inverse[:3, :3]
    cosines = np.abs(normals @ plane.normal) / np.linalg.norm(normals, axis=1)
    return float(np.degrees(np.arccos(min(cosines.max(), 1))))


def _reference_frame(drawn: Series, series: Series, name: str) -> Array:
    if len(drawn) == 1:
        return drawn.frames[0]
    if len(drawn) != len(series):
        raise InputError(
            f"{name} has {len(drawn)} frames and the images have {len(series)}; "
            "give labels for the reference frame alone, or for every frame"
        )
    filled = [index for index, frame in enumerate(drawn.frames) if frame.any()]
    if filled and series.reference not in filled:
        raise InputError(
            f"{name} is empty in the reference frame, {series.reference}, and has labels in frame "
            f"{', '.join(map(str, filled))}; choose one of those with --reference"
        )
    return drawn.frames[series.reference]


def _resampled(labels: Array, source: Grid, target: Grid) -> Array:
    box = target.box_around(source.to_world(np.argwhere(labels)), float(source.spacing.max()))
    matched = np.zeros(target.shape, labels.dtype)
    matched[box] = resample(labels, source, torch.from_numpy(target.crop(box).points()), "nearest")
    return matched
