"""What tissue can do: the wall keeps its volume, and nothing turns inside out."""

from __future__ import annotations

import itertools

import torch
from torch import Tensor

from regcore_cine.tracking.region import Region
from regcore_cine.tracking.sites import Sites
from regcore_cine.tracking.spectrum import Spectrum

_LEAST_VOLUME = 0.2
_FOLD_WEIGHT = 1.0


class Tissue:
    """Penalties on J, integrated over the region and averaged over the frames."""

    def __init__(
        self, region: Region, spectrum: Spectrum, courses: Tensor, frames: Tensor, stiffness: float, gap_mm: float
    ) -> None:
        self.ndim = region.grid.ndim
        density = (4 * region.blurred(region.wall, 2.0)).clamp(max=1).maximum(0.12 + 0.28 * region.heart)
        self.sites = Sites(region, gap_mm, max(gap_mm, 5.0), density)
        self.weights = self.sites.volumes / len(frames)
        self.stiffness = stiffness * (self.ndim == 3) * self.sites.read(region.wall) * self.weights
        self.matrices = [spectrum.matrices(self.sites.positions, axis) for axis in range(self.ndim)]
        self.identity = torch.eye(self.ndim, device=courses.device)
        self.mixing = torch.kron(self.identity, courses[frames])

    def __call__(self, amplitudes: Tensor) -> tuple[Tensor, Tensor]:
        """The value, and its gradient, for (Z, X, Y, D × K) amplitudes."""
        columns = [self.sites.evaluate(amplitudes, along, self.mixing) for along in self.matrices]
        deformation = torch.stack(columns).unflatten(1, (self.ndim, -1)).add_(self.identity[..., None, None])
        cofactors = _cofactors(deformation)
        volume = (deformation[0] * cofactors[0]).sum(dim=0)
        change, crushed = volume - 1, (volume - _LEAST_VOLUME).clamp_(max=0)
        pressure, resistance = change * self.stiffness, crushed * (_FOLD_WEIGHT * self.weights)
        value = (pressure * change).sum() + (resistance * crushed).sum()
        stress = cofactors.mul_(2 * (pressure + resistance)).flatten(1, 2)
        parts = [self.sites.pull_back(*pair, self.mixing) for pair in zip(stress, self.matrices, strict=True)]
        return value, torch.stack(parts).sum(dim=0)


def _cofactors(matrices: Tensor) -> Tensor:
    """The derivatives of the determinants of (D, D, ...) matrices."""
    if len(matrices) == 2:
        return matrices.flip(0, 1) * matrices.new_tensor([[1, -1], [-1, 1]])[..., None, None]
    cofactors = torch.empty_like(matrices)
    for i, j in itertools.product(range(3), repeat=2):
        torch.mul(matrices[i - 2, j - 2], matrices[i - 1, j - 1], out=cofactors[i, j])
        cofactors[i, j].addcmul_(matrices[i - 2, j - 1], matrices[i - 1, j - 2], value=-1)
    return cofactors
