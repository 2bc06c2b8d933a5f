"""What the U-Net is shown of a pair of images: cues to their motion, pooled onto the control points."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from regcore_dtcmr.texture.images import blur, lands_inside, resize, warp
from regcore_dtcmr.texture.splines import CONTROL_SPACING, basis_of, flow
from regcore_standard.numerics.separable import filtered

# Standard deviations of the Gaussian windows, in control points.
WINDOWS = (0.9, 1.6, 2.8, 5.0)
HINTS = 2 * len(WINDOWS)
CONTEXT_CHANNELS = 4 + len(WINDOWS)
# The squared slope below which an area counts as flat.
_FLAT = 0.004
# A correlation that is higher by this much, in a window of one control point, makes a shift e times as likely.
_DECISIVE_CORRELATION = 0.04


class Refinement(NamedTuple):
    """One pass of the network over the images."""

    coarseness: int
    """Pixels to one sample."""
    reach: int
    """Shifts of up to this many samples are tried one by one. With 0, a small shift is read from the slopes."""


def describe(images: Tensor) -> Tensor:
    """(B, 2, X, Y) from compressed images: brightness, and edge strength, which a reversed contrast leaves alone."""
    images = blur(images, 0.6)
    return torch.cat([images, 3 * _slopes(images).square().sum(1, keepdim=True).sqrt()], dim=1)


def cues(fixed: Tensor, moving: Tensor, velocity: Tensor, refinement: Refinement) -> tuple[Tensor, Tensor]:
    """Compare two described images, after moving one by `velocity` (B, 2, K, L).

    Returns hints (B, HINTS, 2, K, L) and their context (B, CONTEXT_CHANNELS, K, L). Each window gives two hints, in
    pixels: the shift that best explains what still differs within it, and the way to its mean velocity. The context
    says how bright and how alike the images are, and how sure each window is.
    """
    shape = fixed.shape[-2:]
    samples = tuple(-(-size // refinement.coarseness) for size in shape)
    step = (fixed.new_tensor(shape) / fixed.new_tensor(samples))[:, None, None]
    basis = basis_of(shape, samples, fixed.device)

    def pool(values: Tensor) -> Tensor:
        return filtered(values, [matrix.T for matrix in basis]) * (refinement.coarseness / CONTROL_SPACING) ** 2

    used = slice(None if refinement.reach else 1)
    displacement = flow(velocity, basis) / step
    fixed, moved = resize(fixed[:, used], samples), warp(resize(moving[:, used], samples), displacement)
    inside = lands_inside(displacement)
    target, source = _local_contrast(fixed), _local_contrast(moved)
    difference = (target - source)[:, :1]
    unlike = blur(difference.square(), 1.5)
    slopes = _slopes((target + source)[:, :1] / 2)
    # Slopes count for less where the images differ in more than position.
    pull = slopes * inside / (1 + 4 * unlike)
    moments = pool(torch.cat([pull[:, :1] * slopes, pull[:, 1:] * slopes[:, 1:], pull * difference], dim=1))
    if refinement.reach:
        shifts, confidence = _search(pool(_correlations(target, source * inside, refinement.reach)), refinement.reach)
    else:
        shifts, confidence = _solve(moments)

    edges = moments[:, :1] + moments[:, 2:3] + _FLAT
    to_mean = _windowed(edges * velocity) / _windowed(edges) - velocity[:, None]
    similarity = pool(torch.cat([fixed[:, :1], moved[:, :1], 3 * unlike, 3 * (target * source)[:, :1]], dim=1))
    return torch.cat([shifts * step, to_mean], dim=1), torch.cat([similarity - 0.7, confidence], dim=1)


def _correlations(target: Tensor, source: Tensor, reach: int) -> Tensor:
    """(B, shifts, X, Y): the two images' product, for each whole shift of the source."""
    rows, columns = target.shape[-2:]
    shifted = functional.pad(source, [reach] * 4).unfold(2, rows, 1).unfold(3, columns, 1)
    return (target[:, :, None, None] * shifted).sum(1).flatten(1, 2)


def _search(correlations: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """Each window's expected shift (B, W, 2, K, L) in samples, and how much the likely shifts agree."""
    offsets = torch.arange(-reach, reach + 1).to(correlations)
    shifts = torch.cartesian_prod(offsets, offsets)
    squares = shifts.square().sum(1, keepdim=True)
    sharpness = correlations.new_tensor(WINDOWS)[:, None, None, None] / _DECISIVE_CORRELATION
    logits = _windowed(correlations) * sharpness - 2 * squares[..., None] / reach**2
    weights = (logits - logits.amax(2, keepdim=True)).clamp(min=-30).flatten(3).softmax(dim=2)
    means = torch.cat([shifts, squares], dim=1).T @ weights
    expected, square = means.unflatten(3, logits.shape[3:]).split(2, dim=2)
    return expected, -(square[:, :, 0] - expected.square().sum(2) + 0.2).log()


def _solve(moments: Tensor) -> tuple[Tensor, Tensor]:
    """Each window's least-squares shift in samples (Lucas and Kanade 1981), and how rich in edges it is."""
    xx, xy, yy, xd, yd = _windowed(moments).unbind(2)
    xx, yy = xx + _FLAT, yy + _FLAT
    shifts = torch.stack([yy * xd - xy * yd, xx * yd - xy * xd], dim=2) / (xx * yy - xy * xy)[:, :, None]
    return shifts, ((xx + yy) / (8 * _FLAT)).log()


def _windowed(values: Tensor) -> Tensor:
    """(B, W, C, K, L): the means of (B, C, K, L) in each window."""
    return torch.stack([blur(values, window) for window in WINDOWS], dim=1)


def _slopes(images: Tensor) -> Tensor:
    return torch.cat(torch.gradient(images, dim=(2, 3)), dim=1)


def _local_contrast(images: Tensor) -> Tensor:
    """Images less their local mean, over their local spread, with flat areas left flat."""
    detail = images - blur(images, 3.0)
    return detail * (blur(detail.square(), 3.0) + 0.3**2).rsqrt()
