"""Moving arrays of points through any transform, forwards and backwards, in bounded memory."""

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
    """(F, N, 3): where (N, 3) reference points lie in each frame, in RAS millimetres."""
    which = torch.tensor(list(frames))
    return torch.cat([transform(chunk, which) for chunk in _chunks(points, len(which))], dim=1).numpy()


@torch.no_grad()
def jacobians(transform: Transform, points: ArrayLike, frames: Sequence[int]) -> Array:
    """(F, N, 3, 3): the deformation gradient in world axes at (N, 3) reference points."""
    which = torch.tensor(list(frames))
    parts = [transform.with_jacobian(chunk, which)[1] for chunk in _chunks(points, len(which))]
    return torch.cat(parts, dim=1).numpy()


@torch.no_grad()
def invert_points(
    transform: Transform,
    points: ArrayLike,
    frame: int,
    *,
    start: ArrayLike | None = None,
    within_mm: float = INVERSE_TOLERANCE_MM,
) -> tuple[Array, Array]:
    """The (N, 3) reference points that move to the given points of a frame, and how far each misses, in mm.

    Newton's method improves each of the (N, 3) guesses `start`, by default the points, until it misses by `within_mm`.
    """
    targets, found = (torch.cat(list(_chunks(each, 1))) for each in (points, points if start is None else start))
    which = torch.tensor([frame])
    pairs = zip(found.split(POINTS_PER_CHUNK), targets.split(POINTS_PER_CHUNK), strict=True)
    misses = torch.cat([(transform(guess, which)[0] - target).norm(dim=-1) for guess, target in pairs])
    for some in torch.nonzero(misses > within_mm)[:, 0].split(POINTS_PER_CHUNK):
        _newton(transform, which, targets, found, misses, some, within_mm)
    return found.numpy(), misses.numpy()


def _newton(
    transform: Transform, frame: Tensor, targets: Tensor, found: Tensor, misses: Tensor, some: Tensor, within_mm: float
) -> None:
    """Improve `found` and `misses` in place at the indices `some`, by damped Newton steps."""
    damping = torch.ones(len(some))
    for _ in range(NEWTON_STEPS):
        if len(some) == 0:
            break
        guess, target, miss = (values.index_select(0, some) for values in (found, targets, misses))
        moved, jacobian = transform.with_jacobian(guess, frame)
        step = torch.linalg.solve_ex(jacobian[0], moved[0] - target).result.nan_to_num(0, 0, 0)
        trial = guess - damping[:, None] * step
        trial_miss = (transform(trial, frame)[0] - target).norm(dim=-1)
        better = trial_miss < miss
        found[some], misses[some] = trial.where(better[:, None], guess), trial_miss.where(better, miss)
        unsolved = ~(trial_miss <= within_mm)
        some, damping = some[unsolved], (damping * torch.where(better, 2.0, 0.25)).clamp(max=1)[unsolved]
