"""The preprocessor that gives every frame the reference frame's contrast."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from regcore import component, option
from regcore_dtcmr.texture.shipped import Shipped
from regcore_standard.learning.schedule import Schedule

if TYPE_CHECKING:
    from regcore import Context, Series


@component
class ContrastSwap:
    """Redraw each frame's anatomy in the reference frame's contrast (Wang et al., equations 4 to 10)."""

    weights: Literal["texture"] | Path = option(
        default="texture", help="The shipped weights, or a file that `regcore train` wrote."
    )
    training: Schedule = option(factory=Schedule, help="How `regcore train` trains it.")
    aligner: Shipped | Path = option(
        default="denoised", help="The U-Net weights that align each pair for the training losses."
    )
    perceptual_weight: float = option(default=0.03, at_least=0, at_most=1e6, help="λ2; 0 needs no VGG16.")
    anatomy_weight: float = option(default=0.02, at_least=0, at_most=1e6, help="λ3, on the anatomy's cosine distance.")
    bottleneck_weight: float = option(
        default=1e-3, at_least=0, at_most=1e6, help="λ4, on the contrast code's capacity."
    )
    capacity_nats: float = option(
        default=4.0, at_least=0, at_most=1e6, help="What one cell of the contrast code may carry."
    )
    vgg_weights: Path | None = option(default=None, help="VGG16 as safetensors; downloaded if not given.")

    def check(self, series: Series) -> None:
        from regcore_dtcmr.texture.swapping import check

        check(self, series)

    def process(self, series: Series, context: Context) -> Series:
        from regcore_dtcmr.texture.swapping import process

        return process(self, series, context)

    def check_training(self) -> None:
        from regcore_dtcmr.texture.swapping import check_training

        check_training(self)

    def simulate(self, count: int | None, context: Context) -> list[Series]:
        from regcore_dtcmr.simulator.cohort import training_cases

        return training_cases(context, count)

    def train(self, cases: Sequence[Series], out: Path, context: Context) -> None:
        from regcore_dtcmr.texture.swapping import train

        train(self, cases, out, context)
