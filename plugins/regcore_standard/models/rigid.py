"""Rigid motions about the domain's centre."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from regcore import Domain, component
from regcore_standard.models.translation import ShiftField, Translation


@component
class Rigid(Translation):
    """A rotation and a shift for each frame."""

    @property
    def in_words(self) -> str:
        return "a rigid map"

    def build(self, domain: Domain) -> RigidField:
        return RigidField(self, domain)


class RigidField(ShiftField):
    """`turn_mm` is (F, D, D): below its diagonal, the angles in radians times `radius_mm`."""

    def __init__(self, model: Translation, domain: Domain) -> None:
        super().__init__(model, domain)
        self.turn_mm = nn.Parameter(torch.diag_embed(self.shift_mm.detach()))

    def gradient(self, frames: Tensor) -> Tensor:
        turn = self.turn_mm[frames].tril(-1) / self.radius_mm
        return torch.matrix_exp(turn - turn.mT) - torch.eye(turn.shape[-1]).to(turn)
