"""How far the moved frames are from the reference."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from regcore_cine.tracking.region import Region
from regcore_cine.tracking.separable import centred, filtered, gaussian_matrix
from regcore_cine.tracking.sites import Sites
from regcore_cine.tracking.spectrum import Spectrum

_OUTLIER = 0.1  # of the contrast between blood and muscle; larger differences count linearly
_SLICE_BLUR = 0.45  # of the slice spacing


class Slabs:
    """Frames smoothed within and across their slices, to be read at any point."""

    def __init__(self, region: Region, frames: Tensor, blur_mm: float) -> None:
        spacing = region.grid.spacing.tolist()
        sigmas = [max(blur_mm, _SLICE_BLUR * gap) for gap in spacing]
        self.gaps = [max(spacing[0] / 2, 0.8 * blur_mm), *(max(gap, 0.8 * blur_mm) for gap in spacing[1:])]
        matrices = [
            gaussian_matrix(centred(round(float(at[-1] - at[0]) / gap) + 1, gap, at.device), at, sigma)
            for at, gap, sigma in zip(region.positions, self.gaps, sigmas, strict=True)
        ]
        images = filtered(region.images[frames], matrices)
        self.shape = images.shape[1:]
        # Slices lie end to end in one tall picture, beside their steps to the next slice, because
        # torch vectorises interpolation in 2D and not in 3D.
        self.table = torch.stack([images, images.diff(dim=1, append=images[:, -1:])], dim=1).flatten(2, 3)

    def indices(self, points: Tensor) -> Tensor:
        """(3, 1, N) voxel indices of (3, N) points."""
        return (points.T / points.new_tensor(self.gaps) + (points.new_tensor(self.shape) - 1) / 2).T[:, None].clone()

    def read(self, z: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """(F, N) intensities at (F, N) voxel indices."""
        layers, rows, columns = self.shape
        z = z.clamp(0, layers - 1)
        below = z.detach().floor()
        down = (x.clamp(0, rows - 1) + below * rows) * (2 / (layers * rows - 1)) - 1
        where = torch.stack([y * (2 / (columns - 1)) - 1, down], dim=-1)[:, None]
        values = grid_sample(self.table, where, padding_mode="border", align_corners=True)[:, :, 0]
        return torch.addcmul(values[:, 0], values[:, 1], z - below)


class Matching:
    """The robust difference from the reference, integrated over the region and averaged over the frames."""

    def __init__(
        self, region: Region, spectrum: Spectrum, courses: Tensor, frames: Tensor, blur_mm: float, gap_mm: float
    ) -> None:
        trust = (2 * region.blurred(region.heart, 10.0)).clamp(0.3, 1)
        self.sites = Sites(region, gap_mm, max(gap_mm, float(region.grid.spacing[0]) / 2), trust)
        self.weights = self.sites.read(trust) * self.sites.volumes / len(frames)
        self.matrices = spectrum.matrices(self.sites.positions)
        self.slabs = Slabs(region, frames, blur_mm)
        self.start = self.slabs.indices(self.sites.points()).contiguous()
        self.fixed = Slabs(region, frames.new_tensor([region.reference]), blur_mm).read(*self.start)
        self.flat_axes = spectrum.flat_axes
        per_mm = 1 / courses.new_tensor(self.slabs.gaps[self.flat_axes :])
        self.mixing = torch.kron(per_mm.diag(), courses[frames])

    def __call__(self, amplitudes: Tensor) -> tuple[Tensor, Tensor]:
        """The value, and its gradient, for (Z, X, Y, D × K) amplitudes."""
        shifts = self.sites.evaluate(amplitudes, self.matrices, self.mixing).unflatten(0, (3 - self.flat_axes, -1))
        where = shifts.add_(self.start[self.flat_axes :]).requires_grad_()
        with torch.enable_grad():
            moved = self.slabs.read(*self.start[: self.flat_axes].expand(-1, *where.shape[1:]), *where)
        difference = moved.detach() - self.fixed
        distance = difference.square().add_(_OUTLIER**2).sqrt_()
        (gradient,) = torch.autograd.grad(moved, where, difference.div_(distance).mul_(self.weights))
        value = (distance.sub_(_OUTLIER) @ self.weights).sum()
        return value, self.sites.pull_back(gradient.flatten(0, 1), self.matrices, self.mixing)
