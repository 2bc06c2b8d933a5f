"""Pairing the reference's intensities with each frame's, at points or in patches, for any loss."""

from __future__ import annotations

from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from regcore import InputError, Loss, Series, Step
from regcore_standard.losses.weighting import weighted_loss, window_of
from regcore_standard.solvers.pyramid import PyramidLevel

_MOST_SAMPLES = 2**26  # in one step; each takes about 100 bytes with its gradients
_LEAST_OVERLAP = 0.02


class Matcher:
    """A loss at one resolution level."""

    def __init__(self, loss: Loss, level: PyramidLevel, series: Series, device: torch.device) -> None:
        self._loss, self._level, self._reference = loss, level, torch.tensor([series.reference], device=device)
        self._points = self._fixed = torch.empty(0)
        self._overlaps = torch.zeros(2, len(series), device=device)  # the sum, and the count
        grid, window = series.grid, window_of(loss)
        steps = np.array(list(product(np.arange(window) - (window - 1) / 2, repeat=grid.ndim)))
        # Across thick slices a patch stays local, rather than spanning much of the stack.
        apart_mm = grid.spacing[list(grid.axes)].clip(level.voxel_mm, 2 * level.voxel_mm)
        offsets = torch.tensor(steps * apart_mm @ grid.basis, dtype=torch.float32, device=device)
        self._stencil = pad(offsets, (0, 1), value=1)

    def __call__(self, step: Step) -> Tensor:
        """The loss at a step's points. Those that leave a frame say nothing about it, and have no weight."""
        fixed, moved, weights = self.samples(step)
        return weighted_loss(self._loss, fixed.expand_as(moved), moved, weights)

    def samples(self, step: Step) -> tuple[Tensor, Tensor, Tensor]:
        """The reference's (1, N, K) intensities, the (F, N, K) of the step's frames, and their (F, N) weights.

        A patch follows the transform's tangent at its centre, so the model is evaluated once a patch.
        """
        points, frames, patch = step.points, step.frames, len(self._stencil)
        if (count := len(frames) * len(points) * patch) > _MOST_SAMPLES:
            raise InputError(
                f"one step would compare {count:,} samples, and the limit is {_MOST_SAMPLES:,}; "
                "lower the sampler's points, the loss's window or frames_per_step"
            )
        if points is not self._points:
            here = torch.cat([torch.eye(3).to(points).expand(len(points), 3, 3), points[..., None]], dim=-1)
            self._points, self._fixed = points, self._level.read_patches(self._reference, here[None], self._stencil)
        if patch == 1:
            centres = step.moved
            moved = self._level.read(frames, centres)[..., None]
        else:
            centres, jacobians = step.transform.with_jacobian(points, frames)
            moved = self._level.read_patches(frames, torch.cat([jacobians, centres[..., None]], dim=-1), self._stencil)
        stays = self._level.contains(frames, centres.detach()).to(moved)
        self._overlaps[:, frames] += torch.stack([stays.mean(dim=1), stays.new_ones(len(frames))])
        return self._fixed, moved, stays if step.weights is None else stays * step.weights

    def lost_frames(self) -> list[int]:
        """Those that have hardly overlapped the reference since this was last asked."""
        lost = torch.nonzero(self._overlaps[0] < _LEAST_OVERLAP * self._overlaps[1]).flatten().tolist()
        self._overlaps.zero_()
        return list(lost)
