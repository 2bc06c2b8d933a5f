"""The outlines of a whole series, which agree in time and along the axis."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Box, Context
from regcore_heart.likeness import thumbnails
from regcore_heart.phases import beats_in, filling, steady_sizes
from regcore_heart.segmentation.crop import augmented_probabilities
from regcore_heart.segmentation.detection import Detection, certainty_of
from regcore_heart.segmentation.extent import spanned_slices
from regcore_heart.segmentation.key_frames import Blends
from regcore_heart.segmentation.network import SliceNetwork
from regcore_heart.segmentation.outlines import fields_of, outlines_of
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, WALL

_FRAMES_AT_ONCE = 32
_THUMBNAIL_SIDE = 16
_LIKELY = 0.5  # of the slices of acdc/training with this presence, about half are drawn
_SHAPELY = 0.15  # a slice that has less presence in every frame has no outline
_FAR_WEIGHT = 0.01  # of any key frame, against the two that a frame lies between


@attrs.frozen(eq=False, kw_only=True)
class Outlines:
    """Of F frames and Z slices. A blank frame has none."""

    box: Box
    labels: Array
    """(F, Z, X, Y) within the box."""
    spare: Array
    """Likewise the left ventricle in the slices that are left out, where the network sees any shape of it."""
    presence: Array
    """(F, Z) how likely each slice is to be in the left ventricle."""
    filling: Array
    """(F,) from 0 in the emptiest frame to 1 in the fullest."""
    certainty: float
    """As a detection's: the mean of end-diastole's and end-systole's."""


def outline_beat(network: SliceNetwork, stacks: Sequence[Array], detection: Detection, context: Context) -> Outlines:
    """In F stacks of (Z, X, Y).

    The network sees the key frames once. End-diastole and end-systole decide the ejection fraction, so it sees those
    under several flips.
    """
    shown = [frame for frame, stack in enumerate(stacks) if not is_blank(stack)]
    seen = _KeyFrames(network, [stacks[frame] for frame in shown], detection, shown.index(detection.frame))
    unseen = [frame for frame in seen.blends.key_frames().tolist() if frame not in seen.odds]
    for index in context.steps(-(-len(unseen) // _FRAMES_AT_ONCE), "finding the ventricles"):
        seen.add(unseen[index * _FRAMES_AT_ONCE :][:_FRAMES_AT_ONCE], flips=1)
    phases = beats_in(seen.sizes())[0]
    seen.add([frame for frame in phases if frame not in seen.augmented], flips=len(detection.crops))

    sizes, (left, right, presence) = seen.sizes(), seen.blended()
    in_left, in_right = (
        spanned_slices(own - _LIKELY, int((own * mask.sum(axis=(2, 3))).min(axis=0).argmax()), beats_in(sizes))
        for own, mask in ((presence[..., 0], left == CAVITY), (presence[..., 1], right))
    )
    counted = left * in_left[..., None, None]
    labels = counted + np.uint8(RIGHT_VENTRICLE) * (right & in_right[..., None, None] & (counted == 0))

    def everywhere(values: Array) -> Array:
        whole = np.zeros((len(stacks), len(detection.labels), *values.shape[2:]), values.dtype)
        whole[np.ix_(np.array(shown), seen.slices)] = values
        return whole

    fill = np.full(len(stacks), np.nan)
    fill[shown] = filling(sizes)
    return Outlines(
        box=detection.crops[0].box,
        labels=everywhere(labels),
        spare=everywhere(left - counted),
        presence=everywhere(presence[..., 0]),
        filling=fill,
        certainty=float(np.mean([certainty_of(seen.augmented[frame], labels[frame]) for frame in phases])),
    )


def is_blank(stack: Array) -> bool:
    return bool(stack[:, ::4, ::4].min() == stack[:, ::4, ::4].max())


class _KeyFrames:
    """What the network has found in some frames, in the S `slices` that may hold the detected heart."""

    def __init__(self, network: SliceNetwork, stacks: Sequence[Array], detection: Detection, detected: int) -> None:
        self._network, self._stacks, self._detection = network, stacks, detection
        found, box = detection.labels, detection.crops[0].box
        self._footprints = torch.from_numpy(np.stack([found >= WALL, found == RIGHT_VENTRICLE]).any(axis=1))
        odds, presence = fields_of(detection.probabilities.transpose(0, 1), self._footprints)
        (held,) = np.nonzero(found.any(axis=(1, 2)) | (presence[:, 0].numpy() > _SHAPELY))
        self.slices = np.arange(held[0], held[-1] + 1)
        small = thumbnails([stack[box][self.slices].clip(max=detection.bright) for stack in stacks], _THUMBNAIL_SIDE)
        self.blends = Blends(small.reshape(len(stacks), -1))
        self.odds, self._presence = {detected: odds[self.slices]}, {detected: presence[self.slices].numpy()}
        self.augmented: dict[int, Tensor] = {detected: detection.probabilities[:, self.slices]}

    def add(self, frames: Sequence[int], flips: int) -> None:
        if not frames:
            return
        crops, stacks = self._detection.crops[:flips], [self._stacks[frame] for frame in frames]
        found = augmented_probabilities(self._network, crops, stacks, self._detection.bright, self.slices)
        for frame, own in zip(frames, found, strict=True):
            self.odds[frame], presence = fields_of(own.transpose(0, 1), self._footprints)
            self._presence[frame] = presence.numpy()
            self.augmented |= {frame: own} if flips > 1 else {}

    def sizes(self) -> Array:
        """(F,) of the cavity, in the slices that are in the ventricle throughout."""
        keys = sorted(self.odds)
        areas = np.array([(self.odds[key].numpy()[:, ::2] > 0).all(axis=1).sum(axis=(1, 2)) for key in keys])
        presence = np.array([self._presence[key][:, 0] for key in keys])
        sizes = steady_sizes(areas * (presence > _LIKELY), presence)
        return np.asarray(self.blends.weights(np.array(keys)) @ np.nan_to_num(sizes))

    def blended(self) -> tuple[Array, Array, Array]:
        """The (F, S, X, Y) labels of the left ventricle and mask of the right, and their (F, S, 2) presence.

        A key frame counts by its presence, so a slice without a shape of its own has that of the nearest frames.
        """
        keys = sorted(self.odds)
        weights, presence = self.blends.weights(np.array(keys)), np.array([self._presence[key] for key in keys])
        apart = np.abs(np.arange(len(weights))[:, None] - keys)
        wide, each = weights + _FAR_WEIGHT / (1 + np.minimum(apart, len(weights) - apart)) ** 2, []
        for index, likely in enumerate(presence.transpose(1, 2, 0)[:, [0, 1, 0], None]):
            odds = torch.stack([self.odds[key][index] for key in keys], dim=1)
            shares = torch.from_numpy(wide * likely**2 * (likely.max(axis=2, keepdims=True) > _SHAPELY)).float()
            masks = (shares @ odds.flatten(2)).unflatten(2, odds.shape[2:]).numpy() > 0
            each.append(outlines_of(masks, self._footprints.numpy()))
        left, right = (np.stack(part, axis=1) for part in zip(*each, strict=True))
        return left, right, np.tensordot(weights, presence, 1)
