"""What one image's intensities say of another's, from their joint histogram."""

from __future__ import annotations

from torch import Tensor


def joint_histogram(first: Tensor, second: Tensor, bins: int, weights: Tensor | None = None) -> Tensor:
    """(..., bins, bins) counts of pairs of (..., N) intensities from 0 to 1, each counted by its weight."""
    rows, columns = ((values * bins).long().clamp(0, bins - 1) for values in (first, second))
    cells = rows * bins + columns
    counts = second.new_zeros(*cells.shape[:-1], bins**2)
    counts.scatter_add_(-1, cells, second.new_ones(cells.shape) if weights is None else weights)
    return counts.view(*counts.shape[:-1], bins, bins)


def entropies(joint: Tensor) -> tuple[Tensor, Tensor]:
    """H(F) + H(M), and H(F, M), in nats, of (..., bins, bins) histograms.

    Their difference is the mutual information, and their ratio the normalised one (Studholme et al. 1999).
    """
    joint = joint / joint.sum(dim=(-2, -1), keepdim=True).clamp(min=1e-12)
    return _entropy(joint.sum(dim=-1)) + _entropy(joint.sum(dim=-2)), _entropy(joint.flatten(-2))


def _entropy(shares: Tensor) -> Tensor:
    return -(shares * shares.clamp(min=1e-30).log()).sum(dim=-1)
