"""What tissue can do: the wall holds together, keeps its volume in a stack, and nothing turns inside out."""

from __future__ import annotations

import itertools

import torch
from torch import Tensor

from regcore_cine.tracking.region import Region
from regcore_cine.tracking.sites import Sites
from regcore_cine.tracking.spectrum import Spectrum

_LEAST_VOLUME = 0.05
_FOLD_WEIGHT = 1.0
_SHEAR_WEIGHT = 0.04
_EVEN_AREA_WEIGHT = 0.1
_EVEN_STRETCH_WEIGHT = 0.5


class Tissue:
    """Penalties on the deformation gradient F, over the region, as a mean over the frames.

    None of them resists the wall's shortening or thickening. In a slice none resists its change of area.
    """

    def __init__(self, region: Region, spectrum: Spectrum, courses: Tensor, stiffness: float, gap_mm: float) -> None:
        self.courses, self.stiffness = courses, stiffness
        density = region.near(region.wall, 2.0).maximum(0.12 + 0.28 * region.heart)
        self.sites = Sites(region, gap_mm, max(gap_mm, 5.0), density)
        self.slopes = spectrum.slope_matrices(self.sites.positions)
        self.weights = self.sites.volumes / len(courses)
        self.wall = self.sites.read(region.wall) * self.weights
        depth = region.blurred(region.heart + region.cavity, 4.0)
        axes = region.grid.axes
        normals = self.sites.read(
            torch.stack(torch.gradient(depth, spacing=region.grid.spacing[list(axes)].tolist(), dim=axes))
        )
        self.normals = (normals / normals.norm(dim=0).clamp(min=1e-6))[:, None]

    def __call__(self, amplitudes: Tensor) -> tuple[Tensor, Tensor]:
        """The value, and its gradient, for (Z, X, Y, D, K) amplitudes."""
        deformation = self.sites.deformation(amplitudes, self.slopes, self.courses)
        value, stress = self._volume(deformation)
        value += self._shear(deformation, stress)
        if len(deformation) == 2:
            value += self._uneven_stretch(deformation, stress)
        parts = [self.sites.pull_back(*pair, self.courses) for pair in zip(stress, self.slopes, strict=True)]
        return value, torch.stack(parts).sum(dim=0)

    def _volume(self, deformation: Tensor) -> tuple[Tensor, Tensor]:
        volume, cofactors = volumes(deformation)
        if len(deformation) == 3:
            change, stiffness = volume - 1, self.stiffness
        else:
            change, stiffness = self._from_mean(volume), _EVEN_AREA_WEIGHT
        crushed = (volume - _LEAST_VOLUME).clamp_(max=0)
        pressure, resistance = change * (stiffness * self.wall), crushed * (_FOLD_WEIGHT * self.weights)
        return (pressure * change + resistance * crushed).sum(), cofactors.mul_(2 * (pressure + resistance))

    def _shear(self, deformation: Tensor, stress: Tensor) -> Tensor:
        """How far lines across the wall lean over. The gradient is added to `stress`."""
        normals = self.normals
        across = (deformation * normals[:, None]).sum(dim=0)
        lean = (deformation * across).sum(dim=1)
        lean -= (lean * normals).sum(dim=0) * normals
        pull = lean * (2 * _SHEAR_WEIGHT * self.wall)
        stress.addcmul_(pull[:, None], across).addcmul_(normals[:, None], (deformation * pull[:, None]).sum(dim=0))
        return torch.sum(pull * lean) / 2

    def _uneven_stretch(self, deformation: Tensor, stress: Tensor) -> Tensor:
        """The variance of the stretch along the wall of a slice. The gradient is added to `stress`."""
        tangents = torch.stack([-self.normals[1], self.normals[0]])[:, None]
        along = (deformation * tangents).sum(dim=0)
        stretch = (along.square().sum(dim=0) + 1e-6).sqrt()
        uneven = self._from_mean(stretch)
        pull = uneven * (2 * _EVEN_STRETCH_WEIGHT * self.wall)
        stress.addcmul_(tangents, along * (pull / stretch))
        return (pull * uneven).sum() / 2

    def _from_mean(self, values: Tensor) -> Tensor:
        return values - (values @ self.wall / self.wall.sum().clamp(min=1e-30))[:, None]


def volumes(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """The determinants of (D, D, F, N) matrices, and their derivatives."""
    if len(matrices) == 2:
        cofactors = matrices.flip(0, 1) * matrices.new_tensor([[1, -1], [-1, 1]])[..., None, None]
    else:
        cofactors = torch.empty_like(matrices)
        for i, j in itertools.product(range(3), repeat=2):
            torch.mul(matrices[i - 2, j - 2], matrices[i - 1, j - 1], out=cofactors[i, j])
            cofactors[i, j].addcmul_(matrices[i - 2, j - 1], matrices[i - 1, j - 2], value=-1)
    return (matrices[0] * cofactors[0]).sum(dim=0), cofactors
