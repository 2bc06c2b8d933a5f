"""The `motion-unet` solver."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import torch

from regcore import Context, Domain, InputError, Series, Transform, component, option
from regcore_cine import methods
from regcore_cine.end_diastole import from_end_diastole, moved_to
from regcore_cine.network.examples import MotionExamples
from regcore_cine.network.field import PlaneWindows
from regcore_cine.network.network import MotionNetwork
from regcore_cine.network.prediction import predict
from regcore_cine.planes import Planes
from regcore_cine.simulator.heart import RestingHeart
from regcore_cine.tracking.rebased import with_reference
from regcore_heart.wall import Wall, wall_of
from regcore_standard.learning.loop import hold_out, learn
from regcore_standard.learning.schedule import Schedule
from regcore_standard.learning.weights import trained, write_tensors

_FEWEST_RINGS = 3  # of a stack; fewer show neither its taper nor its length


@component
class MotionSchedule(Schedule):
    """Its defaults stay when a spec sets some of the options."""

    batch_size: int = option(default=32, at_least=1, help="Examples in one batch.")
    learning_rate: float = option(default=5e-4, above=0, help="The largest; it falls along a cosine.")
    optimiser: Literal["adamw", "muon"] = option(default="muon", help="Muon learns from far fewer examples.")


@component
class MotionUNet:
    """A network that predicts the 3D motion of the left ventricle's wall, in each short-axis slice and frame.

    It knows the same images as the segmenter, and predicts nothing for a series that has no segmentation. The shipped
    weights learnt from simulated motion of ACDC's images, and carry its terms, CC BY-NC-SA 4.0.
    """

    weights: Literal["acdc"] | Path = option(
        default="acdc", help="The shipped weights, or a file from `regcore train`."
    )
    training: MotionSchedule = option(factory=MotionSchedule, help="For `regcore train` alone.")

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        if earlier is not None:
            raise InputError("`motion-unet` predicts the whole motion, so it must be the first stage")
        resting = from_end_diastole(series)
        context.method("")  # where it declines, the methods leave it out
        if series.segmentation is None or (wall := _short_axis_wall(resting)) is None:
            return PlaneWindows(empty=True).build(Domain.of(series))
        network = trained(MotionNetwork(), self.weights).to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        context.method(methods.of_network(self.weights))
        return with_reference(predict(network, resting, Planes.of(wall, series.grid), context), series.reference)

    def check_training(self) -> None:
        self.training.start(MotionNetwork, self.weights)

    def train(self, cases: Sequence[Series], out: Path, context: Context) -> None:
        if not any(case.labels for case in cases):
            raise InputError("the motion network learns from labelled stacks; give inputs and --labels NAME")
        hearts = []
        for index in context.steps(len(cases), "preparing hearts"):
            with suppress(InputError):
                hearts.append(RestingHeart.of(_at_fullest_drawn_frame(cases[index])))
        torch.manual_seed(context.seed)
        network = self.training.start(MotionNetwork, self.weights)
        if len(hearts) < 2:
            context.note(f"{network.kind} stays as it was: it needs two or more labelled short-axis stacks.")
            write_tensors(out, network.kind, network.state_dict(), epoch=0, seed=context.seed)
            return
        training, validation = map(MotionExamples, hold_out(hearts, self.training.validation_share, context.seed))
        learn(network, network.objective, (training, validation), self.training, out, context)


def _short_axis_wall(series: Series) -> Wall | None:
    try:
        wall = wall_of(series)
    except InputError:  # the analysis says what is wrong with the labels
        return None
    usable = wall.view == "short-axis" if series.grid.ndim == 2 else len(wall.centres) >= _FEWEST_RINGS
    return wall if usable and series.shares_grid else None


def _at_fullest_drawn_frame(case: Series) -> Series:
    drawn = [case.reference, *(case.labels.other_frames if case.labels else ())]
    cavities = {frame: cavity.sum() for frame in drawn if (cavity := case.mask("cavity", frame)) is not None}
    return moved_to(case, max(cavities, key=cavities.__getitem__, default=case.reference))
