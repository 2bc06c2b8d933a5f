"""Affine maps about the domain's centre."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from regcore import Domain, component
from regcore_standard.models.translation import ShiftField, Translation


@component
class Affine(Translation):
    """A matrix and a shift for each frame."""

    @property
    def in_words(self) -> str:
        return "an affine map"

    def build(self, domain: Domain) -> AffineField:
        return AffineField(self, domain)


class AffineField(ShiftField):
    """`matrix_mm` is (F, D, D) in local axes: the matrix less the identity, times `radius_mm`."""

    def __init__(self, model: Translation, domain: Domain) -> None:
        super().__init__(model, domain)
        self.matrix_mm = nn.Parameter(torch.diag_embed(self.shift_mm.detach()))

    def gradient(self, frames: Tensor) -> Tensor:
        return self.matrix_mm[frames] / self.radius_mm


def affine_from(domain: Domain, matrices: ArrayLike) -> AffineField:
    """The transform whose (F, 4, 4) matrices take reference points into each frame, in RAS mm."""
    change = (np.asarray(matrices) - np.eye(4))[:, :3]
    basis, field = domain.grid.basis, AffineField(Affine(), domain)
    field.shift_mm.data.copy_(torch.from_numpy(change @ np.append(domain.grid.centre, 1) @ basis.T))
    field.matrix_mm.data.copy_(torch.from_numpy(basis @ change[..., :3] @ basis.T * field.radius_mm))
    return field
