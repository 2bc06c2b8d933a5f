"""Removing the few folds that slip between a barrier's sample points, as where a cavity closes."""

from __future__ import annotations

from collections import deque

import torch
from torch import Tensor

from regcore_cine.tracking.field import ModeField
from regcore_standard.minimisers.lbfgs import LBFGS
from regcore_standard.numerics.determinants import determinant
from regcore_standard.numerics.separable import centred, filtered

_POINTS_PER_CELL, _POINTS_IN_FADE = 3, 5
# J at the checked points: enough to stay above 0 between them; what it is raised to; below which it is watched.
_LEAST_VOLUME, _RAISED_VOLUME, _WATCHED_VOLUME = 0.015, 0.04, 0.1
_ROUNDS, _STEPS = 10, 15
_STEP_IN_CELLS = 0.03


def unfold(field: ModeField) -> None:
    """Change the control points, as little as may be, until J is above 0 everywhere and in every frame."""
    positions = [_checked_positions(field, axis) for axis in range(len(field.half_mm))]
    for _ in range(_ROUNDS):
        places, volumes = _least_volumes(field, positions)
        if not (volumes < _LEAST_VOLUME).any():
            return
        watched = places[volumes.amin(dim=0) < _WATCHED_VOLUME]
        indices = torch.unravel_index(watched, [len(along) for along in positions])
        local = torch.stack([along[index] for along, index in zip(positions, indices, strict=True)], dim=1)
        _raise_volumes(field, local, torch.nonzero(volumes.amin(dim=1) < _RAISED_VOLUME)[:, 0])


def _checked_positions(field: ModeField, axis: int) -> Tensor:
    gap, half = field.lattice.spacing_mm[axis] / _POINTS_PER_CELL, field.half_mm[axis]
    inside = centred(round(2 * half / gap) + 1, gap, field.centre.device)
    fading = half + field.fade_mm * torch.linspace(0.1, 0.9, _POINTS_IN_FADE).to(inside)
    return torch.cat([-fading, inside, fading])


def _least_volumes(field: ModeField, positions: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The (N,) places in the flattened raster where J may be small, and its (F, N) values there."""
    axes = range(len(positions))
    matrices = [[field.faded_matrix(axis, positions[axis], int(axis == along)) for axis in axes] for along in axes]

    def gradient(mode: Tensor) -> Tensor:
        """(D, D, raster). Those of all the modes would be the largest array of a run."""
        return torch.stack([filtered(mode, each).flatten(1) for each in matrices], dim=1)

    # J is at least (1 − ‖∇u‖)ᴰ, which rules out most places for all frames at once.
    norms = torch.stack([gradient(mode).square_().sum(dim=(0, 1)).sqrt() for mode in field.coefficients])
    bound = field.courses.abs().amax(dim=0) @ norms
    (places,) = torch.nonzero(bound > 1 - _WATCHED_VOLUME ** (1 / len(axes)), as_tuple=True)
    steep = torch.stack([gradient(mode)[..., places] for mode in field.coefficients])
    identity = torch.eye(len(axes)).to(steep)[..., None]
    volumes = [determinant((torch.tensordot(shares, steep, 1) + identity).movedim(2, 0)) for shares in field.courses]
    return places, torch.stack(volumes)


def _raise_volumes(field: ModeField, local: Tensor, frames: Tensor) -> None:
    def shortfall() -> Tensor:
        gradients = field.with_gradient(local, frames)[1] + torch.eye(local.shape[1]).to(local)
        return (_RAISED_VOLUME - determinant(gradients)).relu().square().sum()

    step_size = _STEP_IN_CELLS * min(field.lattice.spacing_mm)
    deque(LBFGS().steps(shortfall, [field.coefficients.requires_grad_()], _STEPS, step_size), maxlen=0)
