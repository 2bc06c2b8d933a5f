"""The `motion-unet` solver."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from regcore import Context, Domain, InputError, Series, Transform, component, option
from regcore_cine.end_diastole import from_end_diastole
from regcore_cine.network.examples import MotionExamples
from regcore_cine.network.field import PlaneWindows
from regcore_cine.network.network import MotionNetwork
from regcore_cine.network.prediction import predict
from regcore_cine.planes import Planes
from regcore_cine.simulator.heart import RestingHeart
from regcore_cine.tracking.rebased import with_reference
from regcore_heart.wall import wall_of
from regcore_standard.learning.loop import hold_out, learn
from regcore_standard.learning.schedule import Schedule
from regcore_standard.learning.weights import trained


@component
class MotionUNet:
    """Predicts the 3D motion of the left ventricle's wall from end-diastole, in each short-axis slice and frame."""

    weights: Literal["acdc"] | Path = option(
        default="acdc", help="The shipped weights, or a file from `regcore train`."
    )
    training: Schedule = option(
        factory=lambda: Schedule(batch_size=16, learning_rate=5e-4), help="For `regcore train` alone."
    )

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        resting = from_end_diastole(series)
        try:
            wall = wall_of(resting)
        except InputError:
            wall = None
        if wall is None or wall.view == "long-axis":
            return PlaneWindows(empty=True).build(Domain.of(series))
        network = trained(MotionNetwork(), self.weights).to(context.device, memory_format=torch.channels_last)
        return with_reference(predict(network, resting, Planes.of(wall, series.grid), context), series.reference)
