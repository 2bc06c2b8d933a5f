"""Moving an image or labels with a result."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import torch

from regcore import Array, Grid, InputError, Result, Series, check_size, read_image, resample, suggest, write_nifti
from regcore_standard.formats.mapping import (
    inexact_notes,
    moving_box,
    positions_in_frame,
    positions_in_reference,
)
from regcore_standard.formats.nrrd_file import write_nrrd
from regcore_standard.formats.outputs import ResultSource, check_outputs, open_result, steps
from regcore_standard.formats.paths import NIFTI_ENDINGS, ends_with

InterpolationChoice = Literal["auto", "nearest", "linear", "cubic"]

_EXACT_IN_FLOAT32 = 2**24
_WHOLE_WITHIN = 1e-3  # NIfTI's scaling leaves integers slightly off
_FEW_VALUES = 8
_EQUAL_NEIGHBOURS = 0.5


def apply_image(
    result: ResultSource,
    image: Any,
    out: str | Path | None = None,
    *,
    frame: int | None = None,
    to_frame: bool = False,
    interpolation: InterpolationChoice = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> Series:
    """Bring an image of a frame onto the reference grid, and return a frame for each that was moved.

    Args:
        result: A result, or its folder.
        image: A path, a nibabel image or a `Series`, on any grid in the result's world.
        out: A NIfTI or NRRD file to write it to.
        frame: The frame that it belongs to, counted from 0. By default, every frame is done.
        to_frame: Go the other way, from the reference into the frame.
        interpolation: "auto" moves labels by nearest neighbour and other images linearly.
        overwrite: Replace `out` if it exists.
        progress: Show a progress bar.
    """
    if interpolation not in get_args(InterpolationChoice):
        raise InputError(
            f"there is no interpolation {interpolation!r}; {suggest(interpolation, get_args(InterpolationChoice))}"
        )
    result = open_result(result)
    name = "the image"
    if isinstance(image, str | Path):
        image = Path(image).expanduser()
        name = str(image)
    if out is not None:
        out = Path(out).expanduser()
        if not ends_with(out, (*NIFTI_ENDINGS, ".nrrd")):
            raise InputError(f"{out} must end in .nii.gz, .nii or .nrrd")
        check_outputs([out], result, overwrite, image)
    source = read_image(image)
    jobs = _jobs(result, source, frame, to_frame, name)
    grid = _target_grid(result, list(jobs), to_frame)
    check_size("the moved image", grid.shape, sum(map(len, jobs.values())))
    whole = all(map(_is_whole, source.frames))
    notes: tuple[str, ...] = ()
    if interpolation == "auto":
        interpolation = "nearest" if whole and _looks_like_labels(source) else "linear"
        if interpolation == "nearest":
            notes = ("The image holds labels, so each voxel takes its nearest one; --linear would blend them.",)
    moved, inexact, overlaps = [], 0, False
    box = moving_box(result.transform, grid)
    region, unmoved = grid.crop(box), grid.points(np.float32)

    def read(index: int, points: Array) -> Array:
        return resample(source.frames[index], source.grids[index], torch.from_numpy(points), interpolation)

    @lru_cache(maxsize=1)
    def still(index: int) -> Array:
        """A volume as it is outside the box, in every frame."""
        return np.asfortranarray(read(index, unmoved))

    with steps(len(jobs), "frames", progress) as counted:
        for _, (each, volumes) in zip(counted, jobs.items(), strict=True):
            if to_frame:
                points, missed = positions_in_reference(result.transform, region, each)
                inexact += missed
            else:
                points = positions_in_frame(result.transform, region, each)
            if not overlaps:
                everywhere = unmoved.copy()
                everywhere[box] = points
                overlaps = bool(source.grids[volumes[0]].contains(everywhere).any())
            for index in volumes:
                moved.append(np.empty(grid.shape, np.float32) if region.shape == grid.shape else still(index).copy("F"))
                moved[-1][box] = read(index, points)
    if not overlaps:
        raise InputError(f"{name} lies wholly outside the series; check that it kept its position in the header")
    times = result.series.times_s if frame is None else None
    series = Series.on_grid(moved, grid, times_s=times, notes=notes + inexact_notes(inexact))
    if out is not None:
        _write(out, series, as_integers=whole and interpolation == "nearest")
    return series


def _jobs(result: Result, source: Series, frame: int | None, to_frame: bool, name: str) -> dict[int, Sequence[int]]:
    """For each frame whose transform is needed, the source's volumes that it moves."""
    count = result.frame_count
    if frame is not None and not 0 <= frame < count:
        raise InputError(f"frame {frame} is out of range: the frames are 0 to {count - 1}")
    frames = range(count) if frame is None else [frame]
    if len(source) == count:
        return {each: [result.summary["reference"] if to_frame else each] for each in frames}
    if frame is None and not (to_frame and len(source) == 1):
        raise InputError(
            f"say which frame {name} belongs to, with --frame; without that it needs all {count} frames, "
            f"and it has {len(source)}. If it belongs to the reference, pass --to-frame."
        )
    return {each: range(len(source)) for each in frames}


def _target_grid(result: Result, frames: list[int], to_frame: bool) -> Grid:
    series = result.series
    if to_frame and len(frames) > 1 and not series.shares_grid:
        raise InputError("the frames lie on different grids, so they cannot share a file; choose one with --frame")
    return series.grids[frames[0]] if to_frame else series.grid


def _is_whole(voxels: Array) -> bool:
    return bool(np.abs(voxels).max() < _EXACT_IN_FLOAT32 and np.abs(voxels - np.rint(voxels)).max() < _WHOLE_WITHIN)


def _looks_like_labels(series: Series) -> bool:
    """Whether whole numbers are very few, or come in patches along both axes of a slice, as no scan's do."""
    fullest = int(np.argmax([np.count_nonzero(frame) for frame in series.frames]))
    voxels = np.moveaxis(np.rint(series.frames[fullest]), series.grids[fullest].slice_axis, -1)
    if len(np.unique(voxels)) <= _FEW_VALUES:
        return True
    for lines in (voxels, voxels.swapaxes(0, 1)):
        filled = lines[1:] != voxels.min()
        if np.count_nonzero(filled & (lines[1:] == lines[:-1])) <= _EQUAL_NEIGHBOURS * np.count_nonzero(filled):
            return False
    return True


def _write(path: Path, series: Series, as_integers: bool) -> None:
    voxels = series.frames[0] if len(series) == 1 else np.stack([frame.T for frame in series.frames]).T
    if as_integers:
        voxels = np.rint(voxels)
        fits = (t for t in (np.uint8, np.int16) if np.iinfo(t).min <= voxels.min() and voxels.max() <= np.iinfo(t).max)
        voxels = voxels.astype(next(fits, np.int32))
    if ends_with(path, NIFTI_ENDINGS):
        write_nifti(path, voxels, series.grid, series.times_s)
    else:
        write_nrrd(path, voxels, series.grid, times_s=series.times_s)
