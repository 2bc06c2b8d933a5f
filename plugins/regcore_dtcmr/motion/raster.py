"""A slice's frames as a tensor, and the raster of samples at which they are compared."""

from __future__ import annotations

import math
from functools import cached_property

import attrs
import torch
from torch import Tensor

from regcore import Array, InputError, Series
from regcore_standard.numerics.sampling import interpolate
from regcore_standard.numerics.separable import blurred, centred, filtered, gaussian_matrix, linear_matrix

TINY = 1e-6  # keeps ratios of intensities, which are near 1 in tissue, finite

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
    _poolings: dict[float, tuple[list[Tensor], list[Tensor]]] = attrs.field(factory=dict, init=False)

    @classmethod
    def of(cls, frames: Tensor, spacing_mm: Array) -> Raster:
        """The pixels themselves."""
        sizes = zip(frames.shape[-2:], spacing_mm.tolist(), strict=True)
        return cls(*(centred(n, step, frames.device) for n, step in sizes))

    @property
    def axes(self) -> tuple[Tensor, Tensor]:
        return self.x, self.y

    @cached_property
    def steps(self) -> list[float]:
        return [float(axis[-1] - axis[0]) / (len(axis) - 1) for axis in self.axes]

    @property
    def centre(self) -> list[float]:
        return [float(axis[0] + axis[-1]) / 2 for axis in self.axes]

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
        """Gaussian means of (..., X, Y) images."""
        return blurred(images, [sigma_mm / step for step in self.steps])

    def ratio(self, above: Tensor, below: Tensor, sigma_mm: float) -> Tensor:
        """Of the Gaussian means of two sets of images. It is smooth, so it is taken on a coarser raster."""
        if sigma_mm not in self._poolings:
            pairs = list(zip(self.thinned(sigma_mm).axes, self.axes, strict=True))
            down = [gaussian_matrix(few, many, sigma_mm) for few, many in pairs]
            self._poolings[sigma_mm] = down, [linear_matrix(many, few) for few, many in pairs]
        down, up = self._poolings[sigma_mm]
        return filtered(filtered(above, down) / (filtered(below, down) + TINY), up)

    def noise_left(self, sigma_mm: float) -> float:
        """The share of white noise's variance that `blur` leaves."""
        return math.prod(float(gaussian_matrix(a[None, len(a) // 2], a, sigma_mm).square().sum()) for a in self.axes)

    def gradient(self, images: Tensor) -> Tensor:
        """(..., 2, X, Y) per mm."""
        along_x, along_y = self._derivatives
        return torch.stack([along_x @ images, images @ along_y.T], dim=-3)

    def doubled(self, images: Tensor) -> Tensor:
        """With a sample between each two, so that linear interpolation hardly blurs them."""
        return filtered(images, [_lanczos(len(axis)).to(axis) for axis in self.axes])

    def read(self, images: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """F images that span this centred raster at (F, 2, U, V) points, and 1 where those lie inside, else 0."""
        x, y = points[:, 0] / self.x[-1], points[:, 1] / self.y[-1]
        indices = [(along + 1).mul_((size - 1) / 2) for along, size in zip((x, y), images.shape[1:], strict=True)]
        return interpolate(images[:, None], indices)[:, 0], (torch.maximum(x.abs_(), y.abs_()) < 1.01).to(images)

    @cached_property
    def _derivatives(self) -> list[Tensor]:
        return [_differences(len(axis)).to(axis) / step for axis, step in zip(self.axes, self.steps, strict=True)]


def _differences(count: int) -> Tensor:
    """Of fourth order: plain central differences understate a sharp edge's slope, and steps then overshoot."""
    near = (torch.arange(count)[:, None] + torch.arange(-2, 3)).clamp(0, count - 1)
    return torch.zeros(count, count).scatter_add_(1, near, torch.tensor([1.0, -8, 0, 8, -1]).expand(count, -1) / 12)


def _lanczos(count: int) -> Tensor:
    distance = torch.arange(2 * count - 1)[:, None] / 2 - torch.arange(count)
    weights = torch.sinc(distance) * torch.sinc(distance / 3) * (distance.abs() < 3)
    return weights / weights.sum(dim=1, keepdim=True)
