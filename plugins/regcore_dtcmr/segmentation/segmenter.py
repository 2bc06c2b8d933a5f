"""The `diffusion-unet` segmenter."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import torch

from regcore import Array, Context, Grid, Segmentation, Series, component, option
from regcore_dtcmr.analysis.gradients import flow_term, gradients_of
from regcore_dtcmr.segmentation.checks import CERTAINTY
from regcore_dtcmr.segmentation.detection import detect_wall
from regcore_dtcmr.segmentation.examples import SimulatedMeans
from regcore_dtcmr.segmentation.network import WallNetwork
from regcore_heart.segmentation.examples import require_labelled
from regcore_heart.structures import STRUCTURES
from regcore_standard.learning.loop import hold_out, learn
from regcore_standard.learning.schedule import Schedule
from regcore_standard.learning.weights import learning_in_words, trained


@component
class DiffusionUNet:
    """A U-Net that labels each slice from the mean of its registered frames.

    Its certainty is the overlap of a structure's mask with its probability, stretched so that ¼ counts as 0 and ¾ as 1.
    It gives no wall under 0.7, or under 0.8 with no right ventricle. A right ventricle under 0.65 is left out, so that
    slice does not anchor the sectors.
    """

    sees_registered: ClassVar[bool] = True

    weights: Literal["acdc"] | Path = option(
        default="acdc", help="The shipped weights, or a file from `regcore train`."
    )
    training: Schedule = option(
        factory=lambda: Schedule(batch_size=16, learning_rate=5e-4), help="For `regcore train` alone."
    )

    @property
    def in_words(self) -> str:
        learnt = learning_in_words(self.weights, "images simulated on ACDC's anatomy (Bernard et al. 2018)")
        return f"a U-Net (Ronneberger et al. 2015) that sees the mean of each slice's registered frames and {learnt}"

    @torch.no_grad()
    def segment(self, series: Series, context: Context) -> Segmentation | None:
        network = trained(WallNetwork(), self.weights).to(context.device)
        order = series.grid.slices_first
        means = _mean_image(series).transpose(order)
        grid = Grid((1, *means.shape[1:]), series.grid.affine[:, [*order, 3]])
        labels, certainty = np.zeros(means.shape, np.uint8), np.zeros(len(means))
        for index in context.steps(len(means), "finding the wall"):
            if detection := detect_wall(network, means[index, None], grid, context.device):
                labels[index], certainty[index] = detection.labels[0], detection.certainty
        if not labels.any():
            context.note("No left ventricular wall was found: the segmenter knows short-axis diffusion images.")
            return None
        context.note(
            "The wall was found by a network that learnt from simulated images. regcore review DIR corrects it."
        )
        return Segmentation(
            values=np.broadcast_to(labels.transpose(np.argsort(order)), (len(series), *series.grid.shape)),
            names=STRUCTURES,
            facts={CERTAINTY: np.tile(certainty, (len(series), 1))},
        )

    def check_training(self) -> None:
        self.training.start(WallNetwork, self.weights)

    def train(self, cases: Sequence[Series], out: Path, context: Context) -> None:
        require_labelled(cases)
        training, validation = hold_out(cases, self.training.validation_share, context.seed)
        torch.manual_seed(context.seed)
        network = self.training.start(WallNetwork, self.weights)
        sets = SimulatedMeans(training), SimulatedMeans(validation)
        learn(network, network.objective, sets, self.training, out, context)


def _mean_image(series: Series) -> Array:
    """(X, Y, Z), without the lowest b-value if there are others: there, bright blood hides the wall's inner edge."""
    weights = 1 - flow_term(gradients[0]) if (gradients := gradients_of(series)) else np.zeros(len(series))
    weights = weights / weights.sum() if weights.any() else np.full(len(series), 1 / len(series))
    return np.asarray(sum(weight * frame for weight, frame in zip(weights, series.frames, strict=True)), np.float32)
