"""Pairing the reference's intensities with each frame's, at points or in patches, for any loss."""

from __future__ import annotations

from itertools import product

import numpy as np
import torch
from torch import Tensor

from regcore import Loss, Series, Transform
from regcore_standard.solvers.pyramid import Level


class Matcher:
    """A loss at one resolution level."""

    def __init__(self, loss: Loss, level: Level, series: Series, device: torch.device) -> None:
        self._loss, self._level, self._reference = loss, level, series.reference
        self._offsets = None
        if window := getattr(loss, "window", None):
            grid = series.grid
            steps = np.array(list(product(np.arange(window) - (window - 1) / 2, repeat=grid.ndim)))
            # Across thick slices a patch stays local, rather than spanning much of the stack.
            apart_mm = grid.spacing[list(grid.axes)].clip(level.voxel_mm, 2 * level.voxel_mm)
            self._offsets = torch.tensor(steps * apart_mm @ grid.basis, dtype=torch.float32, device=device)

    def __call__(self, transform: Transform, points: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The loss at (N, 3) reference points, and the (F,) share of them that stay in each frame.

        `frames` is on the CPU. A patch follows the transform's tangent at its centre, so the model is evaluated
        once a patch. Points that leave a frame say nothing about it: others that stay take their place.
        """
        which, frames = frames.tolist(), frames.to(points.device, non_blocking=True)
        if self._offsets is None:
            centres = transform(points, frames)
            here, there = points[:, None], centres[:, :, None]
        else:
            centres, jacobians = transform.with_jacobian(points, frames)
            here, there = points[:, None] + self._offsets, centres[:, :, None] + (jacobians @ self._offsets.T).mT
        fixed = self._level.read([self._reference], here[None])[0]
        moved = self._level.read(which, there)
        stays = self._level.contains(which, centres.detach())
        kept = _only(stays)
        moved = moved.gather(1, kept[..., None].expand_as(moved))
        return self._loss(fixed[kept], moved), stays.float().mean(dim=1)


def _only(chosen: Tensor) -> Tensor:
    """(F, N) indices of each row's true entries, repeated to fill the row, so that no shape depends on the data."""
    counts = chosen.cumsum(dim=1)
    ranks = torch.arange(chosen.shape[1], device=chosen.device) % counts[:, -1:].clamp(min=1) + 1
    return torch.searchsorted(counts, ranks).clamp(max=chosen.shape[1] - 1)
