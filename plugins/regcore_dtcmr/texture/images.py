"""Operations on batches of 2D images (B, C, X, Y), in pixels along the image axes."""

from __future__ import annotations

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from regcore_standard.numerics.sampling import interpolate
from regcore_standard.numerics.separable import blurred


def blur(images: Tensor, sigma: float) -> Tensor:
    return blurred(images, (sigma, sigma))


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


def warp(images: Tensor, displacement: Tensor, mode: Literal["bilinear", "bicubic"] = "bilinear") -> Tensor:
    """Sample each image at its pixels plus `displacement` (B, 2, X, Y), holding edge values."""
    return interpolate(images, (pixel_centres(images) + displacement).unbind(1), mode)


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
