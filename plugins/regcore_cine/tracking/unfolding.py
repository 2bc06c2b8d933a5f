"""Removing the few folds that slip between a barrier's sample points, as where a cavity closes."""

from __future__ import annotations

import math
from collections import deque

import torch
from torch import Tensor

from regcore_cine.tracking.modes import ModeField
from regcore_standard.minimisers.lbfgs import LBFGS
from regcore_standard.numerics.determinants import determinant
from regcore_standard.numerics.separable import centred, filtered

_POINTS_PER_CELL, _POINTS_IN_FADE = 2, 3
# J at the checked points: enough to stay above 0 between them; what it is raised to; below which it is watched.
_LEAST_VOLUME, _RAISED_VOLUME, _WATCHED_VOLUME = 0.04, 0.065, 0.12
_ROUNDS, _STEPS = 10, 15
_STEP_IN_CELLS = 0.03
_POINTS_PER_SLAB = 2**15


def unfold(field: ModeField) -> None:
    """Change the control points, as little as may be, until J is above 0 everywhere and in every frame."""
    positions = [_checked_positions(field, axis) for axis in range(len(field.half_mm))]
    rows = max(1, _POINTS_PER_SLAB // math.prod(map(len, positions[1:])))
    for _ in range(_ROUNDS):
        slabs = [_least_volumes(field, [part, *positions[1:]]) for part in positions[0].split(rows)]
        local, volumes = (torch.cat(parts, dim=1) for parts in zip(*slabs, strict=True))
        if not (volumes < _LEAST_VOLUME).any():
            return
        _raise_volumes(field, local.T, torch.nonzero(volumes.amin(dim=1) < _RAISED_VOLUME)[:, 0])


def _checked_positions(field: ModeField, axis: int) -> Tensor:
    gap, half = field.lattice.spacing_mm[axis] / _POINTS_PER_CELL, field.half_mm[axis]
    inside = centred(round(2 * half / gap) + 1, gap, field.centre.device)
    fading = half + field.fade_mm * torch.linspace(0.1, 0.9, _POINTS_IN_FADE).to(inside)
    return torch.cat([-fading, inside, fading])


def _least_volumes(field: ModeField, positions: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The (D, N) points of a raster where J is small in some frame, and its (F, N) values there."""
    axes = range(len(positions))
    matrices = [[field.faded_matrix(axis, positions[axis], int(axis == along)) for axis in axes] for along in axes]
    gradients = torch.stack([filtered(field.coefficients, each).flatten(2) for each in matrices], dim=2)
    # J is at least (1 − ‖∇u‖)ᴰ, which rules out most places for all frames at once.
    bound = field.courses.abs().amax(dim=0) @ gradients.square().sum(dim=(1, 2)).sqrt()
    (places,) = torch.nonzero(bound > 1 - _WATCHED_VOLUME ** (1 / len(axes)), as_tuple=True)
    steep, identity = gradients[..., places], torch.eye(len(axes)).to(gradients)[..., None]
    volumes = determinant((torch.tensordot(field.courses, steep, 1) + identity).movedim(3, 1))
    watched = volumes.amin(dim=0) < _WATCHED_VOLUME
    return torch.cartesian_prod(*positions)[places[watched]].T, volumes[:, watched]


def _raise_volumes(field: ModeField, local: Tensor, frames: Tensor) -> None:
    def shortfall() -> Tensor:
        gradients = field.with_gradient(local, frames)[1] + torch.eye(local.shape[1]).to(local)
        return (_RAISED_VOLUME - determinant(gradients)).relu().square().sum()

    step_size = _STEP_IN_CELLS * min(field.lattice.spacing_mm)
    deque(LBFGS().steps(shortfall, [field.coefficients.requires_grad_()], _STEPS, step_size), maxlen=0)
