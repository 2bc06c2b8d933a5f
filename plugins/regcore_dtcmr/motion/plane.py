"""A slice's frames as a tensor, and the raster of samples at which they are compared."""

from __future__ import annotations

import math

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from regcore import Array, InputError, Series

_SIGNAL = 0.1  # of the way from the background to the bright tissue
_SIGNAL_MARGIN = 0.12  # of the longer side


def frames_of(series: Series, device: torch.device) -> tuple[Tensor, Array]:
    """(F, X, Y) frames of a single slice, and its two pixel sizes in mm."""
    grid = series.grid
    if grid.ndim != 2:
        raise InputError("this solver registers one slice; for a stack, put it among the stages of `per-slice`")
    frames = torch.from_numpy(series.stack().squeeze(1 + grid.slice_axis))
    return frames.to(device), grid.spacing[list(grid.axes)]


@attrs.frozen(eq=False)
class Raster:
    """Evenly spaced samples, in millimetres from the image's centre along its two axes."""

    x: Tensor
    y: Tensor

    @classmethod
    def of(cls, frames: Tensor, spacing_mm: Array) -> Raster:
        """The pixels themselves."""
        sizes = zip(frames.shape[-2:], spacing_mm.tolist(), strict=True)
        return cls(*((torch.arange(n).to(frames) - (n - 1) / 2) * step for n, step in sizes))

    @property
    def axes(self) -> tuple[Tensor, Tensor]:
        return self.x, self.y

    @property
    def steps(self) -> list[float]:
        return [float(axis[-1] - axis[0]) / (len(axis) - 1) for axis in self.axes]

    @property
    def side_mm(self) -> float:
        """Of a square with the same area."""
        return math.sqrt(math.prod(self.steps) * len(self.x) * len(self.y))

    def points(self) -> Tensor:
        """(2, X, Y)."""
        return torch.stack(torch.meshgrid(self.x, self.y, indexing="ij"))

    def thinned(self, step_mm: float) -> Raster:
        """The same rectangle with samples about `step_mm` apart, and no closer than they are."""
        ends = [(float(axis[0]), float(axis[-1]), len(axis)) for axis in self.axes]
        return Raster(
            *(torch.linspace(a, b, min(n, max(4, round((b - a) / step_mm) + 1))).to(self.x) for a, b, n in ends)
        )

    def with_signal(self, image: Tensor) -> Raster:
        """The rectangle that holds an (X, Y) image's signal, with a margin."""
        image = self.blur(image, max(self.steps))
        background, bright = torch.quantile(image, image.new_tensor([0.05, 0.999]))
        signal = image >= background + _SIGNAL * (bright - background)
        spans = [self.x[signal.any(dim=1)], self.y[signal.any(dim=0)]]
        margin = _SIGNAL_MARGIN * max(span[-1] - span[0] for span in spans) + 2 * max(self.steps)
        return Raster(*(a[(a > s[0] - margin) & (a < s[-1] + margin)] for a, s in zip(self.axes, spans, strict=True)))

    def blur(self, images: Tensor, sigma_mm: float) -> Tensor:
        """Gaussian means of (..., X, Y) images. At this size, matrix products beat convolutions."""
        along_x, along_y = (_gaussian(axis, sigma_mm) for axis in self.axes)
        return along_x @ (images @ along_y.T)

    def noise_left(self, sigma_mm: float) -> float:
        """The share of white noise's variance that `blur` leaves."""
        return math.prod(float(_gaussian(axis, sigma_mm)[len(axis) // 2].square().sum()) for axis in self.axes)

    def gradient(self, images: Tensor) -> Tensor:
        """(..., 2, X, Y) per mm."""
        return torch.stack(torch.gradient(images, spacing=self.steps, dim=(-2, -1)), dim=-3)

    def read(self, images: Tensor, points: Tensor, *, cubic: bool) -> tuple[Tensor, Tensor]:
        """(F, X, Y) images on these centred pixels at (F, 2, U, V) points, and 1 where those lie inside, else 0."""
        x, y = points[:, 0] / self.x[-1], points[:, 1] / self.y[-1]
        mode = "bicubic" if cubic else "bilinear"
        values = grid_sample(images[:, None], torch.stack([y, x], dim=-1), mode, "border", align_corners=True)
        return values[:, 0], (torch.maximum(x.abs_(), y.abs_()) < 1.01).to(values)


def _gaussian(axis: Tensor, sigma_mm: float) -> Tensor:
    distance = (axis[:, None] - axis) / sigma_mm
    weights = torch.exp(-0.5 * distance.square().clamp(max=25)) * (distance.abs() < 5)  # tiny numbers are slow
    return weights / weights.sum(dim=1, keepdim=True)
