"""Translations, and what the other linear models share with them."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from regcore import Domain, Field, component
from regcore_standard.models import STEP_VOXELS


@component
class Translation:
    """One shift for each frame."""

    @property
    def in_words(self) -> str:
        return "a translation"

    def step_size(self, voxel_mm: float) -> float:
        return STEP_VOXELS * voxel_mm

    def build(self, domain: Domain) -> ShiftField:
        return ShiftField(self, domain)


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


def translation_from(domain: Domain, shifts: ArrayLike) -> ShiftField:
    """The translation by (F, 3) shifts in RAS mm. On a slice, only their part within its plane is kept."""
    field = ShiftField(Translation(), domain)
    field.shift_mm.data.copy_(torch.from_numpy(np.asarray(shifts) @ domain.grid.basis.T))
    return field
