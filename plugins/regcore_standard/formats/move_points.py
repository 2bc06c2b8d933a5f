"""Moving labelled points with a result."""

from __future__ import annotations

from pathlib import Path

import attrs
import numpy as np

from regcore import Array, Grid, InputError, Result, invert_points
from regcore_standard.formats.mapping import INVERTED_WITHIN_MM
from regcore_standard.formats.outputs import ResultSource, check_outputs, open_result
from regcore_standard.formats.paths import ends_with
from regcore_standard.formats.points import Points, read_points, write_points
from regcore_standard.formats.space import LPS

MAX_ROWS = 10_000_000
_IN_PLANE_MM = 0.1


def apply_points(
    result: ResultSource,
    points: str | Path | Points,
    out: str | Path | None = None,
    *,
    frame: int | None = None,
    to_reference: bool = False,
    overwrite: bool = False,
) -> Points:
    """Move points with a result, and return a row for each point in each frame.

    Args:
        result: A result, or its folder.
        points: In RAS mm, or a file that `read_points` takes.
        out: A CSV file to write them to.
        frame: The one frame to move reference points into, or that the points lie in. By default all.
        to_reference: Go the other way, from `frame` or from the frames in the points' `frame` column.
        overwrite: Replace `out` if it exists.
    """
    result = open_result(result)
    source = points if isinstance(points, Points) else Path(points).expanduser()
    if out is not None:
        out = Path(out).expanduser()
        if not ends_with(out, ".csv"):
            raise InputError(f"points are written as CSV, so {out} must end in .csv")
        check_outputs([out], result, overwrite, source)
    name = "the list of points" if isinstance(source, Points) else str(source)
    points = source if isinstance(source, Points) else read_points(source)
    if (view := _view_of(result, points.positions)) is not None:
        result = result.of(view)
        points = attrs.evolve(points, notes=(*points.notes, f"The points lie in {view}, and move with its frames."))
    moved = (_to_reference if to_reference else _to_frames)(result, points, frame, name)
    if out is not None:
        write_points(out, moved)
    return moved


def _view_of(result: Result, positions: Array) -> str | None:
    """The study's other slice that all the points were drawn on, unless they lie in a slice of the main series too."""

    def drawn_on(grid: Grid) -> bool:
        across = grid.to_index(positions)[:, grid.slice_axis]
        return bool(np.abs(across - np.rint(across)).max() * grid.spacing[grid.slice_axis] < _IN_PLANE_MM)

    if len(result.names) == 1 or result.name != result.main or len(positions) < 3 or drawn_on(result.grid):
        return None
    slices = {name: grid for name in result.names if (grid := result.of(name).grid).ndim == 2}
    views = [name for name, grid in slices.items() if grid.contains(positions).all() and drawn_on(grid)]
    return views[0] if len(views) == 1 else None


def _to_frames(result: Result, points: Points, frame: int | None, name: str) -> Points:
    reference = result.reference
    if points.frames is not None and (others := points.frames[points.frames != reference]).size:
        raise InputError(
            f"{name} has points of frame {others[0]}, and the reference is frame {reference}. "
            "Keep only the reference's rows, or pass --to-reference to bring them back to it."
        )
    frames = range(result.frame_count) if frame is None else [frame]
    count = len(points.labels)
    if count * len(frames) > MAX_ROWS:
        raise InputError(f"{name} would give {count * len(frames):,} rows, and the limit is {MAX_ROWS:,}; split it")
    notes = _check_inside(points.positions, result, result.grid, name)
    moved = result.move_points(points.positions, frames).reshape(-1, 3)
    return Points(points.labels * len(frames), moved, np.repeat(frames, count), notes=points.notes + notes)


def _to_reference(result: Result, points: Points, frame: int | None, name: str) -> Points:
    frames = np.full(len(points.labels), frame) if points.frames is None else points.frames
    if points.frames is None and frame is None:
        raise InputError(f"say which frame the points lie in: pass --frame, or give {name} a column named frame")
    if frame is not None and (frames != frame).any():
        raise InputError(f"{name} has points of frames other than {frame}; leave out --frame to use its frame column")
    if (beyond := frames[(frames < 0) | (frames >= result.frame_count)]).size:
        raise InputError(f"frame {beyond[0]} is out of range: the frames are 0 to {result.frame_count - 1}")
    found = np.empty((len(frames), 3))
    notes = points.notes + _check_inside(points.positions, result, result.grids[frames[0]], name)
    for each in np.unique(frames).tolist():
        positions, misses = invert_points(result.transform, points.positions[frames == each], each)
        found[frames == each] = np.where(misses[:, None] <= INVERTED_WITHIN_MM, positions, np.nan)
    if lost := np.isnan(found[:, 0]).sum():
        notes += (f"{lost} of the points have no inverse, as where the transform folds; their cells are empty.",)
    reference = np.full(len(frames), result.reference)
    return attrs.evolve(points, positions=found, frames=reference, from_frames=frames, notes=notes)


def _check_inside(positions: Array, result: Result, grid: Grid, name: str) -> tuple[str, ...]:
    """Points that are mostly outside the image have most likely been given in the wrong coordinates."""
    inside, flipped = (grid.contains(points).sum() for points in (positions, positions * LPS))
    outside = f"{len(positions) - inside} of the {len(positions)} points lie outside the image"
    if 2 * inside < len(positions):
        held = {other: result.of(other).grid.contains(positions).sum() for other in result.names}
        if holders := [other for other, count in held.items() if other != result.name and 2 * count > len(positions)]:
            raise InputError(f"{name}: {outside}, and most lie in another series; add --series {' or '.join(holders)}")
    if flipped > 2 * inside:
        raise InputError(f"{name}: {outside}, and they fit it with RAS and LPS swapped; check which of them it uses")
    if inside == 0:
        raise InputError(f"{name}: {outside}; give this series' positions in millimetres, not voxel indices")
    return () if inside == len(positions) else (f"{outside}, where motion is not measured.",)
