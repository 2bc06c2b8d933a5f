"""Finding the frames in which motion during the encoding has destroyed signal."""

from __future__ import annotations

import numpy as np
import torch

from regcore import Array
from regcore_dtcmr.analysis.gradients import flow_term, lack_for_tensor, leverage, repeats_of
from regcore_dtcmr.analysis.slices import RegisteredSlice
from regcore_dtcmr.analysis.tensor import NEGLIGIBLE_WEIGHT, design_matrix, least_squares, robust_sd, tensors_from
from regcore_standard.numerics.separable import blurred

NEEDED = "kept, as the tensor needs it"

_PATCH_MM = 5.0
_ROUNDS = 4
_LEAST_SPREAD = 0.01
_DARK = 0.02  # of the brightest patch; ratios of darker ones mean nothing
# In robust standard deviations. Other organs fade by themselves, so a loss that may lie in one must be clearer.
_OUTLIER_IN_WALL, _OUTLIER_ANYWHERE = 6.0, 12.0
_LEAST_LOSS_ANYWHERE = 0.45
_FOLLOWED = 0.99  # the leverage of a frame that no other can check
_LOWER_SHELL = 0.6  # of the largest b-value
# A living wall's diffusivity is about this or more, and a patch that falls this far short of it has lost signal.
_LIVING_MD_MM2_S, _SHORTFALL = 1.0e-3, 0.25


def reject_frames(part: RegisteredSlice, decisions: Array, most_percent: float) -> tuple[Array, Array]:
    """Each frame's `signal_loss` in per cent, and the (F,) `decisions` once those that are just `kept` are judged."""
    if part.gradients is None:
        return np.full(len(decisions), np.nan), decisions
    (bvalues, directions), decisions = part.gradients, decisions.copy()
    loss, kept = 100 * signal_loss(part), np.char.startswith(decisions, "kept")
    lone = _lone_lowest(bvalues, directions)
    for frame in np.argsort(-loss, kind="stable"):
        # No repeat dilutes the loss of a lone b = 0, so any that shows is too much
        if decisions[frame] == "kept" and loss[frame] > (0 if frame == lone and most_percent < 100 else most_percent):
            kept[frame] = False
            kept[frame] = lack_for_tensor(bvalues[kept], directions[kept]) is not None or (
                frame == lone and not _has_shells(bvalues[kept])
            )
            decisions[frame] = NEEDED if kept[frame] else "rejected for signal loss"
    return loss, decisions


def signal_loss(part: RegisteredSlice) -> Array:
    """(F,): the largest share of its expected signal that a patch of each frame has lost, where that is an outlier.

    Each patch's mean is fitted robustly across the frames by the tensor model. Patches lie in the wall
    if it is known, else anywhere. A frame that the others cannot check has NaN.
    """
    assert part.gradients is not None
    frames, usable, wall, (bvalues, directions) = part.after, part.usable, part.wall, part.gradients
    sigma = _PATCH_MM / part.spacing_mm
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
        unknowns, predicted = least_squares(design, logs, weights)
        misses = (logs - predicted) * seen
        spread = robust_sd(misses[:, strong]) + _LEAST_SPREAD
        weights = prior / (1 + (misses / (2.5 * spread)) ** 2)
    checked, lone = leverage(design) < _FOLLOWED, _lone_lowest(bvalues, directions)
    if lone is not None and _has_shells(np.delete(bvalues, lone)):
        # The flow term has absorbed this frame's loss, but blood can only add signal
        misses[:, lone], checked[lone] = np.minimum(unknowns[:, -1], 0) * seen[:, lone], True
    elif lone is not None:
        diffusivity = np.trace(tensors_from(least_squares(design[:, :-1], logs, weights)[0]), axis1=1, axis2=2) / 3
        usual = max(_LIVING_MD_MM2_S, np.percentile(diffusivity, 75))
        short = (diffusivity < (1 - _SHORTFALL) * usual) & seen[:, lone] & (wall is not None)
        misses[:, lone] = (diffusivity - usual) * (np.median(bvalues) - bvalues[lone]) * short
        spread, checked[lone] = spread * np.where(np.arange(len(bvalues)) == lone, 0, 1), short.any()
    outlier = misses < -spread * (_OUTLIER_ANYWHERE if wall is None else _OUTLIER_IN_WALL)
    loss = 1 - np.exp((misses * outlier).min(axis=0))
    return np.where(checked, loss * (loss > _LEAST_LOSS_ANYWHERE) if wall is None else loss, np.nan)


def _lone_lowest(bvalues: Array, directions: Array) -> int | None:
    """The frame of the lowest b-value, if it is the only one of its shell."""
    frame = int(bvalues.argmin())
    alone = repeats_of(bvalues, 0 * directions)[frame].sum() == 1
    return frame if alone else None


def _has_shells(bvalues: Array) -> bool:
    """Whether they differ by more than STEAM's R–R intervals would make them, enough to extrapolate to b = 0."""
    return bool(bvalues.min() < _LOWER_SHELL * bvalues.max())
