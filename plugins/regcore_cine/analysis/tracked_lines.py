"""Where the tracked wall, its spokes and its segments lie in each slice and frame."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import attrs
import numpy as np
from scipy.ndimage import map_coordinates

from regcore import Array
from regcore_cine.analysis.deformation import Deformation
from regcore_standard.viewer import Paths
from regcore_standard.viewer.paths import PEN_UP, level_lines, parted

_SPOKE_EVERY, _CORNER_EVERY = 6, 2  # of the outline's places

_Lines = dict[tuple[int | None, int], Array]


@attrs.frozen(eq=False)
class TrackedLines:
    endocardium: Paths
    epicardium: Paths
    spokes: Paths
    """Across the wall at fixed places of the tissue, which show how it turns and slides."""
    segments: dict[int, Paths]


def tracked_lines(deformation: Deformation) -> TrackedLines:
    wall, grid, beat = deformation.wall, deformation.series.grid, deformation.beat
    surfaces = np.where(wall.drawn[..., None], grid.to_index(beat.outlines), np.nan)[..., grid.slices_first]
    segments = _segments_by_place(deformation)
    if wall.view != "long-axis":  # rings close
        surfaces, segments = (
            np.concatenate([surfaces, surfaces[:, :, :, :1]], 3),
            np.hstack([segments, segments[:, :1]]),
        )
    if len(segments) > 1:  # a ring stands for half the way to the next
        first, last = (
            1.5 * surfaces[:, :, [end]] - 0.5 * surfaces[:, :, [next_in]] for end, next_in in ((0, 1), (-1, -2))
        )
        surfaces, segments = np.concatenate([first, surfaces, last], 2), np.pad(segments, ((1, 1), (0, 0)), "edge")
    inner, outer, spokes, regions = _Lines(), _Lines(), _Lines(), defaultdict[int, _Lines](dict)
    for frame in np.flatnonzero(beat.shown).tolist():
        for index, borders, places in _cuts(surfaces[frame], grid.shape[grid.slice_axis]):
            for paths, border in zip((inner, outer), borders, strict=True):
                if border is not None:
                    paths[frame, index] = border
            if places is None:
                continue
            across = _across(surfaces[frame], places)
            spokes[frame, index] = parted(across[np.abs(places[:, 1] % _SPOKE_EVERY) < 1e-6])
            numbers = segments[*np.rint(np.nan_to_num(places)).astype(int).T] * np.isfinite(across).all(axis=(1, 2))
            for number, loop in _stretches(across, numbers):
                earlier = regions[number].get((frame, index))
                regions[number][frame, index] = loop if earlier is None else np.concatenate([earlier, PEN_UP, loop])
    return TrackedLines(inner, outer, spokes, {number: regions[number] for number in sorted(regions)})


def _segments_by_place(deformation: Deformation) -> Array:
    """(K, A), and 0 where there is none."""
    wall, found = deformation.wall, np.zeros(deformation.wall.drawn.shape, int)
    if deformation.segments is not None:
        lines = wall.lines(deformation.series.grid)
        found[wall.drawn] = [deformation.segments[line[len(line) // 2]] if len(line) else 0 for line in lines]
    return found


def _cuts(surfaces: Array, count: int) -> Iterator[tuple[int, list[Array | None], Array | None]]:
    """For each slice of (2, K, A, 3) surfaces: the two borders in it, and the (N, 2) places of the midwall there."""
    rings, places = surfaces.shape[1:3]
    if rings == 1:  # the wall of one slice never leaves it
        index = int(np.clip(np.rint(np.nanmean(surfaces[..., 0])), 0, count - 1))
        yield index, list(surfaces[:, 0, :, 1:]), np.column_stack([np.zeros(places), np.arange(places)])
        return
    borders = [level_lines(own[..., 0], range(count), own[..., 1:]) for own in surfaces]
    for index, (inner, outer, middle) in enumerate(
        zip(*borders, level_lines(surfaces[..., 0].mean(axis=0), range(count)), strict=True)
    ):
        yield index, [inner, outer], middle


def _across(surfaces: Array, places: Array) -> Array:
    """(N, 2, 2): the points of both surfaces at those places, within a slice."""
    flat = np.nan_to_num(surfaces[..., 1] + 1j * surfaces[..., 2])
    points = np.stack([map_coordinates(own, np.nan_to_num(places).T, order=1, mode="nearest") for own in flat], axis=1)
    known = np.isfinite(surfaces[0, *np.rint(np.nan_to_num(places)).astype(int).T, 0] + places[:, 0])
    return np.where(known[:, None, None], np.stack([points.real, points.imag], axis=-1), np.nan)


def _stretches(across: Array, numbers: Array) -> Iterator[tuple[int, Array]]:
    """A closed line round each run of one number, which reaches on to where the next begins."""
    changes = np.flatnonzero(np.diff(numbers)) + 1
    if len(changes) and numbers[0] == numbers[-1] > 0 and np.allclose(across[0], across[-1]):  # a ring starts in a run
        order = np.r_[changes[0] : len(numbers), 1 : changes[0] + 1]
        across, numbers = across[order], numbers[order]
        changes = np.flatnonzero(np.diff(numbers)) + 1
    for start, stop in pairwise([0, *changes.tolist(), len(numbers)]):
        last = stop if stop < len(numbers) and numbers[stop] else stop - 1
        if numbers[start] and last > start:
            run = across[[*range(start, last, _CORNER_EVERY), last]]
            yield int(numbers[start]), np.concatenate([run[:, 0], run[::-1, 1], run[:1, 0]])
