"""From the network's probabilities to a whole outline of each ventricle in each slice.

At the base the network doubts whether a slice belongs to the ventricle at all, and that doubt lowers its probabilities
everywhere. Cutting them at a half would tear the cavity. So the two questions are taken apart: how likely the slice
is to be in the ventricle, which is its *presence*, and where the borders lie if it is.
"""

from __future__ import annotations

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import avg_pool2d

from regcore import Array
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, WALL

_PLATEAU_VOXELS = 4
_FULL_PRESENCE = 0.9  # soft borders keep a sure slice from reaching 1
_LOWEST_LEVEL = 0.02  # under it, the probabilities show no shape
_LEAST_PROBABILITY = 1e-3
_LEAST_SOLIDITY = 0.88
_HULL_SIDES = 32
_FEWEST_WALL_VOXELS = 4
_WITHIN_SLICES = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))


def fields_of(probabilities: Tensor, footprints: Tensor) -> tuple[Tensor, Tensor]:
    """Of (N, 4, X, Y) probabilities: (N, 3, X, Y) log-odds, and the (N, 2) presence of the left and right ventricle.

    The log-odds are those of the left ventricle and the right, given that each is there, and of cavity against wall.
    `footprints` are (2, X, Y) masks of where along the stack each ventricle lies.
    """
    both = torch.stack([probabilities[:, WALL] + probabilities[:, CAVITY], probabilities[:, RIGHT_VENTRICLE]], dim=1)
    near = both * footprints
    inside = near > avg_pool2d(near, _PLATEAU_VOXELS, ceil_mode=True).amax(dim=(2, 3), keepdim=True) / 2
    presence = (near * inside).sum(dim=(2, 3)) / inside.sum(dim=(2, 3)).clamp(min=1)
    # The doubt is deepest towards the borders, so the level falls faster than the presence does.
    levels = (0.5 * (presence / _FULL_PRESENCE).square()).clamp(_LOWEST_LEVEL, 0.5)[..., None, None]
    hollow = probabilities[:, CAVITY, None] / both[:, :1].clamp(min=1e-12)
    odds = both.logit_(_LEAST_PROBABILITY) - levels.logit(), hollow.logit_(_LEAST_PROBABILITY)
    return torch.cat(odds, dim=1), presence


def outlines_of(masks: Array, footprints: Array) -> tuple[Array, Array]:
    """From where (3, N, X, Y) log-odds are positive: the left ventricle's (N, X, Y) labels, and the right's mask."""
    left = _main_pieces(masks[0], footprints[0])
    cavity = _main_pieces(left & masks[2], footprints[0])
    (torn,) = np.nonzero(solidity(cavity) < _LEAST_SOLIDITY)
    cavity[torn] = _hulls(cavity[torn])
    pieces = ndimage.label(left & ~cavity, _WITHIN_SLICES)[0]  # a cavity that opens at the base cuts specks off
    wall = (pieces > 0) & (np.bincount(pieces.ravel()) >= _FEWEST_WALL_VOXELS)[pieces]
    return np.uint8(WALL) * wall + np.uint8(CAVITY) * cavity, _main_pieces(masks[1], footprints[1])


def solidity(masks: Array) -> Array:
    """(N,) the share of its convex hull that each of (N, X, Y) masks fills; 1 for an empty one."""
    first, last = _hull_rows(masks)
    return np.asarray(np.maximum(masks.sum(axis=(1, 2)), 1) / np.maximum((last - first + 1).clip(0).sum(axis=1), 1))


def _hulls(masks: Array) -> Array:
    (first, last), columns = _hull_rows(masks), np.arange(masks.shape[2])
    return np.asarray((columns >= first[..., None]) & (columns <= last[..., None]))


def _hull_rows(masks: Array) -> tuple[Array, Array]:
    """The (N, X) first and last columns of the polygon with `_HULL_SIDES` sides that encloses each mask."""
    slopes = np.tan(np.pi * ((np.arange(_HULL_SIDES // 2) + 1) / (_HULL_SIDES // 2) - 0.5))[:-1]
    leaning, held = np.outer(slopes, np.arange(masks.shape[1])).astype(np.float32), masks.any(axis=2)
    ends = []
    for seen in (masks, masks[..., ::-1]):
        gaps = np.where(held, seen.argmax(axis=2), np.inf).astype(np.float32)
        ends.append(np.ceil(((gaps[:, None] - leaning).min(axis=2, keepdims=True) + leaning).max(axis=1) - 1e-3))
    spanned = np.maximum.accumulate(held, axis=1) & np.flip(np.maximum.accumulate(np.flip(held, 1), axis=1), 1)
    return np.where(spanned, ends[0], np.inf), masks.shape[2] - 1 - ends[1]


def _main_pieces(masks: Array, footprint: Array) -> Array:
    """In each of (N, X, Y) masks, the piece that covers most of an (X, Y) footprint, if any does."""
    pieces, count = ndimage.label(masks, _WITHIN_SLICES)
    covered = np.bincount(pieces[masks & footprint], minlength=count + 1)
    main = np.full(len(masks), -1, pieces.dtype)
    lasts = np.maximum.accumulate(pieces.max(axis=(1, 2)))  # pieces are numbered slice after slice
    for index, (before, last) in enumerate(zip([0, *lasts], lasts, strict=False)):
        if (own := covered[before + 1 : last + 1]).any():
            main[index] = before + 1 + own.argmax()
    return np.asarray(pieces == main[:, None, None])
