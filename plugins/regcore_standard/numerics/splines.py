"""Uniform cubic B-splines in 2D and 3D.

Coefficients are (F, C, *lattice). Positions are in lattice indices, so control point k lies at k.
The outermost coefficients repeat beyond the lattice, which continues the spline smoothly.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache, reduce

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from regcore_standard.numerics.packed import interpolate_packed
from regcore_standard.numerics.separable import centred, filtered_along

_POINTS_PER_CHUNK = 2**13  # the gathered coefficients stay in the processor's cache
_NODES_PER_LOOKUP = 16  # with more control points than this for each point, a table of them does not pay

# Row k holds the polynomial, in the position within a cell, that weighs the cell's k-th control point.
_POLYNOMIALS = torch.tensor([[1.0, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]], dtype=torch.float64) / 6
_DIFFERENTIATE = torch.diag(torch.tensor([1.0, 2, 3], dtype=torch.float64), -1)
_BY_ORDER = torch.stack([_POLYNOMIALS @ _DIFFERENTIATE.matrix_power(order) for order in range(3)])


def _neighbours(positions: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """For (..., N) positions on one axis: (..., 4, N) control points, and powers of the position in its cell."""
    cell = positions.detach().floor()
    nodes = (cell.long().unsqueeze(-2) + torch.arange(-1, 3, device=cell.device)[:, None]).clamp_(0, size - 1)
    return nodes, _powers(positions - cell)


def _powers(t: Tensor) -> Tensor:
    square = t * t
    return torch.stack([torch.ones_like(t), t, square, square * t], dim=-2)


def basis_matrix(positions: Tensor, size: int, order: int = 0) -> Tensor:
    """(N, size): each control point's weight at (N,) positions on one axis, or its derivative of an order."""
    nodes, powers = _neighbours(positions, size)
    weights = _BY_ORDER[order].to(powers) @ powers
    return positions.new_zeros(len(positions), size).scatter_add_(1, nodes.T, weights.T)


@attrs.frozen
class SplineLattice:
    """Control points along D perpendicular axes, centred on 0. Positions are millimetres along those axes."""

    sizes: tuple[int, ...]
    spacing_mm: tuple[float, ...]

    @classmethod
    def covering(cls, extent_mm: Sequence[float], spacing_mm: Sequence[float], rim: int = 1) -> SplineLattice:
        """The fewest cells that span an extent, and `rim` more control points on each side."""
        cells = (math.ceil(size / gap - 1e-3) for size, gap in zip(extent_mm, spacing_mm, strict=True))
        return cls(tuple(count + 1 + 2 * rim for count in cells), tuple(spacing_mm))

    @classmethod
    def nesting(cls, extent_mm: Sequence[float], spacing_mm: float) -> SplineLattice:
        """With a rim of one, and a control point at the centre, so that lattices of doubled spacing nest."""
        sizes = tuple(2 * math.ceil(round(size / (2 * spacing_mm), 4)) + 3 for size in extent_mm)
        return cls(sizes, (spacing_mm,) * len(sizes))

    def knots(self, device: torch.device) -> list[Tensor]:
        """The control points' positions on each axis."""
        return [centred(size, gap, device) for size, gap in zip(self.sizes, self.spacing_mm, strict=True)]

    def matrix(self, axis: int, positions: Tensor, order: int = 0) -> Tensor:
        """(N, size): each control point's weight at (N,) positions on one axis, or its derivative of an order."""
        size, gap = self.sizes[axis], self.spacing_mm[axis]
        return basis_matrix(positions / gap + (size - 1) / 2, size, order) / gap**order

    def matrices(self, positions: Sequence[Tensor]) -> list[Tensor]:
        """For a raster with these positions on each axis: `filtered(coefficients, matrices)` is the spline on it."""
        return [self.matrix(axis, along) for axis, along in enumerate(positions)]

    def evaluate(self, coefficients: Tensor, points: Tensor, *, gradient: bool = False) -> Tensor:
        """As the function `evaluate`, at (N, D) or (F, N, D) millimetres, and with derivatives per millimetre."""
        to_cells = points.new_tensor(self.spacing_mm).reciprocal().diag()  # as a product, which puts the points last
        cells = (
            to_cells.expand(*points.shape[:-2], -1, -1) @ points.mT + (points.new_tensor(self.sizes)[:, None] - 1) / 2
        )
        values = evaluate(coefficients, cells.mT, gradient=gradient)
        return values / points.new_tensor([1.0, *self.spacing_mm]) if gradient else values

    def bending_energy(self, coefficients: Tensor) -> Tensor:
        """Σ (∂²uᵢ/∂xⱼ∂xₖ)² in 1/mm²: its exact mean over the lattice, and over F splines with (F, C, *sizes) mm."""
        by_order = {0: coefficients.detach()}  # the terms so far, summed by how often they have been differentiated
        for axis, grams in enumerate(_bending_grams(self, coefficients.dtype, coefficients.device), -len(self.sizes)):
            by_order = {
                total: reduce(
                    Tensor.add_,
                    (filtered_along(part, axis, grams[total - n]) for n, part in by_order.items() if n <= total),
                )
                for total in ([2] if axis == -1 else range(3))
            }
        energy = 2 * (coefficients * by_order[2]).sum() / len(coefficients)
        # The energy is cᵀKc with K symmetric, so its gradient is 2Kc, and nothing need go back through K.
        return 2 * energy - energy.detach()


@lru_cache(maxsize=8)
def _bending_grams(lattice: SplineLattice, dtype: torch.dtype, device: torch.device) -> list[list[Tensor]]:
    """For each axis, the Gram matrices of the basis and its two derivatives, by Gauss–Legendre quadrature.

    Each is divided by the factorial of its order, so that a mixed derivative counts twice as much as a pure one.
    """
    nodes, weights = (torch.from_numpy(part) / 2 for part in np.polynomial.legendre.leggauss(4))

    def gram(axis: int, order: int) -> Tensor:
        size = lattice.sizes[axis]
        cells = torch.arange(1, size - 2) if size > 3 else torch.arange(size - 1)
        rows = basis_matrix((cells[:, None] + 0.5 + nodes).flatten(), size, order) / lattice.spacing_mm[axis] ** order
        integrals: Tensor = rows.T * weights.repeat(len(cells)) @ rows
        return (integrals / (len(cells) * math.factorial(order))).to(device, dtype)

    return [[gram(axis, order) for order in range(3)] for axis in range(len(lattice.sizes))]


def evaluate(coefficients: Tensor, positions: Tensor, *, gradient: bool = False) -> Tensor:
    """(F, N, C, 1) values of F splines with C channels.

    Args:
        coefficients: (F, C, *lattice), with D axes in the lattice.
        positions: (N, D), or (F, N, D) where each spline has its own, in lattice indices.
        gradient: Put the D derivatives per lattice index after each value, for (F, N, C, 1 + D).
    """
    positions = positions if positions.ndim == 3 else positions[None]
    differentiated = torch.is_grad_enabled() and (coefficients.requires_grad or positions.requires_grad)
    if positions.is_cpu and not differentiated and _NODES_PER_LOOKUP * positions.shape[1] >= coefficients[0, 0].numel():
        pairs = zip(coefficients, positions.expand(len(coefficients), -1, -1), strict=True)
        return torch.stack([_look_up(*own, gradient) for own in pairs]).permute(0, 3, 1, 2)
    chunks = positions.split(max(64, _POINTS_PER_CHUNK // len(coefficients)), dim=1)
    return torch.cat([_evaluate(coefficients, chunk, gradient) for chunk in chunks], dim=-1).permute(0, 3, 1, 2)


def _evaluate(coefficients: Tensor, positions: Tensor, gradient: bool) -> Tensor:
    """(F, C, 1 or 1 + D, N). Points are on the last axis throughout, so every operation is vectorised."""
    frames, channels, *sizes = coefficients.shape
    count = positions.shape[1]
    polynomials = _BY_ORDER.to(positions)
    flat = positions.new_zeros((len(positions), 1, count), dtype=torch.long)
    powers_by_axis = []
    for size, along in zip(sizes, positions.unbind(-1), strict=True):
        nodes, powers = _neighbours(along, size)
        flat = (flat[:, :, None] * size + nodes[:, None]).flatten(1, 2)
        powers_by_axis.append(powers)
    gathered = coefficients.flatten(2).gather(2, flat.flatten(1)[:, None].expand(frames, channels, -1))
    parts = [gathered.unflatten(2, (*[4] * len(sizes), count))]
    for axis, powers in enumerate(powers_by_axis):
        shape = (len(positions), 1, 4, *[1] * (len(sizes) - 1 - axis), count)
        weights = (polynomials[0] @ powers).view(shape)
        slope = [(parts[0] * (polynomials[1] @ powers).view(shape)).sum(2)] if gradient else []
        parts = [(part * weights).sum(2) for part in parts] + slope
    return torch.stack(parts, dim=2)


def _look_up(coefficients: Tensor, positions: Tensor, gradient: bool) -> Tensor:
    """(C, 1 or 1 + D, N) for one (C, *sizes) spline, several times as fast as `_evaluate` but not for autograd.

    A row of the table holds four neighbours along the last axis, and `embedding_bag` sums the rows round a point.
    """
    channels, *sizes = coefficients.shape
    ends, polynomials = positions.new_tensor(sizes)[:, None], _BY_ORDER.to(positions)
    table = pad(coefficients, (2, 3) * len(sizes), mode="replicate").movedim(0, -1).contiguous()
    table = table.flatten(-2).unfold(-1, 4 * channels, channels).contiguous()
    *strides, _ = (stride // (4 * channels) for stride in table.stride()[:-1])
    corners = np.indices([4] * len(strides)).reshape(len(strides), -1)
    offsets, table = torch.tensor(strides @ corners, dtype=torch.int32), table.view(-1, 4 * channels)
    # By order: what takes an axis's powers to its part in the rows' weights, and a row to the last axis's polynomial.
    spreads = [polynomials[:, nodes].mT for nodes in corners]
    to_powers = torch.kron(polynomials.mT.contiguous(), torch.eye(channels).to(table))
    values = positions.new_empty(channels, 1 + gradient * len(sizes), len(positions))
    for chunk, out in zip(positions.split(_POINTS_PER_CHUNK), values.split(_POINTS_PER_CHUNK, dim=2), strict=True):
        along = chunk.T.contiguous().clamp(min=-1).minimum(ends)  # beyond these the spline is constant
        cells = along.floor().nan_to_num_()
        *leading, last = _powers(along - cells)
        *planes, column = cells.int() + 1
        rows = offsets + sum(map(Tensor.mul, planes, strides), column)[:, None]
        sums: dict[tuple[int, ...], Tensor] = {}
        for part, (*orders, order) in zip(out.unbind(1), np.eye(1 + len(sizes), dtype=int)[:, 1:], strict=False):
            if (key := tuple(orders)) not in sums:
                factors = (powers.T @ spread[n] for powers, spread, n in zip(leading, spreads, orders, strict=True))
                sums[key] = embedding_bag(rows, table, mode="sum", per_sample_weights=reduce(Tensor.mul_, factors))
            terms = (to_powers[order] @ sums[key].T).view(4, channels, -1)
            torch.sum(terms.mul_(last[:, None]), dim=0, out=part)
    return values


def exponentiate(velocity: Tensor, squarings: int) -> Tensor:
    """Coefficients of the flow of (F, D, *lattice) velocity coefficients, both in lattice indices.

    Scaling and squaring (Arsigny et al. 2006), on the control points with linear interpolation.
    """
    nodes = torch.meshgrid(*(torch.arange(size).to(velocity) for size in velocity.shape[2:]), indexing="ij")
    flow: Tensor = velocity.contiguous() / 2**squarings
    for _ in range(squarings):
        flow = flow + interpolate_packed(flow, [part + at for part, at in zip(flow.unbind(1), nodes, strict=True)])
    return flow
