"""How far the moved frames are from the reference."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad

from regcore_cine.tracking.evidence import Evidence
from regcore_cine.tracking.region import Region
from regcore_cine.tracking.schedule import Level
from regcore_cine.tracking.sites import Sites
from regcore_cine.tracking.spectrum import Spectrum
from regcore_cine.tracking.tissue import volumes
from regcore_standard.numerics.separable import centred, filtered, gaussian_matrix

_OUTLIER = 0.12  # of the contrast between blood and muscle; larger differences count linearly
_STEP_OUTLIER = 0.03  # the same between neighbouring frames
_SLICE_BLUR = 0.28  # of the voxel size
_MOST_PACKED = 0.2


class Slabs:
    """(F, Z, X, Y) images smoothed within and across their slices, to be read at any point."""

    def __init__(self, region: Region, images: Tensor, blur_mm: float) -> None:
        spacing = region.grid.spacing.tolist()
        sigmas = [max(blur_mm, _SLICE_BLUR * gap) for gap in spacing]
        self.gaps = [max(spacing[0] / 2, 0.8 * blur_mm), *(max(gap, 0.8 * blur_mm) for gap in spacing[1:])]
        matrices = [
            gaussian_matrix(centred(round(float(at[-1] - at[0]) / gap) + 1, gap, at.device), at, sigma)
            for at, gap, sigma in zip(region.positions, self.gaps, sigmas, strict=True)
        ]
        images = filtered(images, matrices)
        self.shape = images.shape[1:]
        # Slices lie end to end in one tall picture, beside their steps to the next slice, because
        # torch vectorises interpolation in 2D and not in 3D.
        self.table = torch.stack([images, images.diff(dim=1, append=images[:, -1:])], dim=1).flatten(2, 3)

    def indices(self, points: Tensor) -> Tensor:
        """(3, 1, N) voxel indices of (3, N) points."""
        return (
            (points.T / points.new_tensor(self.gaps) + (points.new_tensor(self.shape) - 1) / 2).T[:, None].contiguous()
        )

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
    """Robust differences from the reference and between neighbours, over the region, as a mean over the frames."""

    def __init__(
        self, region: Region, evidence: Evidence, level: Level, spectrum: Spectrum, courses: Tensor, frames: Tensor
    ) -> None:
        self.level, self.spectrum, self.courses = level, spectrum, courses[frames]
        across_mm = max(level.gap_mm, float(region.grid.spacing[0]) / 2)
        self.sites = Sites(region, level.gap_mm, across_mm, evidence.trust.clamp(min=0.05))
        self.weights = self.sites.read(evidence.trust) * self.sites.volumes / len(frames)
        self.matrices = spectrum.matrices(self.sites.positions)
        self.slabs = Slabs(region, evidence.images[frames], level.blur_mm)
        self.start = self.slabs.indices(self.sites.points())
        self.per_mm = 1 / courses.new_tensor(self.slabs.gaps[spectrum.flat_axes :])[:, None]
        still = Slabs(region, torch.stack([evidence.images[region.reference], evidence.trabeculae]), level.blur_mm)
        self.fixed, self.trabeculae = still.read(*self.start.expand(-1, 2, -1))

    def pack_trabeculae(self, amplitudes: Tensor) -> None:
        """Expect the cavity to darken as this motion squeezes blood out of it and leaves the muscle."""
        slopes = self.spectrum.slope_matrices(self.sites.positions)
        left = volumes(self.sites.deformation(amplitudes, slopes, self.courses))[0].clamp(_MOST_PACKED, 1)
        self.fixed = (self.fixed - self.trabeculae * (1 / left - 1)).maximum(self.fixed.clamp(max=0))

    def __call__(self, amplitudes: Tensor) -> tuple[Tensor, Tensor]:
        """The value, and its gradient, for (Z, X, Y, D, K) amplitudes."""
        flat_axes, level = self.spectrum.flat_axes, self.level
        shifts = self.sites.evaluate(amplitudes * self.per_mm, self.matrices, self.courses)
        where = shifts.add_(self.start[flat_axes:]).requires_grad_()
        with torch.enable_grad():
            moved = self.slabs.read(*self.start[:flat_axes].expand(-1, *where.shape[1:]), *where)
        difference = moved.detach() - self.fixed
        value, slope = _robust(difference, _OUTLIER, level.to_reference * self.weights)
        if level.to_neighbours:
            changes = pad(difference, (0, 0, 1, 1)).diff(dim=0)
            more, pull = _robust(changes, _STEP_OUTLIER, level.to_neighbours * self.weights)
            value, slope = value + more, slope - pull.diff(dim=0)
        (gradient,) = torch.autograd.grad(moved, where, slope)
        return value, self.sites.pull_back(gradient, self.matrices, self.courses) * self.per_mm


def _robust(differences: Tensor, outlier: float, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The weighted sum of Charbonnier's function of (F, N) differences, and its gradient."""
    distances = differences.square().add_(outlier**2).sqrt_()
    slopes = (differences / distances).mul_(weights)
    return (distances.sub_(outlier) @ weights).sum(), slopes
