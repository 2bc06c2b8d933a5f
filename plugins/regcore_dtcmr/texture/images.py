"""Operations on batches of 2D images (B, C, X, Y), in pixels along the image axes."""

from __future__ import annotations

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional


@lru_cache(maxsize=64)
def _averaging(size: int, sigma: float, device: torch.device) -> Tensor:
    """(size, size): each row holds a Gaussian round its own index, and sums to 1."""
    index = torch.arange(size, dtype=torch.float32, device=device)
    distance = (index[:, None] - index).abs() / sigma
    # Tiny numbers in the tails would multiply into denormal ones, which are very slow.
    weights = (-0.5 * distance.square()).exp() * (distance < 5)
    return weights / weights.sum(1, keepdim=True)


def blur(images: Tensor, sigma: float) -> Tensor:
    """Gaussian blur that averages only what lies inside the image."""
    rows, columns = (_averaging(size, sigma, images.device) for size in images.shape[-2:])
    return rows @ (images @ columns.T)


def resize(images: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The same field of view on `shape` pixels."""
    if images.shape[-2:] == shape:
        return images
    shrinks = any(new < old for new, old in zip(shape, images.shape[-2:], strict=True))
    return functional.interpolate(images, shape, mode="bilinear", antialias=shrinks)


def pixel_centres(images: Tensor) -> Tensor:
    """(2, X, Y): each pixel's indices."""
    axes = [torch.arange(n, dtype=images.dtype, device=images.device) for n in images.shape[-2:]]
    return torch.stack(torch.meshgrid(*axes, indexing="ij"))


def warp(images: Tensor, displacement: Tensor, mode: str = "bilinear") -> Tensor:
    """Sample each image at its pixels plus `displacement` (B, 2, X, Y), holding edge values."""
    size = images.new_tensor(images.shape[-2:])[:, None, None]
    grid = (2 * (pixel_centres(images) + displacement) + 1) / size - 1
    return functional.grid_sample(images, grid.flip(1).permute(0, 2, 3, 1), mode, "border", align_corners=False)


def lands_inside(displacement: Tensor) -> Tensor:
    """(B, 1, X, Y): 1 where a displaced pixel is still in the image, fading to 0 past its edge."""
    last = displacement.new_tensor(displacement.shape[-2:])[:, None, None] - 1
    moved = pixel_centres(displacement) + displacement
    return (1 + torch.minimum(moved, last - moved)).clamp(0, 1).prod(1, keepdim=True)


def is_blank(images: Tensor) -> Tensor:
    """(B, 1, 1, 1): whether an image is of one value, and so says nothing about where it lies."""
    return images.amax((1, 2, 3), keepdim=True) == images.amin((1, 2, 3), keepdim=True)


def brightness(images: Tensor) -> Tensor:
    """(B, 1, 1, 1): a typical tissue intensity that neither air nor bright fat decides."""
    root = images.abs().sqrt()
    total = root.sum((1, 2, 3), keepdim=True)
    tiny = torch.finfo(images.dtype).eps
    return (root.square().sum((1, 2, 3), keepdim=True) / (total + tiny)).square() + tiny


def compress(images: Tensor) -> Tensor:
    """Intensities free of their unit, near 1 in tissue, with bright fat held down."""
    return torch.asinh(images / brightness(images))
