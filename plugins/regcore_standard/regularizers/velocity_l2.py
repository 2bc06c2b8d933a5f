"""A pull towards no motion, for models that have a velocity."""

from __future__ import annotations

from typing import ClassVar

from torch import Tensor

from regcore import Context, Penalty, Series, Step, component, option


@component
class VelocityL2:
    """weight · mean |v|², for the stationary velocity v in millimetres."""

    needs_velocity: ClassVar[bool] = True

    weight: float = option(default=1e-5, at_least=0, help="Against the loss.")

    @property
    def in_words(self) -> str:
        return "the velocity's size" if self.weight else ""

    def prepare(self, series: Series, context: Context) -> Penalty:
        def penalty(step: Step) -> Tensor:
            velocity = step.field.velocity(step.field.to_local(step.points), step.frames)
            return self.weight * step.mean(velocity.square().sum(dim=-1))

        return penalty
