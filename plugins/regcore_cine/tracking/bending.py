"""Bending energy that leaves a ventricle free to contract.

Emptying a cavity bends the field sharply at the endocardium. Were that penalised, the fit would contract too little,
and would hold the wall back where the ventricle is wide instead of letting it descend.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import pad

from regcore_cine.tracking.eigenbasis import Eigenbasis
from regcore_cine.tracking.region import Region
from regcore_standard.numerics.separable import filtered, gaussian_matrix, linear_matrix

_TERMS_ALONG_AXIS = 4
_LESSER_MODES = 5e-3  # per mm² through the slices: the images cannot give that motion a timing of its own
_TILT_PER_MM2 = 0.1  # against the bending of the motion through the slices


class FreeContractionBending:
    """The thin-plate energy of what is left of the motion once the best mix of `contractions` is taken from it."""

    def __init__(
        self,
        region: Region,
        basis: Eigenbasis,
        within_mm2: float,
        across_mm2: float,
        modes: int,
        one_descent: bool = True,
    ) -> None:
        tilt = _TILT_PER_MM2 * basis.mass * basis.slopes[-2:].sum(dim=0)
        within = within_mm2 * basis.bending
        weights = [across_mm2 * (basis.bending + tilt), within, within]
        self.weights = torch.stack(weights[basis.flat_axes :])
        """(D, Z, X, Y)."""
        self.restraint = self.weights.new_zeros(modes, *self.weights.shape)
        """(K, D, Z, X, Y) weights of the squared motion through the slices, in all modes but the first."""
        if region.grid.ndim == 3 and one_descent:
            self.restraint[1:, 0] = _LESSER_MODES * basis.mass
        self.contractions = _contractions(region, basis)
        """(M, D, Z, X, Y) amplitudes."""
        self._free = orthonormal(self.contractions, self.weights)
        self._weighted_free = self._free * self.weights.flatten()
        self._roots = (self.weights + self.restraint).sqrt().flatten(1)

    def __call__(self, amplitudes: Tensor) -> Tensor:
        """The energy of (K, D, Z, X, Y) amplitudes."""
        flat = amplitudes.flatten(1)
        rest = self._roots * torch.addmm(flat, flat @ self._weighted_free.T, self._free, alpha=-1)
        return rest.square().sum()


def orthonormal(fields: Tensor, weights: Tensor) -> Tensor:
    """(M, D·Z·X·Y) mixes of (M, D, Z, X, Y) fields that are orthonormal under weights; fewer, if some repeat others."""
    flat = fields.flatten(1).double()
    values, vectors = torch.linalg.eigh(flat @ (weights * fields).flatten(1).double().T)
    kept = values > 1e-6 * values.max().clamp(min=1e-24)
    return torch.as_tensor((vectors[:, kept] / values[kept].sqrt()).T @ flat).float()


def _contractions(region: Region, basis: Eigenbasis) -> Tensor:
    """In-plane flows into the cavity, its rim, the wall and the right ventricle, times low powers of the height."""
    knots, known = basis.knots, region.positions
    rim = region.cavity * region.blurred(1 - region.cavity, 6.0)
    to_knots = [linear_matrix(knots[0], known[0]), *(gaussian_matrix(knots[a], known[a], 2.5) for a in (1, 2))]
    sinks = filtered(torch.stack([region.cavity, rim, region.wall, region.right_ventricle]), to_knots).flatten(2)
    places = torch.cartesian_prod(knots[1], knots[2])
    offsets = places[:, None] - places
    flows = torch.einsum("pqd,szq->zpds", offsets / (offsets.square().sum(dim=-1, keepdim=True) + 1), sinks)
    height = (knots[0] / known[0][-1].clamp(min=1)).clamp(-1, 1)
    powers = height[:, None] ** torch.arange(_TERMS_ALONG_AXIS, device=height.device)
    fields = pad(torch.einsum("zpds,zn->sndzp", flows, powers).flatten(0, 1), (0, 0, 0, 0, region.grid.ndim - 2, 0))
    return basis.amplitudes(fields.reshape(len(fields), -1, *basis.lattice.sizes))
