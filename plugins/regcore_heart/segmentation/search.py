"""Finding the heart in a whole field of view, and judging whether the network knows what it sees there."""

from __future__ import annotations

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Box, Grid
from regcore_heart.segmentation.network import BRIGHT_PERCENTILE, SliceNetwork
from regcore_heart.segmentation.pieces import labels_of
from regcore_heart.segmentation.windows import Crop
from regcore_heart.size import heart_scale
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, WALL

POSES = (0, 3, 5, 6)
"""Those of the frames that matter most."""

_PIXEL_SIZES = (1.0, 0.8, 1.0, 0.8)  # in each pose, against the usual; a closer look draws thin walls better
_SCALES = (1.0, 0.6, 0.35)  # an adult, a child and a newborn
_SMALLEST_ADULT = 0.7  # in acdc/training; a smaller heart is magnified to a small adult's size
_SMALL_ADULT = 0.85
_WIDEST_VIEW_MM = 700.0  # wider than any scanner's bore
_SEARCHED_SLICES = 4
_MARGIN_MM = 12.0
_LEAST_HALF_SIDE_MM = 65.0
_LEAST_RIGHT_VENTRICLE = 0.02  # of the wall's volume; the least in acdc/training is 0.1
_LEAST_CERTAINTY = 0.72  # the least in acdc/training is 0.80
_LEAST_REALISM = 0.5  # halfway from a drawing to a scan


@attrs.frozen(eq=False, kw_only=True)
class Sighting:
    """A heart in one frame."""

    windows: list[Crop]
    """One for each of `POSES`, all on the same box."""
    bright: float
    """The intensity that the network sees as 1."""
    probabilities: Tensor
    """(4, Z, X, Y) in the window's box, as a mean over `POSES`."""
    labels: Array

    @property
    def certainty(self) -> float:
        """The soft Dice of the wall's probability with its own label, over the slices that show a cavity.

        It is 0 unless the right ventricle is there too.
        """
        cut = (self.labels == CAVITY).any(axis=(1, 2))
        chance, wall = self.probabilities[WALL].numpy()[cut], self.labels[cut] == WALL
        if (self.labels == RIGHT_VENTRICLE).sum() <= _LEAST_RIGHT_VENTRICLE * wall.sum():
            return 0.0
        return float(2 * chance[wall].sum() / max(chance.sum() + wall.sum(), 1))


def find_heart(network: SliceNetwork, stack: Array, grid: Grid, device: torch.device) -> Sighting | None:
    """In a (Z, X, Y) stack on a grid with the slices first; None if nothing in it is clearly a short-axis heart."""
    for scale in _SCALES:
        if (grid.spacing[1:] * grid.shape[1:]).max() > _WIDEST_VIEW_MM * scale:
            break
        seen = _look(network, stack, grid, scale, device)
        if seen and (size := heart_scale(seen.labels == WALL, grid)) < _SMALLEST_ADULT * scale:
            seen = _look(network, stack, grid, max(size / _SMALL_ADULT, _SCALES[-1]), device)
        if seen and seen.certainty >= _LEAST_CERTAINTY:
            shown = seen.windows[0].pixels(stack[(seen.labels == CAVITY).any(axis=(1, 2))], seen.bright)
            return seen if network.realism(shown).median() >= _LEAST_REALISM else None
    return None


def mean_opinion(network: SliceNetwork, windows: list[Crop], stack: Array, bright: float, slices: Array) -> Tensor:
    """(4, S, X, Y) probabilities, with each window seen in a pose of its own."""
    views = zip(windows, POSES, strict=False)
    return torch.stack([each.probabilities(network, stack, bright, slices, pose) for each, pose in views]).mean(dim=0)


def _look(network: SliceNetwork, stack: Array, grid: Grid, scale: float, device: torch.device) -> Sighting | None:
    """At a few whole slices, and then at all slices round what they show."""
    everything = tuple(slice(0, size) for size in grid.shape)
    slices = np.unique(np.linspace(0, len(stack), _SEARCHED_SLICES + 2)[1:-1].astype(int))
    whole = Crop(grid, everything, scale, device)
    rough = labels_of(whole.probabilities(network, stack, _bright(stack[slices]), slices))
    if not (rough == CAVITY).any():
        return None
    box = box_round(rough.max(axis=0), grid, scale)
    windows, bright = [Crop(grid, box, scale * size, device) for size in _PIXEL_SIZES], _bright(stack[box])
    probabilities = mean_opinion(network, windows, stack, bright, np.arange(len(stack)))
    labels = labels_of(probabilities)
    seen = Sighting(windows=windows, bright=bright, probabilities=probabilities, labels=labels)
    return seen if (labels == WALL).sum() > 1 else None


def _bright(images: Array) -> float:
    return float(np.percentile(images, BRIGHT_PERCENTILE)) or 1.0


def box_round(heart: Array, grid: Grid, scale: float) -> Box:
    places = np.argwhere(heart)
    centre, spacing = (places.min(axis=0) + places.max(axis=0) + 1) / 2, grid.spacing[1:]
    half = np.maximum(np.ptp(places, axis=0) / 2 + _MARGIN_MM * scale / spacing, _LEAST_HALF_SIDE_MM * scale / spacing)
    ends = np.rint([centre - half, centre + half]).clip(0, grid.shape[1:]).astype(int)
    return (slice(0, grid.shape[0]), *(slice(low, high) for low, high in ends.T.tolist()))
