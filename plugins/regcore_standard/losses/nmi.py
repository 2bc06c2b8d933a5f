"""Normalised mutual information (Studholme et al. 1999), made differentiable by Parzen windows."""

import torch
from torch import Tensor

from regcore import component, option

_LEAST_LOG_WEIGHT = -20.0  # smaller weights multiply into denormal numbers, which are very slow


@component
class NMI:
    """2 − (H(F) + H(M)) / H(F, M) for each frame: 1 for unrelated images, and less as one predicts the other."""

    bins: int = option(default=32, at_least=2, at_most=512, help="Of each image's histogram.")
    sigma_bins: float = option(default=0.5, at_least=0.1, help="Standard deviation of the Gaussian window.")

    def __call__(self, fixed: Tensor, moved: Tensor) -> Tensor:
        joint = self._memberships(fixed) @ self._memberships(moved).mT / moved[0].numel()
        apart = _entropy(joint.sum(dim=1)) + _entropy(joint.sum(dim=2))
        return 2 - (apart / _entropy(joint.flatten(1))).mean()

    def _memberships(self, intensities: Tensor) -> Tensor:
        """(F, bins, samples), summing to 1 over the bins."""
        place = intensities.flatten(1).clamp(0, 1)[:, None] * ((self.bins - 1) / self.sigma_bins)
        distance = place - torch.arange(self.bins).to(place)[:, None] / self.sigma_bins
        return (-0.5 * distance * distance).clamp(min=_LEAST_LOG_WEIGHT).softmax(dim=1)


def _entropy(probabilities: Tensor) -> Tensor:
    return -(probabilities * probabilities.log()).sum(dim=-1)
