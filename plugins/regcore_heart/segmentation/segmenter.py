"""The `short-axis-unet` segmenter."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from regcore import Array, Context, Grid, Segmentation, Series, Study, component, option
from regcore_heart.segmentation.crop import Crop, augmented_probabilities
from regcore_heart.segmentation.detection import Detection, detect_heart
from regcore_heart.segmentation.examples import TrainingCrops, require_labelled
from regcore_heart.segmentation.network import SliceNetwork
from regcore_heart.segmentation.out_of_distribution import fit_discriminant
from regcore_heart.segmentation.pieces import labels_of
from regcore_heart.structures import CAVITY, STRUCTURES
from regcore_standard.learning.loop import hold_out, learn
from regcore_standard.learning.schedule import Schedule
from regcore_standard.learning.weights import learning_in_words, load_weights, trained, write_tensors


@component
class ShortAxisUNet:
    """A U-Net that labels cavity, wall and right ventricle in each slice, from it and its two neighbours.

    It finds the heart itself, and declines images that it does not know. The shipped weights learnt from ACDC, and
    carry its terms, CC BY-NC-SA 4.0.
    """

    weights: Literal["acdc"] | Path = option(
        default="acdc", help="The shipped weights, or a file from `regcore train`."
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
        network = trained(SliceNetwork(), self.weights).to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        order = series.grid.slices_first
        grid = Grid(np.take(series.grid.shape, order), series.grid.affine[:, [*order, 3]])
        stacks = [frame.transpose(order) for frame in series.frames]
        detection = detect_heart(network, stacks[series.reference], grid, context.device)
        if detection is None:
            context.note(
                "The segmenter knows human short-axis cine images, and does not recognise these, so it takes no part."
            )
            return None
        probabilities, labels = _every_frame(network, stacks, series.reference, detection, context)
        back = [1 + axis for axis in np.argsort(order)]
        box = tuple(detection.crops[0].box[axis - 1] for axis in back)
        values = np.zeros((len(series), *series.grid.shape[::-1]), np.uint8).transpose(0, 3, 2, 1)  # NIfTI's order
        values[:, *box] = labels.transpose(0, *back)
        kept = probabilities.permute(0, 1, *(1 + axis for axis in back)).numpy()
        return Segmentation(values=values, names=STRUCTURES, probabilities=kept, box=box)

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


def _every_frame(
    network: SliceNetwork, stacks: Sequence[Array], reference: int, detection: Detection, context: Context
) -> tuple[Tensor, Array]:
    """(F, 3, Z, X, Y) probabilities and (F, Z, X, Y) labels in the detection's box.

    The fullest and the emptiest frame decide the ejection fraction, so they get test-time augmentation, like the
    reference.
    """
    probabilities = torch.zeros(len(stacks), *detection.probabilities[1:].shape, dtype=torch.float16)
    labels = np.zeros((len(stacks), *detection.labels.shape), np.uint8)
    (near,) = np.nonzero(np.convolve(detection.labels.any(axis=(1, 2)), np.ones(3))[1:-1])

    def segment_frame(frame: int, crops: list[Crop]) -> None:
        if frame == reference:
            found = detection.probabilities
        else:
            found = torch.zeros_like(detection.probabilities)
            found[:, near] = augmented_probabilities(network, crops, stacks[frame], detection.bright, near)
        labels[frame] = labels_of(found)
        # What was dropped as stray must not guide a solver either.
        probabilities[frame] = found[1:] * max_pool2d(torch.from_numpy(labels[frame] > 0).float(), 5, 1, 2)

    not_blank = [frame for frame, stack in enumerate(stacks) if stack.min() < stack.max()]
    for index in context.steps(len(not_blank), "finding the ventricles"):
        segment_frame(not_blank[index], detection.crops[:1] if len(not_blank) > 3 else detection.crops)
    sizes, augmented = (labels == CAVITY).sum(axis=(1, 2, 3)), {reference} if len(not_blank) > 3 else set(not_blank)
    while extremes := {pick(not_blank, key=sizes.__getitem__) for pick in (min, max)} - augmented:
        for frame in extremes:
            segment_frame(frame, detection.crops)
            sizes[frame] = (labels[frame] == CAVITY).sum()
        augmented |= extremes
    return probabilities, labels
