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

_SURVEY_PER_CELL, _CHECKED_PER_CELL = 1.5, 4  # points along each axis
# J: below which the survey looks closer; at the checked points, enough to stay above 0 between them; what it is
# raised to; and below which a point is watched meanwhile.
_SUSPECT_VOLUME, _LEAST_VOLUME, _RAISED_VOLUME, _WATCHED_VOLUME = 0.3, 0.015, 0.04, 0.1
_ROUNDS, _STEPS = 10, 15
_STEP_IN_CELLS = 0.03
_POINTS_PER_SLAB = 2**15


def unfold(field: ModeField) -> None:
    """Change the control points, as little as may be, until J is above 0 everywhere and in every frame."""
    gaps, device = field.lattice.spacing_mm, field.centre.device
    lengths = [2 * (half + field.fade_mm) for half in field.half_mm]
    survey, everywhere = (
        [
            centred(round(length * count / gap) + 1, gap / count, device)
            for length, gap in zip(lengths, gaps, strict=True)
        ]
        for count in (_SURVEY_PER_CELL, _CHECKED_PER_CELL)
    )
    suspects = _small_volumes(field, survey, _SUSPECT_VOLUME)[0]
    if not suspects.numel():
        return
    positions = [
        along[(along > own.min() - gap) & (along < own.max() + gap)]
        for along, own, gap in zip(everywhere, suspects, gaps, strict=True)
    ]
    for _ in range(_ROUNDS):
        local, volumes = _small_volumes(field, positions, _WATCHED_VOLUME)
        if not (volumes < _LEAST_VOLUME).any():
            return
        _raise_volumes(field, local.T, torch.nonzero(volumes.amin(dim=1) < _RAISED_VOLUME)[:, 0])


def _small_volumes(field: ModeField, positions: list[Tensor], limit: float) -> tuple[Tensor, Tensor]:
    """The (D, N) points of a raster where J is below a limit in some frame, and its (F, N) values there."""
    rows = max(1, _POINTS_PER_SLAB // math.prod(map(len, positions[1:])))
    slabs = [_in_slab(field, [part, *positions[1:]], limit) for part in positions[0].split(rows)]
    local, volumes = (torch.cat(parts, dim=1) for parts in zip(*slabs, strict=True))
    return local, volumes


def _in_slab(field: ModeField, positions: list[Tensor], limit: float) -> tuple[Tensor, Tensor]:
    axes = range(len(positions))
    matrices = [[field.faded_matrix(axis, positions[axis], int(axis == along)) for axis in axes] for along in axes]
    gradients = torch.stack([filtered(field.coefficients, each).flatten(2) for each in matrices], dim=2)
    # J is at least (1 − ‖∇u‖)ᴰ, which rules out most places for all frames at once.
    bound = field.courses.abs().amax(dim=0) @ gradients.square().sum(dim=(1, 2)).sqrt()
    (places,) = torch.nonzero(bound > 1 - limit ** (1 / len(axes)), as_tuple=True)
    steep, identity = gradients[..., places], torch.eye(len(axes)).to(gradients)[..., None]
    volumes = determinant((torch.tensordot(field.courses, steep, 1) + identity).movedim(3, 1))
    watched = volumes.amin(dim=0) < limit
    return torch.cartesian_prod(*positions)[places[watched]].T, volumes[:, watched]


def _raise_volumes(field: ModeField, local: Tensor, frames: Tensor) -> None:
    def shortfall() -> Tensor:
        gradients = field.with_gradient(local, frames)[1] + torch.eye(local.shape[1]).to(local)
        return (_RAISED_VOLUME - determinant(gradients)).relu().square().sum()

    step_size = _STEP_IN_CELLS * min(field.lattice.spacing_mm)
    deque(LBFGS().steps(shortfall, [field.coefficients.requires_grad_()], _STEPS, step_size), maxlen=0)
