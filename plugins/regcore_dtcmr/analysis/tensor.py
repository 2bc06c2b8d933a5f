"""Fitting diffusion tensors, and their scalar measures. F counts frames and N voxels."""

from __future__ import annotations

from typing import Literal

import numpy as np

from regcore import Array

Fit = Literal["linear", "weighted", "robust", "nonlinear"]

UNKNOWNS = 7
NEGLIGIBLE_WEIGHT = 1e-8
"""For a sample that is left out: at zero, a voxel with too few samples would stop the whole fit."""

_B_UNIT = 1000.0  # keeps the normal equations well conditioned
_SIGNAL_FLOOR = 1e-3  # of the voxel's largest signal, so that the logarithm exists
_ROUNDS = {"linear": 0, "weighted": 1, "robust": 7, "nonlinear": 9}
_SD_PER_MEDIAN_DEVIATION = 1.4826  # of a normal distribution
_GEMAN_MCCLURE_SDS = 3.8  # 95% efficient on clean data
_LONGEST_STEP = 1.0  # in the log signal: it keeps Gauss–Newton steps in the background from running away
_VOXELS_PER_CHUNK = 256  # their design matrices stay in the processor's cache
_SYMMETRIC = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])


def design_matrix(bvalues: Array, directions: Array) -> Array:
    """(..., F, 7) for (..., F, 3) directions: log S = design @ (1000 · [Dxx, Dyy, Dzz, Dxy, Dxz, Dyz], log S₀).

    A b-value with no direction, as a trace image or some spoilers have, weighs all directions alike.
    """
    x, y, z = np.ascontiguousarray(np.moveaxis(directions, -1, 0))
    even = (x * x + y * y + z * z == 0) / 3
    # The frames lie together in memory, which makes weighting them several times faster.
    design = np.stack([x * x + even, y * y + even, z * z + even, 2 * x * y, 2 * x * z, 2 * y * z, x], axis=-2)
    design *= -bvalues / _B_UNIT
    design[..., -1, :] = 1
    return design.swapaxes(-1, -2)


def fit_tensors(
    signals: Array, bvalues: Array, directions: Array, fit: Fit = "weighted", usable: Array | None = None
) -> Array:
    """(N, 3, 3) tensors in mm²/s, in the directions' axes. Negative eigenvalues are not clipped.

    Args:
        signals: (F, N).
        bvalues: (F,) in s/mm².
        directions: Unit vectors, (F, 3), or (F, N, 3) where they differ by voxel.
        fit: Least squares on the logarithm; weighted by the square of that fit's prediction;
            that, reweighted against outliers by the Geman–McClure function; or, from the weighted fit,
            Gauss–Newton steps on Σ (S − S₀ exp(−b gᵀDg))².
        usable: (F, N), False for samples to leave out.
    """
    usable = np.ones(signals.shape, bool) if usable is None else usable
    tensors = np.empty((signals.shape[1], 3, 3))
    for start in range(0, len(tensors), _VOXELS_PER_CHUNK):
        part = slice(start, start + _VOXELS_PER_CHUNK)
        design = design_matrix(bvalues, directions if directions.ndim == 2 else directions[:, part].swapaxes(0, 1))
        prior = np.where(usable[:, part].T.copy(), 1.0, NEGLIGIBLE_WEIGHT)
        tensors[part] = tensors_from(_fit(design, signals[:, part].T.astype(float, "C"), prior, fit))
    return tensors


def tensors_from(unknowns: Array) -> Array:
    """(..., 3, 3) in mm²/s, from the (..., 6) or (..., 7) unknowns of `design_matrix`."""
    return np.asarray(unknowns[..., _SYMMETRIC] / _B_UNIT)


def unknowns_of(tensors: Array) -> Array:
    """The inverse of `tensors_from`."""
    return np.asarray(_B_UNIT * tensors[..., (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)])


def _fit(design: Array, signals: Array, prior: Array, fit: Fit) -> Array:
    largest = signals.max(axis=1, keepdims=True)
    relative = np.divide(signals, largest, out=np.ones_like(signals), where=largest > 0)
    logs = np.log(np.maximum(relative, _SIGNAL_FLOOR))
    unknowns, predicted = least_squares(design, logs, prior)
    for round_ in range(_ROUNDS[fit]):
        expected = np.exp(predicted.clip(np.log(_SIGNAL_FLOOR), 1))
        weights = prior * expected**2
        if round_ and fit == "nonlinear":
            logs = np.log(expected) + (relative / expected - 1).clip(-_LONGEST_STEP, _LONGEST_STEP)
        elif round_:
            misses = np.abs(logs - predicted) * expected
            scale = _GEMAN_MCCLURE_SDS * robust_sd(misses) + 1e-4
            weights *= np.maximum((1 + (misses / scale) ** 2) ** -2, NEGLIGIBLE_WEIGHT)
        unknowns, predicted = least_squares(design, logs, weights)
    return unknowns


def robust_sd(residuals: Array) -> Array:
    """(N, 1) from (N, F) residuals, by their median magnitude."""
    return np.asarray(_SD_PER_MEDIAN_DEVIATION * np.median(np.abs(residuals), axis=1, keepdims=True))


def least_squares(design: Array, values: Array, weights: Array) -> tuple[Array, Array]:
    """The (N, K) weighted solutions and their (N, F) predictions, for a (F, K) or (N, F, K) design."""
    weighted = design.swapaxes(-1, -2) * (weights / weights.max(axis=1, keepdims=True))[:, None]
    normal = weighted @ design + 1e-12 * np.eye(design.shape[-1])
    unknowns = np.linalg.solve(normal, weighted @ values[..., None])
    return unknowns[..., 0], (design @ unknowns)[..., 0]


def eigensystem(tensors: Array) -> tuple[Array, Array]:
    """(..., 3) eigenvalues, largest first, and (..., 3, 3) unit eigenvectors with `vectors[..., 0, :]` the first."""
    values, columns = np.linalg.eigh(tensors)
    return values[..., ::-1], columns.swapaxes(-1, -2)[..., ::-1, :]


def fractional_anisotropy(eigenvalues: Array) -> Array:
    """√(3/2) ‖λ − λ̄‖ / ‖λ‖ of (..., 3) eigenvalues. It can pass 1 where one of them is negative."""
    power = (eigenvalues**2).mean(axis=-1)
    return np.asarray(np.sqrt(1.5 * eigenvalues.var(axis=-1) / np.where(power > 0, power, 1)))


def tensor_mode(eigenvalues: Array) -> Array:
    """3√6 det(A / ‖A‖) for the anisotropic part A: −1 if planar and 1 if linear (Ennis and Kindlmann 2006)."""
    anisotropic = eigenvalues - eigenvalues.mean(axis=-1, keepdims=True)
    size = np.linalg.norm(anisotropic, axis=-1, keepdims=True)
    return np.asarray(3 * np.sqrt(6) * (anisotropic / np.where(size > 0, size, 1)).prod(axis=-1))
