"""Normalised mutual information (Studholme et al. 1999), made differentiable by Parzen windows."""

from __future__ import annotations

from typing import ClassVar

from torch import Tensor

from regcore import component, option
from regcore_standard.numerics.information import entropies

_LEAST_LOG_WEIGHT = -20.0  # smaller weights multiply into denormal numbers, which are very slow
_LEAST_WEIGHT = 1e-12  # so that a frame with no weight at all still has a histogram


@component
class NMI:
    """2 − (H(F) + H(M)) / H(F, M) for each frame: 1 for unrelated images, and less as one predicts the other."""

    bins: int = option(default=32, at_least=2, at_most=512, help="Of each image's histogram.")
    sigma_bins: float = option(default=0.5, at_least=0.1, help="Standard deviation of the Gaussian window.")

    takes_weights: ClassVar[bool] = True

    @property
    def in_words(self) -> str:
        return "normalised mutual information (Studholme et al. 1999)"

    def __call__(self, fixed: Tensor, moved: Tensor, weights: Tensor | None = None) -> Tensor:
        rows = self._memberships(fixed)
        if weights is not None:
            rows = rows * (weights + _LEAST_WEIGHT).repeat_interleave(fixed.shape[2], dim=1)[:, None]
        apart, together = entropies(rows @ self._memberships(moved).mT)
        return 2 - (apart / together).mean()

    def _memberships(self, intensities: Tensor) -> Tensor:
        """(F, bins, samples), summing to 1 over the bins."""
        place = intensities.flatten(1).clamp(0, 1)[:, None] * ((self.bins - 1) / self.sigma_bins)
        distance = place - place.new_tensor(range(self.bins))[:, None] / self.sigma_bins
        return (-0.5 * distance * distance).clamp(min=_LEAST_LOG_WEIGHT).softmax(dim=1)
