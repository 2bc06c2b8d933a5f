"""Motion through the slices peaks at the valve plane, and dies away through the atria, whose roof stays still."""

from __future__ import annotations

import torch
from torch import Tensor

from regcore_cine.tracking.region import Region
from regcore_cine.tracking.spectrum import Spectrum
from regcore_standard.numerics.separable import centred

_ATRIUM_MM = 28.0


class Atria:
    """A linear map of (Z, X, Y, D, K) amplitudes that puts that shape on their motion through the slices."""

    def __init__(self, region: Region, spectrum: Spectrum) -> None:
        self.matrix = None
        if region.grid.ndim == 3:
            base, apex = region.ends()
            count = 4 * len(spectrum.nodes[0]) - 3
            at = centred(count, spectrum.field.knot_mm[0] / 4, region.images.device)
            beyond = ((at - base) * (1 if base > apex else -1)).clamp(min=0)
            if abs(base) > region.grid.extent[0] / 2 - 1e-3:  # no slice shows where the ventricle ends
                beyond = torch.zeros_like(beyond)
            plain, held = (
                spectrum.field.spline_matrix(0, where) @ spectrum.waves[0]
                for where in (at, at.where(beyond == 0, base))
            )
            shaped = held * (1 - beyond / _ATRIUM_MM).clamp(min=0)[:, None]
            self.matrix = torch.linalg.solve(plain.T @ plain, plain.T @ shaped)

    def __call__(self, amplitudes: Tensor) -> Tensor:
        return amplitudes if self.matrix is None else _across(self.matrix, amplitudes)

    def pull_back(self, gradient: Tensor) -> Tensor:
        return gradient if self.matrix is None else _across(self.matrix.T, gradient)


def _across(matrix: Tensor, values: Tensor) -> Tensor:
    return torch.cat([torch.tensordot(matrix, values[..., :1, :], 1), values[..., 1:, :]], dim=3)
