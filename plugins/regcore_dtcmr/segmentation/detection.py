"""Finding the ventricles in the whole mean image of one slice."""

from __future__ import annotations

import attrs
import numpy as np
import torch
from scipy import ndimage

from regcore import Array, Box, Grid
from regcore_dtcmr.segmentation.network import PIXEL_MM, WallNetwork
from regcore_heart.segmentation import network as cine
from regcore_heart.segmentation.crop import FLIPS, Crop, augmented_probabilities
from regcore_heart.segmentation.detection import box_round
from regcore_heart.segmentation.pieces import labels_of
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, WALL

_SCALES = (1.0, 0.65, 1.5)  # an adult, a child, and a pixel size that is overstated
_MOST_PIXELS = 512  # along a side, which is wider than any scanner's bore
# Certainties, from simulations on the shapes of the training cases.
_SETTLED = 0.8  # no other scale is tried, and no right ventricle need confirm it
_LEAST_CERTAINTY = 0.7  # no good wall lay below it
_LEAST_RIGHT_CERTAINTY = 0.65  # no right ventricle above it was over 20° astray
_LEAST_CAVITY_MM2 = 30.0


@attrs.frozen(eq=False)
class WallDetection:
    labels: Array
    """(1, X, Y) uint8."""
    certainty: float
    """The wall's."""


def detect_wall(network: WallNetwork, image: Array, grid: Grid, device: torch.device) -> WallDetection | None:
    """In a (1, X, Y) image on a grid with the slice first; None if nothing in it is clearly a left ventricle."""
    best = None
    for scale in _SCALES:
        if (grid.spacing[1:] * grid.shape[1:]).max() > _MOST_PIXELS * PIXEL_MM * scale:
            continue
        detection = _detect_at_scale(network, image, grid, scale, device)
        if detection and detection.certainty > (best.certainty if best else _LEAST_CERTAINTY):
            best = detection
        if best and best.certainty >= _SETTLED:
            break
    return best


def _detect_at_scale(
    network: WallNetwork, image: Array, grid: Grid, scale: float, device: torch.device
) -> WallDetection | None:
    """At the whole image, and then with test-time augmentation round what it shows."""
    zoom = scale * PIXEL_MM / cine.PIXEL_MM  # crops count in the cine network's pixels

    def probabilities(box: Box, flips: int) -> torch.Tensor:
        crops, bright = [Crop(grid, box, zoom, device)] * flips, cine.bright_level(image[box])
        return augmented_probabilities(lambda slices: network(slices[:, :1]), crops, image, bright, np.arange(1))

    rough = probabilities(tuple(slice(0, size) for size in grid.shape), 1).numpy()
    pieces, count = ndimage.label(rough[WALL] + rough[CAVITY] > 0.5)
    if not count:
        return None
    likeliest = 1 + np.bincount(pieces.ravel(), (rough[WALL] ** 4).ravel())[1:].argmax()
    heart = ndimage.binary_propagation(pieces[0] == likeliest, mask=rough[0, 0] < 0.5)
    box = box_round(heart, grid, zoom)
    found, labels = probabilities(box, len(FLIPS)), np.zeros(grid.shape, np.uint8)
    labels[box] = labels_of(found)
    if (labels == CAVITY).sum() * grid.spacing[1:].prod() < _LEAST_CAVITY_MM2 * scale**2:
        return None
    wall, right = (_certainty(found[part].numpy(), labels[box] == part) for part in (WALL, RIGHT_VENTRICLE))
    if right < _LEAST_RIGHT_CERTAINTY:
        if wall < _SETTLED:
            return None  # other organs make faint rings too, but have no right ventricle beside them
        labels[labels == RIGHT_VENTRICLE] = 0  # no sectors are better than sectors with the wrong names
    return WallDetection(labels, wall)


def _certainty(probability: Array, mask: Array) -> float:
    """Σ min(q, mask) / Σ max(q, mask), where q runs from 0 to 1 as the probability does from ¼ to ¾.

    The probability itself would count a thin wall's partial volumes against it.
    """
    stretched = (2 * probability - 0.5).clip(0, 1)
    return float(stretched[mask].sum() / max(np.maximum(stretched, mask).sum(), 1))
