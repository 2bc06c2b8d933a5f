"""Finding the heart in a whole field of view, and judging whether the network knows what it sees there."""

from __future__ import annotations

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Box, Grid
from regcore_heart.segmentation.crop import Crop, augmented_probabilities
from regcore_heart.segmentation.network import SliceNetwork, bright_level
from regcore_heart.segmentation.pieces import labels_of
from regcore_heart.size import heart_scale
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, WALL
from regcore_standard.numerics.overlap import dice

_PIXEL_SIZES = (1.0, 0.8, 1.0, 0.8)  # for each of FLIPS, against the usual; smaller ones draw thin walls better
_SCALES = (1.0, 0.6, 0.35)  # an adult, a child and a newborn
_SMALLEST_ADULT = 0.7  # in acdc/training; a smaller heart is magnified to a small adult's size
_SMALL_ADULT = 0.85
_WIDEST_VIEW_MM = 700.0  # wider than any scanner's bore
_SEARCHED_SLICES = 4
_MARGIN_MM = 12.0
_LEAST_HALF_SIDE_MM = 65.0
_LEAST_RIGHT_VENTRICLE = 0.02  # of the wall's volume; the least in acdc/training is 0.1
_LEAST_CERTAINTY = 0.72  # the least in acdc/training is 0.80
_MOST_OUT_OF_DISTRIBUTION = 0.5  # halfway from a scan to a drawing


@attrs.frozen(eq=False, kw_only=True)
class Detection:
    """A heart in one frame."""

    frame: int
    crops: list[Crop]
    """One for each flip, all on the same box."""
    bright: float
    """The intensity that the network sees as 1."""
    probabilities: Tensor
    """(4, Z, X, Y) in the crops' box, with test-time augmentation."""
    labels: Array
    """(Z, X, Y) likewise."""


def certainty_of(probabilities: Tensor, labels: Array) -> float:
    """The soft Dice of the wall's probability with its own label, over the slices that show a cavity."""
    cut = (labels == CAVITY).any(axis=(1, 2))
    return dice(probabilities[WALL].numpy()[cut], labels[cut] == WALL)


def detect_heart(network: SliceNetwork, stack: Array, frame: int, grid: Grid, device: torch.device) -> Detection | None:
    """In a frame's (Z, X, Y) stack, on a grid with the slices first; None unless it shows a short-axis heart."""
    for scale in _SCALES:
        if (grid.spacing[1:] * grid.shape[1:]).max() > _WIDEST_VIEW_MM * scale:
            break
        detection = _detect_at_scale(network, stack, frame, grid, scale, device)
        if detection and (size := heart_scale(detection.labels == WALL, grid)) < _SMALLEST_ADULT * scale:
            detection = _detect_at_scale(network, stack, frame, grid, max(size / _SMALL_ADULT, _SCALES[-1]), device)
        if detection and _is_clear(detection):
            shown = detection.crops[0].pixels(stack[(detection.labels == CAVITY).any(axis=(1, 2))], detection.bright)
            score = network.out_of_distribution_score(shown).quantile(0.5, interpolation="higher")
            return detection if score <= _MOST_OUT_OF_DISTRIBUTION else None
    return None


def _is_clear(detection: Detection) -> bool:
    right, wall = (np.count_nonzero(detection.labels == value) for value in (RIGHT_VENTRICLE, WALL))
    sure = certainty_of(detection.probabilities, detection.labels) >= _LEAST_CERTAINTY
    return bool(sure and right > _LEAST_RIGHT_VENTRICLE * wall)


def _detect_at_scale(
    network: SliceNetwork, stack: Array, frame: int, grid: Grid, scale: float, device: torch.device
) -> Detection | None:
    """At a few whole slices, and then at all slices round what they show."""
    everything = tuple(slice(0, size) for size in grid.shape)
    slices = np.unique(np.linspace(0, len(stack), _SEARCHED_SLICES + 2)[1:-1].astype(int))
    whole = Crop(grid, everything, scale, device)
    rough = labels_of(whole.probabilities(network, stack, bright_level(stack[slices]), slices))
    if not (rough == CAVITY).any():
        return None
    box = box_round(rough.max(axis=0), grid, scale)
    crops, bright = [Crop(grid, box, scale * size, device) for size in _PIXEL_SIZES], bright_level(stack[box])
    probabilities = augmented_probabilities(network, crops, stack, bright, np.arange(len(stack)))
    labels = labels_of(probabilities)
    detection = Detection(frame=frame, crops=crops, bright=bright, probabilities=probabilities, labels=labels)
    return detection if (labels == WALL).sum() > 1 else None


def box_round(heart: Array, grid: Grid, scale: float) -> Box:
    """All slices of a square round an (X, Y) mask, on a grid with the slices first. `scale` is 1 for an adult."""
    places = np.argwhere(heart)
    centre, spacing = (places.min(axis=0) + places.max(axis=0) + 1) / 2, grid.spacing[1:]
    half = np.maximum(np.ptp(places, axis=0) / 2 + _MARGIN_MM * scale / spacing, _LEAST_HALF_SIDE_MM * scale / spacing)
    ends = np.rint([centre - half, centre + half]).clip(0, grid.shape[1:]).astype(int)
    return (slice(0, grid.shape[0]), *(slice(low, high) for low, high in ends.T.tolist()))
