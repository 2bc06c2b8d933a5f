"""The `short-axis-unet` segmenter's options."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from regcore import component, option
from regcore_standard.learning.schedule import Schedule

if TYPE_CHECKING:
    from regcore import Context, Segmentation, Series, Study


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

    def segment(self, series: Series, context: Context) -> Segmentation | None:
        from regcore_heart.segmentation.frames import segment

        return segment(self.weights, series, context)

    def segment_study(self, study: Study, context: Context) -> dict[str, Segmentation | None]:
        """The main series alone. The others are long-axis views, which the network does not know."""
        return {study.main: self.segment(study.main_series, context)} if study.main_series.segmentation is None else {}

    def check_training(self) -> None:
        from regcore_heart.segmentation.network import SliceNetwork

        self.training.start(SliceNetwork, self.weights)

    def train(self, cases: Sequence[Series], out: Path, context: Context) -> None:
        from regcore_heart.segmentation.training import train

        train(self.training, self.weights, cases, out, context)
