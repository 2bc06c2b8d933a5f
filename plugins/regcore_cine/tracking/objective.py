"""One level's loss, in variables that make it about equally curved in every direction."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from regcore_cine.tracking.atria import Atria
from regcore_cine.tracking.bending import Bending, orthonormal
from regcore_cine.tracking.matching import Matching
from regcore_cine.tracking.region import Region
from regcore_cine.tracking.tissue import Tissue

# Rough curvatures, per unit of heart: of the match per mm² moved, and of the wall's volume per unit of stiffness.
_MATCH_CURVATURE = 1e-4
_WALL_CURVATURE = 0.02
_SLICE_STIFFNESS = 0.3


class Objective:
    """Takes a flat vector of changes from `start`, one for each wave and then one for each of the free contractions."""

    def __init__(self, region: Region, matching: Matching, tissue: Tissue, bending: Bending, start: Tensor) -> None:
        self.matching, self.tissue, self.bending, self.start = matching, tissue, bending, start
        self.atria = Atria(region, matching.spectrum)
        self.heart_size = float(region.heart.sum()) * math.prod(region.grid.spacing[-region.grid.ndim :])
        spectrum = matching.spectrum
        mass, slopes = spectrum.mass[..., None, None], spectrum.slopes[..., None]
        wall, every_slope = (
            _WALL_CURVATURE * (tissue.stiffness if region.grid.ndim == 3 else _SLICE_STIFFNESS),
            slopes.sum(dim=3, keepdim=True),
        )
        curvature = 2 * (bending.weights + bending.restraint) + mass * (
            _MATCH_CURVATURE + wall * (slopes + 0.3 * every_slope)
        )
        self.scale = (self.heart_size / curvature).sqrt()
        if region.grid.ndim == 3 and not matching.level.seeks_descent:
            self.scale[..., 0, :] = 0
        unbent = mass * (_MATCH_CURVATURE + 0.2 * wall * every_slope)
        self.shortcuts = orthonormal(bending.contractions, unbent / self.heart_size).flatten(0, 3)

    def origin(self) -> Tensor:
        return self.start.new_zeros(sum(self.shortcuts.shape) * self.start.shape[-1])

    def amplitudes(self, vector: Tensor) -> Tensor:
        waves, contractions = vector.view(-1, self.start.shape[-1]).split(list(self.shortcuts.shape))
        shortcut = (self.shortcuts @ contractions).view_as(self.start)
        return torch.addcmul(self.start + shortcut, self.scale, waves.view_as(self.start))

    def __call__(self, vector: Tensor) -> tuple[float, Tensor]:
        amplitudes = self.amplitudes(vector)
        motion = self.atria(amplitudes)
        values, gradients = zip(self.matching(motion), self.tissue(motion), self.bending(amplitudes), strict=True)
        gradient = (self.atria.pull_back(gradients[0] + gradients[1]) + gradients[2]) / self.heart_size
        parts = [(gradient * self.scale).flatten(0, 3), self.shortcuts.T @ gradient.flatten(0, 3)]
        return float(sum(values)) / self.heart_size, torch.cat(parts).flatten()
