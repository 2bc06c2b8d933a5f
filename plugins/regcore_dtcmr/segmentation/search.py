"""Finding the ventricles in the whole mean image of each slice."""

from __future__ import annotations

from pathlib import Path

import attrs
import numpy as np
import torch
from scipy import ndimage

from regcore import Array, Box, Context, Grid, Segmentation, Series
from regcore_dtcmr.analysis.gradients import flow_term, gradients_of
from regcore_dtcmr.segmentation.doubt import CERTAINTY
from regcore_dtcmr.segmentation.network import PIXEL_MM, WallNetwork
from regcore_heart.segmentation import network as cine
from regcore_heart.segmentation.pieces import labels_of
from regcore_heart.segmentation.search import POSES, box_round
from regcore_heart.segmentation.windows import Crop
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, STRUCTURES, WALL
from regcore_standard.learning.weights import trained

_SCALES = (1.0, 0.65, 1.5)  # an adult, a child, and a pixel size that is overstated
_MOST_PIXELS = 512  # along a side, which is wider than any scanner's bore
# Certainties, from simulations on the shapes of the training cases.
_SETTLED = 0.8  # no other scale is tried, and no right ventricle need confirm it
_LEAST_CERTAINTY = 0.7  # no good wall lay below it
_LEAST_RIGHT_CERTAINTY = 0.65  # no right ventricle above it was over 20° astray
_LEAST_CAVITY_MM2 = 30.0


@attrs.frozen(eq=False)
class FoundWall:
    labels: Array
    """(1, X, Y) uint8."""
    certainty: float
    """The wall's."""


@torch.no_grad()
def find_walls(series: Series, weights: str | Path, context: Context) -> Segmentation | None:
    network = trained(WallNetwork(), weights).to(context.device)
    order = series.grid.slices_first
    means = _mean_image(series).transpose(order)
    grid = Grid((1, *means.shape[1:]), series.grid.affine[:, [*order, 3]])
    labels, certainty = np.zeros(means.shape, np.uint8), np.zeros(len(means))
    for index in context.steps(len(means), "finding the wall"):
        if seen := _find_wall(network, means[index, None], grid, context.device):
            labels[index], certainty[index] = seen.labels[0], seen.certainty
    if not labels.any():
        context.note("No left ventricular wall was found: the segmenter knows short-axis diffusion images.")
        return None
    context.note(
        "The wall was found by a network that learnt from simulated images. To correct it, edit "
        "input/labels.nii.gz on maps/mean.nii.gz, and run regcore analyze DIR."
    )
    return Segmentation(
        values=np.broadcast_to(labels.transpose(np.argsort(order)), (len(series), *series.grid.shape)),
        names=STRUCTURES,
        facts={CERTAINTY: np.tile(certainty, (len(series), 1))},
    )


def _mean_image(series: Series) -> Array:
    """(X, Y, Z), without the lowest b-value if there are others: there, bright blood hides the wall's inner edge."""
    weights = 1 - flow_term(gradients[0]) if (gradients := gradients_of(series)) else np.zeros(len(series))
    weights = weights / weights.sum() if weights.any() else np.full(len(series), 1 / len(series))
    return np.asarray(sum(weight * frame for weight, frame in zip(weights, series.frames, strict=True)), np.float32)


def _find_wall(network: WallNetwork, image: Array, grid: Grid, device: torch.device) -> FoundWall | None:
    """In a (1, X, Y) image on a grid with the slice first; None if nothing in it is clearly a left ventricle."""
    best = None
    for scale in _SCALES:
        if (grid.spacing[1:] * grid.shape[1:]).max() > _MOST_PIXELS * PIXEL_MM * scale:
            continue
        seen = _look(network, image, grid, scale, device)
        if seen and seen.certainty > (best.certainty if best else _LEAST_CERTAINTY):
            best = seen
        if best and best.certainty >= _SETTLED:
            break
    return best


def _look(network: WallNetwork, image: Array, grid: Grid, scale: float, device: torch.device) -> FoundWall | None:
    """At the whole image, and then in several poses round what it shows."""
    zoom = scale * PIXEL_MM / cine.PIXEL_MM  # windows count in the cine network's pixels

    def probabilities(box: Box, poses: tuple[int, ...]) -> torch.Tensor:
        window = Crop(grid, box, zoom, device)
        bright = float(np.percentile(image[box], cine.BRIGHT_PERCENTILE)) or 1.0
        opinions = [window.probabilities(lambda s: network(s[:, :1]), image, bright, np.arange(1), p) for p in poses]
        return torch.stack(opinions).mean(dim=0)

    rough = probabilities(tuple(slice(0, size) for size in grid.shape), POSES[:1]).numpy()
    pieces, count = ndimage.label(rough[WALL] + rough[CAVITY] > 0.5)
    if not count:
        return None
    likeliest = 1 + np.bincount(pieces.ravel(), (rough[WALL] ** 4).ravel())[1:].argmax()
    heart = ndimage.binary_propagation(pieces[0] == likeliest, mask=rough[0, 0] < 0.5)
    box = box_round(heart, grid, zoom)
    found, labels = probabilities(box, POSES), np.zeros(grid.shape, np.uint8)
    labels[box] = labels_of(found)
    if (labels == CAVITY).sum() * grid.spacing[1:].prod() < _LEAST_CAVITY_MM2 * scale**2:
        return None
    wall, right = (_certainty(found[part].numpy(), labels[box] == part) for part in (WALL, RIGHT_VENTRICLE))
    if right < _LEAST_RIGHT_CERTAINTY:
        if wall < _SETTLED:
            return None  # other organs make faint rings too, but have no right ventricle beside them
        labels[labels == RIGHT_VENTRICLE] = 0  # no sectors are better than sectors with the wrong names
    return FoundWall(labels, wall)


def _certainty(probability: Array, mask: Array) -> float:
    """Σ min(q, mask) / Σ max(q, mask), where q runs from 0 to 1 as the probability does from ¼ to ¾.

    The probability itself would count a thin wall's partial volumes against it.
    """
    stretched = (2 * probability - 0.5).clip(0, 1)
    return float(stretched[mask].sum() / max(np.maximum(stretched, mask).sum(), 1))
