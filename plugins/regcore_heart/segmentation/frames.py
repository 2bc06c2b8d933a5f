"""Labelling every frame of a series."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from regcore import Array, Context, Grid, Segmentation, Series
from regcore_heart.segmentation.network import SliceNetwork
from regcore_heart.segmentation.pieces import labels_of
from regcore_heart.segmentation.search import Sighting, find_heart, mean_opinion
from regcore_heart.segmentation.windows import Crop
from regcore_heart.structures import CAVITY, STRUCTURES
from regcore_standard.learning.weights import trained


@torch.no_grad()
def segment(weights: str | Path, series: Series, context: Context) -> Segmentation | None:
    if not series.shares_grid:
        return None
    network = trained(SliceNetwork(), weights).to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    order = series.grid.slices_first
    grid = Grid(np.take(series.grid.shape, order), series.grid.affine[:, [*order, 3]])
    stacks = [frame.transpose(order) for frame in series.frames]
    seen = find_heart(network, stacks[series.reference], grid, context.device)
    if seen is None:
        context.note(
            "The segmenter knows human short-axis cine images, and does not recognise these, so it takes no part."
        )
        return None
    probabilities, labels = _every_frame(network, stacks, series.reference, seen, context)
    back = [1 + axis for axis in np.argsort(order)]
    box = tuple(seen.windows[0].box[axis - 1] for axis in back)
    values = np.zeros((len(series), *series.grid.shape[::-1]), np.uint8).transpose(0, 3, 2, 1)  # NIfTI's order
    values[:, *box] = labels.transpose(0, *back)
    kept = probabilities.permute(0, 1, *(1 + axis for axis in back)).numpy()
    return Segmentation(values=values, names=STRUCTURES, probabilities=kept, box=box)


def _every_frame(
    network: SliceNetwork, stacks: Sequence[Array], reference: int, seen: Sighting, context: Context
) -> tuple[Tensor, Array]:
    """(F, 3, Z, X, Y) probabilities and (F, Z, X, Y) labels in the window.

    The fullest and the emptiest frame decide the ejection fraction, so they are seen in every pose, like the reference.
    """
    probabilities = torch.zeros(len(stacks), *seen.probabilities[1:].shape, dtype=torch.float16)
    labels = np.zeros((len(stacks), *seen.labels.shape), np.uint8)
    (near,) = np.nonzero(np.convolve(seen.labels.any(axis=(1, 2)), np.ones(3))[1:-1])

    def look(frame: int, windows: list[Crop]) -> None:
        if frame == reference:
            found = seen.probabilities
        else:
            found = torch.zeros_like(seen.probabilities)
            found[:, near] = mean_opinion(network, windows, stacks[frame], seen.bright, near)
        labels[frame] = labels_of(found)
        # What was dropped as stray must not guide a solver either.
        probabilities[frame] = found[1:] * max_pool2d(torch.from_numpy(labels[frame] > 0).float(), 5, 1, 2)

    shown = [frame for frame, stack in enumerate(stacks) if stack.min() < stack.max()]
    for index in context.steps(len(shown), "finding the ventricles"):
        look(shown[index], seen.windows[:1] if len(shown) > 3 else seen.windows)
    sizes, seen_well = (labels == CAVITY).sum(axis=(1, 2, 3)), {reference} if len(shown) > 3 else set(shown)
    while extremes := {pick(shown, key=sizes.__getitem__) for pick in (min, max)} - seen_well:
        for frame in extremes:
            look(frame, seen.windows)
            sizes[frame] = (labels[frame] == CAVITY).sum()
        seen_well |= extremes
    return probabilities, labels
