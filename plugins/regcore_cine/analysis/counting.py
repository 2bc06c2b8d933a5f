"""Each frame's own labels, from the user and from a segmenter, and the volumes that they hold."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np
import torch

from regcore import Array, Box, Grid, Series
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, STRUCTURES, WALL
from regcore_heart.wall import Wall
from regcore_standard.numerics.boxes import bounding_box
from regcore_standard.numerics.separable import blurred

_LAYERS = ((RIGHT_VENTRICLE,), (WALL, CAVITY), (CAVITY,))  # solid regions, each painted over those before it

_SAME_HEART = 0.5  # of the user's left ventricle, which the segmenter's must cover
_SKIPPED_SLICES, _SKIPPED_SHARE = 3, 0.25  # fewer slices, or less of the cavity, are a choice of base and apex
_SAME_PHASE = 0.2  # of the stroke
_BORDER_VOXELS = 2.0
_CLEAR_OF_VALVE_MM, _MOST_SLICES_TO_VALVE = 4.0, 2.0  # half a usual slice's thickness, in an adult


@attrs.frozen(eq=False, kw_only=True)
class FrameLabels:
    """(F, S, X, Y) uint8 within a box, with the slices first. A frame that nobody labelled is empty."""

    grid: Grid
    box: Box
    given: Array
    """The user's frames as drawn, and the segmenter's brought into line with them."""
    complete: Array
    """Those, with any structure and any run of slices that the user left out. These are counted."""
    notes: tuple[str, ...]

    def counts(self, value: int) -> Array:
        """(F,) voxels of a structure, NaN where it has none. A slice that was skipped lies between its neighbours."""
        totals = np.full(len(self.complete), np.nan)
        for frame, areas in enumerate((self.complete == value).sum(axis=(2, 3))):
            if len(held := np.flatnonzero(areas)):
                totals[frame] = np.interp(np.arange(held[0], held[-1] + 1), held, areas[held]).sum()
        return totals

    def volumes_ml(self, value: int) -> Array:
        return np.asarray(self.counts(value) * abs(np.linalg.det(self.grid.affine)) / 1000)

    def cavity_to_valve_ml(self, valve: Array, towards_base: Array, scale: float) -> Array:
        """(F,) volumes up to the (F, 3) middle of the mitral ring, and not to the face of whichever slice is last.

        The highest slice that lies clear of the valve stands for all above it.
        """
        grid, across = self.grid.crop(self.box), self.grid.slice_axis
        gap, sense = 1 / np.linalg.norm(grid.inverse[across, :3]), np.sign(grid.normal @ towards_base)
        areas = (self.complete == CAVITY).sum(axis=(2, 3))
        depths = sense * (grid.to_index(valve)[:, across, None] - np.arange(areas.shape[1]))  # in slices
        totals = np.full(len(areas), np.nan)
        for frame, (own, depth) in enumerate(zip(areas, depths, strict=True)):
            if (clear := (own > 0) & (depth * gap >= _CLEAR_OF_VALVE_MM * scale)).any():
                top = np.where(clear, depth, np.inf).argmin()
                totals[frame] = own[clear].sum() + own[top] * (min(depth[top], _MOST_SLICES_TO_VALVE) - 0.5)
        return np.asarray(totals * abs(np.linalg.det(self.grid.affine)) / 1000)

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
    drawn = {series.reference: labels.values, **labels.other_frames}
    anywhere = np.asarray(found.values.any(axis=0)) if found else np.zeros(grid.shape, bool)
    for values in drawn.values():
        anywhere |= values != 0
    box = bounding_box(anywhere, 2 * _BORDER_VOXELS * (np.arange(3) != grid.slice_axis))

    def numbered(values: Array, names: Mapping[str, int]) -> Array:
        own = np.moveaxis(values[box], grid.slice_axis, 0)
        return np.select([own == names.get(name, np.nan) for name in STRUCTURES], [*map(np.uint8, STRUCTURES.values())])

    names = labels.names
    if names.items() <= STRUCTURES.items():  # as in `image()`, whose other frames may hold what the reference lacks
        names = {name: value for name, value in STRUCTURES.items() if name in names or value not in labels.values[box]}
    users = {frame: numbered(values, names) for frame, values in drawn.items()}
    ventricle, notes = users[series.reference] >= WALL, []
    network = np.zeros((len(series), *ventricle.shape), np.uint8)
    if found and (numbered(found.values[series.reference], found.names)[ventricle] >= WALL).mean() < _SAME_HEART:
        notes.append("The segmenter found the heart elsewhere than the labels, so its outlines are not counted.")
    elif found:
        network[:] = [numbered(values, found.names) for values in found.values]
    if wall.view == "short-axis":
        network[:, ~ventricle.any(axis=(1, 2))] = 0
    several = len(users) > 1
    given = network.copy()
    if network.any() and not labels.automatic:
        anchors = {frame: _completed(own, network[frame], several) for frame, own in users.items()}
        given = _aligned(network, anchors)
        if _skipped(users[series.reference], network[series.reference]).any():
            notes.append("The labels leave out much of the ventricle, so volumes take the segmenter's other slices.")
    given[list(users)] = list(users.values())
    complete = np.stack([_completed(own, seen, several) for own, seen in zip(given, network, strict=True)])
    return FrameLabels(grid=grid, box=box, given=given, complete=complete, notes=tuple(notes))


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


def _aligned(network: Array, users: Mapping[int, Array]) -> Array:
    """The segmenter's labels of every frame, with their borders moved so that volumes run on from the user's.

    Each volume is scaled as the user scaled it in the labelled frames that are nearest in the cavity's size. Labels
    at end-diastole thus set the volumes and leave the ejection fraction alone, whatever the user's way of drawing.
    The scaling fades in fuller frames, where the segmenter is surer and a small cavity's error would be magnified.
    """
    sizes = (network == CAVITY).sum(axis=(1, 2, 3))
    (seen,) = np.nonzero(sizes)
    anchors = [frame for frame in sizes.argsort().tolist() if frame in users and sizes[frame]]
    aligned = network.copy()
    if not anchors or not (others := [frame for frame in seen.tolist() if frame not in users]):
        return aligned
    phases = (sizes - sizes[seen].min()) / max(np.ptp(sizes[seen]), 1)
    weights = np.array([np.interp(phases, phases[anchors], row) for row in np.eye(len(anchors))]).T
    nearness = 1 - np.abs(phases - phases.clip(*phases[anchors][[0, -1]]))
    reach = 1 - (phases - phases[anchors[-1]]).clip(0)
    aligned[others] = 0
    for layer in _LAYERS:
        found = np.isin(network, layer)
        drawn, counts = np.isin([users[frame] for frame in anchors], layer), found.sum(axis=(1, 2, 3))
        gains = (drawn.sum(axis=(1, 2, 3)) + 1) / (counts[anchors] + 1)
        targets = counts * (1 + (weights @ gains - 1) * reach)
        if layer == (CAVITY,):  # a frame drawn at about an extreme is that extreme
            own = drawn.sum(axis=(1, 2, 3))
            least = own.min() + 1 if phases[anchors[0]] < _SAME_PHASE else 0
            most = own.max() - 1 if phases[anchors[-1]] > 1 - _SAME_PHASE else np.inf
            targets = targets.clip(least, most)
        changes = drawn.astype(np.float32) - found[anchors]
        for frame in others:
            shares = found[frame] + np.tensordot(nearness[frame] * weights[frame], changes, 1)
            aligned[frame][_fullest(shares, round(targets[frame]))] = layer[0]
    return aligned


def _fullest(shares: Array, count: int) -> Array:
    """A mask of the `count` voxels that lie deepest in (S, X, Y) shares of a structure."""
    depths = (shares + 2 * blurred(torch.from_numpy(shares).float(), [_BORDER_VOXELS] * 2).numpy()).ravel()
    count = min(count, int(np.count_nonzero(depths > 0)))
    mask = np.zeros(len(depths), bool)
    mask[np.argpartition(-depths, max(count - 1, 0))[:count]] = True
    return mask.reshape(shares.shape)
