"""The model whose parameters a U-Net predicts from the images."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from regcore import Loss, component, option
from regcore_dtcmr.texture.shipped import Shipped
from regcore_standard.learning.schedule import Schedule
from regcore_standard.losses.nmi import NMI
from regcore_standard.models.families import BSplineVelocity

if TYPE_CHECKING:
    from regcore import Context, Domain, Field, Series


@component
class VelocityUNet:
    """A stationary B-spline velocity for each frame of a slice (Wang et al., equations 11 to 13)."""

    has_velocity: ClassVar[bool] = True

    weights: Shipped | Path = option(
        default="noisy",
        help="The shipped weights for frames as read, after `pca`, or after `contrast-vae` too; or your own file.",
    )
    training: Schedule = option(factory=Schedule, help="How `regcore train` trains it.")
    loss: Loss = option(factory=lambda: NMI(sigma_bins=0.8), help="What counts as a match in training.")
    velocity_weight: float = option(
        default=0.1, at_least=0, at_most=1e6, help="λ, on the mean squared velocity in half image widths."
    )
    smoothness_weight: float = option(
        default=3.0, at_least=0, at_most=1e6, help="On the velocity's mean squared gradient."
    )

    def check(self, series: Series) -> None:
        from regcore_dtcmr.texture.prediction import check

        check(self, series)

    def step_size(self, voxel_mm: float) -> float:

        return BSplineVelocity().step_size(voxel_mm)

    def build(self, domain: Domain) -> Field:
        from regcore_dtcmr.texture.prediction import build

        return build(self, domain)

    def initialise(self, field: Field, series: Series, context: Context) -> None:
        from regcore_dtcmr.texture.prediction import predict

        predict(self, field, series, context)

    def check_training(self) -> None:
        from regcore_dtcmr.texture.unet import VelocityNetwork

        self.training.start(VelocityNetwork, self.weights)

    def simulate(self, count: int | None, context: Context) -> list[Series]:
        from regcore_dtcmr.simulator.cohort import training_cases

        return training_cases(context, count)

    def train(self, cases: Sequence[Series], out: Path, context: Context) -> None:
        from regcore_dtcmr.texture.prediction import train

        train(self, cases, out, context)
