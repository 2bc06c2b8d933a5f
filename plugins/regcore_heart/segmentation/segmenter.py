"""The `short-axis-unet` segmenter."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch

from regcore import Context, InputError, Segmentation, Series, component, option
from regcore_heart.segmentation.examples import Examples
from regcore_heart.segmentation.network import STRUCTURES, SliceNetwork
from regcore_standard.learning.loop import Schedule, hold_out, learn


@component
class ShortAxisUNet:
    """A U-Net that labels each slice from it and its two neighbours."""

    weights: Literal["acdc"] | Path = option(
        default="acdc", help="The shipped weights, or a file from `regcore train`."
    )
    training: Schedule = option(
        factory=lambda: Schedule(batch_size=16, learning_rate=5e-4), help="For `regcore train` alone."
    )

    def segment(self, series: Series, context: Context) -> Segmentation | None:
        return None

    def check_training(self) -> None:
        self.training.start(SliceNetwork, self.weights)

    def train(self, cases: Sequence[Series], out: Path, context: Context) -> None:
        if len(cases) < 2:
            raise InputError("the segmenter needs two or more labelled cases, as one is held out for validation")
        for index, case in enumerate(cases):
            if lacking := [name.replace("_", " ") for name in STRUCTURES if case.mask(name) is None]:
                raise InputError(
                    f"the segmenter learns three structures, and input {index} has no {' or '.join(lacking)}; "
                    "name the label files beside each input with --labels NAME"
                )
        training, validation = hold_out(cases, self.training.validation_share, context.seed)
        torch.manual_seed(context.seed)
        network = self.training.start(SliceNetwork, self.weights)
        sets = Examples(training, varied=True), Examples(validation, varied=False)
        learn(network, network.objective, sets, self.training, out, context)
