"""Finding the frames in which motion during the encoding has destroyed signal."""

from __future__ import annotations

import numpy as np
import torch

from regcore import Array
from regcore_dtcmr.analysis.gradients import flow_term
from regcore_dtcmr.analysis.tensor import NEGLIGIBLE_WEIGHT, design_matrix, least_squares
from regcore_standard.numerics.separable import blurred

_PATCH_MM = 5.0
_ROUNDS = 4
_LEAST_SPREAD = 0.01
_DARK = 0.02  # of the brightest patch; ratios of darker ones mean nothing
# In robust standard deviations. Other organs fade by themselves, so a loss that may lie in one must be clearer.
_OUTLIER_IN_WALL, _OUTLIER_ANYWHERE = 6.0, 12.0
_LEAST_LOSS_ANYWHERE = 0.45


def signal_loss(
    frames: Array, usable: Array, spacing_mm: Array, bvalues: Array, directions: Array, wall: Array | None
) -> Array:
    """(F,): the largest share of its expected signal that a patch of each frame has lost, where that is an outlier.

    Each patch's mean is fitted robustly across the frames by the tensor model. Patches lie in the wall
    if it is known, else anywhere. `frames` and `usable` are (F, X, Y), registered; `wall` is (X, Y).
    """
    sigma = _PATCH_MM / spacing_mm
    region = np.ones(frames.shape[1:], bool) if wall is None else wall
    centres = tuple(slice(None, None, max(1, round(s))) for s in sigma) if wall is None else (wall,)

    def pooled(images: Array) -> Array:
        smooth = blurred(torch.tensor(images * region, dtype=torch.float32), sigma.tolist()).numpy()
        return np.asarray(smooth[:, *centres].reshape(len(images), -1).T, float)

    area = pooled(region[None])
    patches, seen = pooled(frames) / area, pooled(usable) / area > 0.98
    logs = np.log(np.maximum(patches, _DARK * np.abs(patches).max() + 1e-30))
    design = np.c_[design_matrix(bvalues, directions), flow_term(bvalues)]
    strong = bvalues >= np.median(bvalues)  # they vary most
    weights = prior = np.where(seen, 1.0, NEGLIGIBLE_WEIGHT)
    for _ in range(_ROUNDS):
        misses = (logs - least_squares(design, logs, weights)[1]) * seen
        spread = 1.4826 * np.median(np.abs(misses[:, strong]), axis=1, keepdims=True) + _LEAST_SPREAD
        weights = prior / (1 + (misses / (2.5 * spread)) ** 2)
    outlier = misses < -spread * (_OUTLIER_ANYWHERE if wall is None else _OUTLIER_IN_WALL)
    loss = 1 - np.exp((misses * outlier).min(axis=0))
    return np.asarray(loss * (loss > _LEAST_LOSS_ANYWHERE) if wall is None else loss)
