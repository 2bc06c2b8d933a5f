"""Each frame's own labels, from the user and from a segmenter, and the volumes that they hold."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np

from regcore import Array, Box, Grid, InputError, Series
from regcore_cine.analysis.following import BORDER_VOXELS, aligned, followed, make_extreme, with_ventricle
from regcore_cine.corrections import corrects_segmenter, drawn_frames, drawn_throughout, found_same_heart
from regcore_cine.end_diastole import beats_of, cavity_sizes
from regcore_heart.ordering import presence_of
from regcore_heart.phases import filling
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, STRUCTURES, WALL
from regcore_heart.wall import Wall
from regcore_standard.numerics.boxes import bounding_box

SLICE_CHOICES = "slice_choices"
"""A series' fact: (F, S), 1 where the user counts a slice in the left ventricle, and -1 where the user drops it."""

_SKIPPED_SLICES, _SKIPPED_SHARE = 3, 0.25  # fewer slices, or less of the cavity, are a choice of base and apex
_SPECK = 0.15  # of the cavity's largest area in any slice
_CLEAR_OF_VALVE_MM, _MOST_SLICES_TO_VALVE = 4.0, 2.0  # half a usual slice's thickness, in an adult


@attrs.frozen(eq=False, kw_only=True)
class FrameLabels:
    """(F, S, X, Y) uint8 within a box of all the slices, which come first. A frame that nobody labelled is empty."""

    grid: Grid
    box: Box
    given: Array
    """The user's frames as drawn, and the segmenter's brought into line with them."""
    complete: Array
    """Those, with any structure and any run of slices that the user left out. These are counted."""
    spare_areas: Array
    """(F, S) voxels of cavity that a slice would add, if it came to count."""
    chosen: Array
    """(F, S) where the user, and not the segmenter, has decided whether a slice counts."""
    notes: tuple[str, ...]

    @property
    def voxel_ml(self) -> float:
        return float(abs(np.linalg.det(self.grid.affine))) / 1000

    def areas(self, *values: int) -> Array:
        """(F, S) voxels of some structures."""
        return np.asarray(sum((self.complete == value).sum(axis=(2, 3)) for value in values))

    def counts(self, value: int) -> Array:
        """(F,) voxels of a structure, NaN where it has none. A slice that was skipped lies between its neighbours."""
        totals = np.full(len(self.complete), np.nan)
        for frame, areas in enumerate(self.areas(value)):
            if len(held := np.flatnonzero(areas)):
                totals[frame] = np.interp(np.arange(held[0], held[-1] + 1), held, areas[held]).sum()
        return totals

    def volumes_ml(self, value: int) -> Array:
        return np.asarray(self.counts(value) * self.voxel_ml)

    def cavity_to_valve_ml(self, valve: Array, towards_base: Array, scale: float) -> tuple[Array, Array]:
        """(F,) volumes up to the (F, 3) middle of the mitral ring, and the (F, S) slices whose cavity is left out.

        The highest slice that lies clear of the valve stands for all above it. In a frame where the user has
        counted or dropped a basal slice, the user has chosen the base, and the slices count as they are.
        """
        grid, across = self.grid.crop(self.box), self.grid.slice_axis
        gap, sense = 1 / np.linalg.norm(grid.inverse[across, :3]), np.sign(grid.normal @ towards_base)
        areas = self.areas(CAVITY)
        depths = sense * (grid.to_index(valve)[:, across, None] - np.arange(areas.shape[1]))  # in slices
        totals, beyond = np.full(len(areas), np.nan), np.zeros(areas.shape, bool)
        for frame, (own, depth) in enumerate(zip(areas, depths, strict=True)):
            if (clear := (own > 0) & (depth * gap >= _CLEAR_OF_VALVE_MM * scale)).any():
                top = np.where(clear, depth, np.inf).argmin()
                totals[frame] = own[clear].sum() + own[top] * (min(depth[top], _MOST_SLICES_TO_VALVE) - 0.5)
                if self.chosen[frame, depth <= depth[top]].any():
                    totals[frame] = own.sum()
                else:
                    beyond[frame] = (own > 0) & ~clear
        return totals * self.voxel_ml, beyond

    def in_frame(self, frame: int) -> tuple[Array, Grid]:
        """One frame's complete (X, Y, Z) labels, and their grid."""
        return np.moveaxis(self.complete[frame], 0, self.grid.slice_axis), self.grid.crop(self.box)

    def image(self) -> Array:
        """(X, Y, Z, F) on the series' grid. Given back as labels, it is counted as these are."""
        image = np.zeros((*self.grid.shape, len(self.given)), np.uint8, order="F")
        image[self.box] = np.moveaxis(self.given, (0, 1), (3, self.grid.slice_axis))
        return image


def frame_labels(series: Series, wall: Wall) -> FrameLabels:
    grid, labels, found = series.grid, series.labels, None if wall.view == "long-axis" else series.segmentation
    assert labels is not None
    drawn, notes = drawn_frames(series) or {series.reference: labels.values}, []
    if found and not found_same_heart(series):
        notes.append("The segmenter found the heart elsewhere than the labels, so its outlines are not counted.")
        found = None
    anywhere = np.zeros(grid.shape, bool, order="F")
    for values in drawn.values():
        anywhere |= values != 0
    for part in (found.values[:, *found.box], found.spare) if found else ():
        anywhere[found.box] |= part is not None and part.any(axis=0)  # type: ignore[union-attr]
    box = bounding_box(anywhere, np.where(np.arange(3) == grid.slice_axis, max(grid.shape), 2 * BORDER_VOXELS))

    def numbered(values: Array, names: Mapping[str, int]) -> Array:
        own = np.moveaxis(values[box], grid.slice_axis, 0)
        return np.asarray(sum(np.uint8(value) * (own == names.get(name, -1)) for name, value in STRUCTURES.items()))

    names = labels.names
    if names.items() <= STRUCTURES.items():  # as in `image()`, whose other frames may hold what the reference lacks
        names = {name: value for name, value in STRUCTURES.items() if name in names or value not in labels.values[box]}
    users = {frame: numbered(values, names) for frame, values in drawn.items()}
    network, spare = np.zeros((2, len(series), *users[series.reference].shape), np.uint8)
    if found:
        network[:], whole = [numbered(values, found.names) for values in found.values], np.zeros(grid.shape, np.uint8)
        for frame, values in enumerate(() if found.spare is None else found.spare):
            whole[found.box] = values
            spare[frame] = numbered(whole, found.names)
    if wall.view == "short-axis":
        network[:, ~(users[series.reference] >= WALL).any(axis=(1, 2))] = 0
    several, given, choices = len(users) > 1, network.copy(), series.facts.get(SLICE_CHOICES)
    given[list(users)] = list(users.values())
    if (edited := found and not labels.automatic) or choices is not None:
        beats, level = beats_of(series), filling(cavity_sizes(series))
    if edited and corrects_segmenter(series):
        given = followed(network, given, beats[0], level, spare)
    elif edited and not drawn_throughout(series):
        given = aligned(network, {frame: _completed(own, network[frame], several) for frame, own in users.items()})
        given[list(users)] = list(users.values())
        if len(beats) == 1 and CAVITY in users[series.reference]:
            make_extreme(given, beats[0], np.setdiff1d(range(len(series)), [*users, *beats[0]]), presence_of(series))
    if edited and _skipped(users[series.reference], network[series.reference]).any():
        notes.append("The labels leave out much of the ventricle, so volumes take the segmenter's other slices.")
    complete = np.stack([_completed(own, seen, several) for own, seen in zip(given, network, strict=True)])
    if choices is not None:
        unchosen, spare = complete, np.maximum(spare, network)
        complete = followed(unchosen, _with_choices(unchosen, choices, spare), beats[0], level, spare)
        given = np.where(complete == unchosen, given, complete)
    areas = [(own == CAVITY).sum(axis=(2, 3)) for own in (complete, network)]
    chosen = ((areas[0] > 0) != (areas[1] > 0)) & (np.maximum(*areas) > _SPECK * areas[0].max()) & bool(found)
    return FrameLabels(
        grid=grid,
        box=box,
        given=given,
        complete=complete,
        spare_areas=(spare == CAVITY).sum(axis=(2, 3)),
        chosen=chosen if choices is None else chosen | (choices != 0),
        notes=tuple(notes),
    )


def _with_choices(labels: Array, choices: Array, spare: Array) -> Array:
    """A slice that comes to count has the segmenter's outline, or failing that the nearest slice's."""
    result, held = labels.copy(), (labels == CAVITY).any(axis=(2, 3))
    for frame, index in np.argwhere(np.where(held, choices < 0, choices > 0)):
        outline, slices = spare[frame, index] * (not held[frame, index]), np.flatnonzero(held[frame])
        if not held[frame, index] and CAVITY not in outline:
            outline = labels[frame, slices[np.abs(slices - index).argmin()]]
        result[frame, index] = with_ventricle(labels[frame, index], outline)
    if len(emptied := np.flatnonzero(held.any(axis=1) & ~(result == CAVITY).any(axis=(1, 2, 3)))):
        raise InputError(f"every slice of frame {emptied[0]} is dropped, which leaves no ventricle")
    return result


def _skipped(values: Array, network: Array) -> Array:
    """(S,) slices that the user did not get round to."""
    areas = (network == CAVITY).sum(axis=(1, 2))
    skipped = (areas > 0) & ~(values >= WALL).any(axis=(1, 2))
    return np.asarray(skipped & (skipped.sum() >= _SKIPPED_SLICES and areas @ skipped > _SKIPPED_SHARE * areas.sum()))


def _completed(values: Array, network: Array, always_fill: bool) -> Array:
    """One frame's labels with what they lack: the cavity within a wall, skipped slices, the right ventricle."""
    missing = network * _skipped(values, network)[:, None, None]
    if RIGHT_VENTRICLE not in values:
        missing[network == RIGHT_VENTRICLE] = RIGHT_VENTRICLE
    if CAVITY not in values and (always_fill or network.any()):
        from scipy.ndimage import binary_fill_holes

        for own, seen, added in zip(values == WALL, network, missing, strict=True):
            added[binary_fill_holes(own) | ((seen == CAVITY) & own.any())] = CAVITY
    return np.where(values > 0, values, missing)
