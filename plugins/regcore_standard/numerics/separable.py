"""Linear maps that act on each axis alone, as one small matrix an axis.

At the size of medical images a matrix product beats a convolution. Positions are millimetres from the array's centre.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

_REACH_SIGMAS = 5  # beyond it a Gaussian is under 4e-6 of its peak
_ROWS_PER_BLOCK = 32


def centred(count: int, gap_mm: float, device: torch.device) -> Tensor:
    """(count,) positions that lie `gap_mm` apart, with their middle at 0."""
    return (torch.arange(count, device=device) - (count - 1) / 2) * gap_mm


def gaussian_matrix(at: Tensor, known: Tensor, sigma_mm: float) -> Tensor:
    """(at, known) weights of a Gaussian mean. With no width, it picks the nearest."""
    weights = torch.softmax(-0.5 * ((at[:, None] - known) / max(sigma_mm, 1e-6)).square(), dim=1)
    return weights * (weights > 1e-6)  # denormal numbers would slow every product


def linear_matrix(at: Tensor, known: Tensor) -> Tensor:
    """(at, known) weights of linear interpolation between evenly spaced positions, constant beyond them."""
    gap = known[1] - known[0] if len(known) > 1 else 1.0
    return (1 - (at.clamp(known[0], known[-1])[:, None] - known).abs() / gap).clamp(min=0)


def filtered(images: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Images with each of their last axes multiplied by its own (new, old) matrix."""
    for back, matrix in enumerate(reversed(matrices), 1):
        images = filtered_along(images, -back, matrix)
    return images


def blurred(images: Tensor, sigmas: Sequence[float]) -> Tensor:
    """Gaussian means of what lies inside the images, so that their borders do not darken.

    Args:
        images: (..., *sizes).
        sigmas: The standard deviation, in voxels, along each of the last axes.

    Examples:
        >>> blurred(torch.tensor([0.0, 0, 1, 0, 0]), [1.0]).round(decimals=2)
        tensor([0.0800, 0.2600, 0.4000, 0.2600, 0.0800])
    """
    pairs = zip(images.shape[-len(sigmas) :], sigmas, strict=True)
    return filtered(images, [_blur_matrix(size, float(sigma), images.device).to(images) for size, sigma in pairs])


def pyramid_level(
    images: Tensor, spacing_mm: Sequence[float], sigmas_mm: Sequence[float], gaps_mm: Sequence[float]
) -> Tensor:
    """Gaussian means of images on a coarser raster with the same centre.

    An axis of n voxels gets round((n − 1) · spacing / gap) + 1 samples.

    Args:
        images: (..., *sizes).
        spacing_mm: Between the voxels, along each of the last axes.
        sigmas_mm: The Gaussian's standard deviation along each.
        gaps_mm: Between the new samples along each.
    """
    for axis in range(-len(spacing_mm), 0):
        size, spacing, sigma, gap = images.shape[axis], spacing_mm[axis], sigmas_mm[axis], gaps_mm[axis]
        known = centred(size, spacing, images.device)
        places = centred(round((size - 1) * spacing / gap) + 1, gap, images.device)
        reach = _REACH_SIGMAS * sigma + max(gap, spacing)
        means = images.new_empty(*images.shape[:axis], len(places), *images.shape[axis:][1:])
        # Block by block, so that the cost of a long axis does not grow with its square.
        for at, block in zip(places.split(_ROWS_PER_BLOCK), means.split(_ROWS_PER_BLOCK, axis), strict=True):
            first, last = torch.searchsorted(known, torch.stack([at[0] - reach, at[-1] + reach])).tolist()
            matrix = gaussian_matrix(at, known[first:last], sigma)
            block.copy_(filtered_along(images.narrow(axis, first, last - first), axis, matrix))
        images = means
    return images


@lru_cache(maxsize=64)
def _blur_matrix(size: int, sigma: float, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # the cached matrix may be used in training later
        places = centred(size, 1.0, device)
        return gaussian_matrix(places, places, sigma)


def filtered_along(images: Tensor, axis: int, matrix: Tensor) -> Tensor:
    """Images with one axis, counted back from -1, multiplied by a (new, old) matrix."""
    if axis == -1:
        return images @ matrix.T
    return torch.unflatten(matrix @ images.flatten(axis + 1), -1, images.shape[axis + 1 :])
