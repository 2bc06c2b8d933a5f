"""How tensors would differ in another scan, from how a slice's repeats differ. F counts frames and N voxels.

This is the repetition bootstrap (Pajevic and Basser 2003), linearised. Whole frames are drawn, so what a frame's
voxels share (interpolated noise, motion that is left, a beat's gain) stays shared.
"""

from __future__ import annotations

import numpy as np

from regcore import Array
from regcore_dtcmr.analysis.gradients import leverage, repeats_of
from regcore_dtcmr.analysis.tensor import NEGLIGIBLE_WEIGHT, Fit, design_matrix, tensors_from, unknowns_of

_MOST_LEVERAGE = 0.8  # past it, a frame's residual is mostly the model's own error
_HIGHEST_SHELL = 0.75  # of the largest b-value: R–R intervals spread a STEAM shell this far
_FAINTEST = 1e-6  # of the largest signal


class RepeatNoise:
    """Each frame's departure from its repeats, scaled to the variance of one frame.

    For n repeats with residuals r from the tensor model, that is (r − r̄) · √(n / (n − 1)). A frame with no repeat has
    r / √(1 − h) for its leverage h or, where the model just follows it, borrows the noise of the others.

    Args:
        signals: (F, N).
        usable: (F, N), False for samples that the fit left out.
        bvalues: (F,) in s/mm².
        directions: (F, 3), in the axes of the (N, 3, 3) `tensors` that were fitted.
    """

    def __init__(self, signals: Array, usable: Array, bvalues: Array, directions: Array, tensors: Array) -> None:
        self._tensors, self._bvalues, self._design = tensors, bvalues, design_matrix(bvalues, directions)
        self._weights = np.where(usable, 1.0, NEGLIGIBLE_WEIGHT)
        signals = signals / max(np.abs(signals).max(), 1e-30)
        exponents = self._design[:, :6] @ unknowns_of(tensors).T
        decay = np.exp(exponents.clip(np.log(_FAINTEST), 1))
        unweighted = np.average(signals / decay, axis=0, weights=self._weights * decay**2)
        self._expected = np.maximum(unweighted * decay, _FAINTEST)

        residuals, repeats = (signals - self._expected) * usable, repeats_of(bvalues, directions)
        counts, followed = repeats.sum(axis=1, keepdims=True), leverage(self._design)[:, None]
        self._known = ((counts > 1) | (followed < _MOST_LEVERAGE))[:, 0]
        spare = np.where(counts > 1, 1 - 1 / counts, 1 - followed.clip(max=_MOST_LEVERAGE))
        self._noise = (residuals - (counts > 1) * (repeats @ residuals) / counts) / np.sqrt(spare)
        self._donors = np.where(self._known[:, None], repeats, self._known)

    def snr(self) -> tuple[Array, Array]:
        """(N,) signal of one frame over the noise's SD, at the lowest b-value and at the highest. NaN if unknown."""
        sd = np.sqrt((self._noise[self._known] ** 2).mean(axis=0)) if self._known.any() else np.nan
        highest = self._expected[self._bvalues >= _HIGHEST_SHELL * self._bvalues.max()].mean(axis=0)
        lowest, sd = self._expected[self._bvalues.argmin()], np.maximum(sd, _FAINTEST)
        return lowest / sd, highest / sd

    def resampled_tensors(self, count: int, fit: Fit, rng: np.random.Generator) -> Array:
        """(count, N, 3, 3), or none if no frame shows its noise: D + (AᵀWA)⁻¹ AᵀW · (drawn noise / signal)."""
        count *= bool(self._known.any())
        weights = (self._weights * (1 if fit == "linear" else self._expected**2)).T
        weighted = self._design.T * (weights / weights.max(axis=1, keepdims=True))[:, None]
        normal = weighted @ self._design + 1e-12 * np.eye(self._design.shape[1])
        response = np.linalg.solve(normal, weighted)[:, :6] / self._expected.T[:, None]
        donors = np.transpose([rng.choice(np.flatnonzero(row), count) for row in self._donors])
        changes = np.empty((count, len(response), 6))
        for change, drawn, signs in zip(changes, donors, rng.choice((-1, 1), donors.shape), strict=True):
            change[:] = (response @ (self._noise[drawn].T * signs)[..., None])[..., 0]
        return np.asarray(self._tensors + tensors_from(changes))
