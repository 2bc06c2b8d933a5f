"""Translations, rigid motions and affine maps about the domain's centre, one for each frame."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from regcore import Domain, Field
from regcore_standard.models.families import Affine, Translation


class ShiftField(Field):
    """`shift_mm` is (F, D) in local coordinates."""

    def __init__(self, model: Translation, domain: Domain) -> None:
        super().__init__(model, domain)
        self.shift_mm = nn.Parameter(torch.zeros(domain.frame_count, domain.grid.ndim))
        # Matrices are stored as the motion that they cause at this distance, so one step size suits all.
        self.radius_mm = float(domain.grid.extent.max()) / 2

    def gradient(self, frames: Tensor) -> Tensor:
        """(F, D, D): the matrix less the identity."""
        return torch.diag_embed(torch.zeros_like(self.shift_mm[frames]))

    def displacement(self, local: Tensor, frames: Tensor) -> Tensor:
        return local @ self.gradient(frames).mT + self.shift_mm[frames, None]

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        return self.with_jacobian(points, frames)[0]

    def with_jacobian(self, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """One product in world axes, with the points last: for a whole image that is ten times as fast."""
        to_world = self._bases(frames).mT
        change = to_world @ self.gradient(frames) @ self.basis
        offset = to_world @ self.shift_mm[frames, :, None] - change @ self.centre[:, None]
        matrix = change + torch.eye(3).to(change)
        moved = torch.baddbmm(offset, matrix, points.mT.expand(len(frames), -1, -1)).mT
        return moved, matrix[:, None].expand(-1, points.shape[-2], -1, -1)


class RigidField(ShiftField):
    def __init__(self, model: Translation, domain: Domain) -> None:
        super().__init__(model, domain)
        self.turn_mm = nn.Parameter(torch.diag_embed(self.shift_mm.detach()))

    def gradient(self, frames: Tensor) -> Tensor:
        turn = self.turn_mm[frames].tril(-1) / self.radius_mm
        return torch.matrix_exp(turn - turn.mT) - torch.eye(turn.shape[-1]).to(turn)


class AffineField(ShiftField):
    def __init__(self, model: Translation, domain: Domain) -> None:
        super().__init__(model, domain)
        self.matrix_mm = nn.Parameter(torch.diag_embed(self.shift_mm.detach()))

    def gradient(self, frames: Tensor) -> Tensor:
        return self.matrix_mm[frames] / self.radius_mm


def translation_from(domain: Domain, shifts: ArrayLike) -> ShiftField:
    """The translation by (F, 3) shifts in RAS mm. On a slice, only their part within its plane is kept."""
    field = ShiftField(Translation(), domain)
    field.shift_mm.data.copy_(torch.from_numpy(np.asarray(shifts) @ domain.grid.basis.T))
    return field


def affine_from(domain: Domain, matrices: ArrayLike) -> AffineField:
    """The transform whose (F, 4, 4) matrices take reference points into each frame, in RAS mm."""
    change = (np.asarray(matrices) - np.eye(4))[:, :3]
    basis, field = domain.grid.basis, AffineField(Affine(), domain)
    field.shift_mm.data.copy_(torch.from_numpy(change @ np.append(domain.grid.centre, 1) @ basis.T))
    field.matrix_mm.data.copy_(torch.from_numpy(basis @ change[..., :3] @ basis.T * field.radius_mm))
    return field
