"""The `short-axis-unet` segmenter."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import attrs
import numpy as np
import torch

from regcore import Array, Context, Grid, Segmentation, Series, Study, component, option
from regcore_heart.likeness import slice_lags, slice_order
from regcore_heart.ordering import CERTAINTY, PRESENCE, Ordering
from regcore_heart.segmentation.beat import Outlines, is_blank, outline_beat
from regcore_heart.segmentation.detection import Detection, detect_heart
from regcore_heart.segmentation.examples import TrainingCrops, require_labelled
from regcore_heart.segmentation.network import SliceNetwork
from regcore_heart.segmentation.out_of_distribution import fit_discriminant
from regcore_heart.structures import STRUCTURES, WALL
from regcore_standard.learning.loop import hold_out, learn
from regcore_standard.learning.schedule import Schedule
from regcore_standard.learning.weights import learning_in_words, load_weights, trained, write_tensors

_HALF_FULL = 0.5


@component
class ShortAxisUNet:
    """A U-Net that labels cavity, wall and right ventricle in each slice, from it and its two neighbours.

    It finds the heart itself, and declines images that it does not know. The shipped weights learnt from ACDC, and
    carry its terms, CC BY-NC-SA 4.0.
    """

    weights: Literal["acdc"] | Path = option(
        default="acdc", help="The shipped weights, or a file from `regcore train`."
    )
    reorder: bool = option(
        default=True, help="Put right slices that are clearly out of order, or out of phase with the rest."
    )
    training: Schedule = option(
        factory=lambda: Schedule(batch_size=16, learning_rate=5e-4), help="For `regcore train` alone."
    )

    @property
    def in_words(self) -> str:
        learnt = learning_in_words(self.weights, "the experts' outlines of ACDC's patients (Bernard et al. 2018)")
        return f"a U-Net (Ronneberger et al. 2015) that labels both ventricles in every short-axis frame and {learnt}"

    @torch.no_grad()
    def segment(self, series: Series, context: Context) -> Segmentation | None:
        if not series.shares_grid:
            return None
        network = trained(SliceNetwork(), self.weights).fused().to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        axes = series.grid.slices_first
        grid = Grid(np.take(series.grid.shape, axes), series.grid.affine[:, [*axes, 3]])
        stacks = [frame.transpose(axes) for frame in series.frames]
        ordering = Ordering(np.arange(grid.shape[0]), np.zeros(grid.shape[0], int))
        if self.reorder:
            ordering = attrs.evolve(ordering, slices=slice_order(stacks))
        detection = _detected(network, ordering.mended(stacks), grid, context)
        if detection and self.reorder and (lags := _lags(ordering.mended(stacks), detection)).any():
            ordering = attrs.evolve(ordering, lags=lags)
            detection = _detected(network, ordering.mended(stacks), grid, context)
        if detection is None:
            context.note(
                "The segmenter knows human short-axis cine images, and does not recognise these, so it takes no part."
            )
            return None
        outlines = outline_beat(network, stacks := ordering.mended(stacks), detection, context)
        if outlines.filling[detection.frame] < _HALF_FULL:  # the full heart may not fit the box round an empty one
            fullest = int(np.nanargmax(outlines.filling))
            if detection := detect_heart(network, stacks[fullest], fullest, grid, context.device):
                outlines = outline_beat(network, stacks, detection, context)
        return _as_stored(outlines, ordering, series)

    def segment_study(self, study: Study, context: Context) -> dict[str, Segmentation | None]:
        """The main series alone. The others are long-axis views, which the network does not know."""
        return {study.main: self.segment(study.main_series, context)} if study.main_series.segmentation is None else {}

    def check_training(self) -> None:
        self.training.start(SliceNetwork, self.weights)

    def train(self, cases: Sequence[Series], out: Path, context: Context) -> None:
        require_labelled(cases)
        training, validation = hold_out(cases, self.training.validation_share, context.seed)
        torch.manual_seed(context.seed)
        network = self.training.start(SliceNetwork, self.weights)
        sets = TrainingCrops(training, varied=True), TrainingCrops(validation, varied=False)
        learn(network, network.objective, sets, self.training, out, context)
        about = load_weights(network, out)
        fit_discriminant(network, sets[0], context.seed)
        write_tensors(out, network.kind, network.state_dict(), **about)


def _detected(network: SliceNetwork, stacks: Sequence[Array], grid: Grid, context: Context) -> Detection | None:
    """In the first frame that is not blank, or else half a series later. The reference frame has no say."""
    shown = [frame for frame, stack in enumerate(stacks) if not is_blank(stack)]
    for frame in shown[:: max(1, -(-len(shown) // 2))]:
        if detection := detect_heart(network, stacks[frame], frame, grid, context.device):
            return detection
    return None


def _lags(stacks: Sequence[Array], detection: Detection) -> Array:
    return slice_lags([stack[detection.crops[0].box] for stack in stacks], (detection.labels >= WALL).sum(axis=(1, 2)))


def _as_stored(outlines: Outlines, ordering: Ordering, series: Series) -> Segmentation:
    back = np.argsort(series.grid.slices_first)
    box = tuple(outlines.box[axis] for axis in back)
    labels, spare = (ordering.inverse.mended(own).transpose(0, *back + 1) for own in (outlines.labels, outlines.spare))
    values = np.zeros((len(series), *series.grid.shape[::-1]), np.uint8).transpose(0, 3, 2, 1)  # NIfTI's order
    values[:, *box] = labels
    facts = {
        PRESENCE: ordering.inverse.mended(outlines.presence).round(2),
        CERTAINTY: np.full(len(series), round(outlines.certainty, 3)),
    }
    return Segmentation(
        values=values, names=STRUCTURES, box=box, spare=spare, facts=facts | ordering.facts(len(series))
    )
