"""Moving arrays of points through any transform, forwards and backwards, in bounded memory."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from regcore.data.grid import Array
from regcore.errors import InputError
from regcore.transforms.transform import Transform

POINTS_PER_CHUNK = 2**16
INVERSE_TOLERANCE_MM = 1e-3
NEWTON_STEPS = 60


def _chunks(points: ArrayLike, frame_count: int) -> Sequence[Tensor]:
    if np.size(points) and np.shape(points)[-1:] != (3,):
        raise InputError(f"points need three coordinates each, in shape (N, 3), not {np.shape(points)}")
    if not frame_count:
        raise InputError("give at least one frame")
    rows = torch.from_numpy(np.asarray(points).astype(np.float32).reshape(-1, 3))
    return torch.split(rows, max(1, POINTS_PER_CHUNK // frame_count))


@torch.no_grad()
def move_points(transform: Transform, points: ArrayLike, frames: Sequence[int]) -> Array:
    """(F, N, 3): where (N, 3) reference points lie in each frame."""
    which = torch.tensor(list(frames))
    return torch.cat([transform(chunk, which) for chunk in _chunks(points, len(which))], dim=1).numpy()


@torch.no_grad()
def jacobians(transform: Transform, points: ArrayLike, frames: Sequence[int]) -> Array:
    """(F, N, 3, 3): the deformation gradient in world axes at (N, 3) reference points."""
    which = torch.tensor(list(frames))
    parts = [transform.with_jacobian(chunk, which)[1] for chunk in _chunks(points, len(which))]
    return torch.cat(parts, dim=1).numpy()


@torch.no_grad()
def invert_points(transform: Transform, points: ArrayLike, frame: int) -> tuple[Array, Array]:
    """The (N, 3) reference points that move to the given points of a frame, and how far each misses, in mm."""
    solved = [_newton(transform, chunk, torch.tensor([frame])) for chunk in _chunks(points, 1)]
    found, misses = (torch.cat(parts).numpy() for parts in zip(*solved, strict=True))
    return found, misses


def _newton(transform: Transform, targets: Tensor, frame: Tensor) -> tuple[Tensor, Tensor]:
    guess = targets.clone()
    miss = (transform(guess, frame)[0] - targets).norm(dim=-1)
    damping = torch.ones_like(miss)
    for _ in range(NEWTON_STEPS):
        (unsolved,) = torch.nonzero(miss > INVERSE_TOLERANCE_MM, as_tuple=True)
        if len(unsolved) == 0:
            break
        moved, jacobian = transform.with_jacobian(guess[unsolved], frame)
        step = torch.linalg.solve_ex(jacobian[0], moved[0] - targets[unsolved]).result.nan_to_num(0, 0, 0)
        trial = guess[unsolved] - damping[unsolved, None] * step
        trial_miss = (transform(trial, frame)[0] - targets[unsolved]).norm(dim=-1)
        better = trial_miss < miss[unsolved]
        guess[unsolved[better]] = trial[better]
        miss[unsolved[better]] = trial_miss[better]
        damping[unsolved] = (damping[unsolved] * torch.where(better, 2.0, 0.25)).clamp(max=1)
    return guess, miss
