"""The `diffusion-unet` segmenter."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from regcore import component, option
from regcore_standard.learning.schedule import Schedule

if TYPE_CHECKING:
    from regcore import Context, Segmentation, Series


@component
class DiffusionUNet:
    """A U-Net that labels each slice from the mean of its registered frames."""

    sees_registered: ClassVar[bool] = True

    weights: Literal["acdc"] | Path = option(
        default="acdc", help="The shipped weights, or a file from `regcore train`."
    )
    training: Schedule = option(
        factory=lambda: Schedule(batch_size=16, learning_rate=5e-4), help="For `regcore train` alone."
    )

    def segment(self, series: Series, context: Context) -> Segmentation | None:
        from regcore_dtcmr.segmentation.search import find_walls

        return find_walls(series, self.weights, context)

    def check_training(self) -> None:
        from regcore_dtcmr.segmentation.network import WallNetwork

        self.training.start(WallNetwork, self.weights)

    def train(self, cases: Sequence[Series], out: Path, context: Context) -> None:
        from regcore_dtcmr.segmentation.examples import train

        train(cases, self.training, self.weights, out, context)
