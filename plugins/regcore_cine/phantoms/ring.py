"""The incompressible ring of WarpPINN (Arratia López et al., section 3.1)."""

from __future__ import annotations

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Grid, Labels, Series, Transform

INNER, OUTER, INNER_MOVED = 0.15, 0.32, 0.1
"""Radii, as shares of the image's side."""


class RingMotion(Transform):
    """The paper's equation 6 in frame 1, about the middle of a square in the world's z = 0 plane."""

    def __init__(self, side_mm: float) -> None:
        super().__init__()
        self.side_mm = side_mm

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        offset = (points - self.side_mm / 2) * points.new_tensor([1, 1, 0])
        squared = (offset / self.side_mm).square().sum(-1, keepdim=True).clamp(INNER**2, OUTER**2)
        scale = torch.sqrt(1 - (INNER**2 - INNER_MOVED**2) / squared)
        return points + offset * (scale - 1) * frames[:, None, None]


@attrs.frozen(eq=False)
class Ring:
    series: Series
    """The reference, with the ring labelled `wall`, and then the template. Intensities span [-1, 1]."""
    truth: Transform


def ring(pixels: int = 100, noise: float = 0.01, seed: int = 0) -> Ring:
    """The paper's pair of images, with its unit square as `pixels` × `pixels` pixels of 1 mm."""
    affine = np.eye(4)
    affine[:2, 3] = 0.5
    grid = Grid((pixels, pixels), affine)
    truth = RingMotion(pixels)
    fixed, moved = truth.map_grid(grid, torch.arange(2)).numpy() / pixels
    clean = np.stack([np.sin(4 * np.pi * at[..., 0]) * np.cos(4 * np.pi * at[..., 1]) for at in (moved, fixed)])
    frames = clean + np.random.default_rng(seed).normal(0, noise, clean.shape)
    radius = np.linalg.norm(fixed[..., :2] - 0.5, axis=-1)
    wall = ((radius >= INNER) & (radius <= OUTER)).astype(np.int32)
    return Ring(Series.on_grid(frames, grid, labels=Labels(wall, {"wall": 1})), truth)
