"""Uniform cubic B-splines in 2D and 3D.

Coefficients are (F, C, *lattice). Positions are in lattice indices, so control point k lies at k.
The outermost coefficients repeat beyond the lattice, which continues the spline smoothly.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

_POINTS_PER_CHUNK = 2**13  # the gathered coefficients stay in the processor's cache

# Row k holds the polynomial, in the position within a cell, that weighs the cell's k-th control point.
_POLYNOMIALS = torch.tensor([[1.0, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]], dtype=torch.float64) / 6
_DIFFERENTIATE = torch.diag(torch.tensor([1.0, 2, 3], dtype=torch.float64), -1)
_BY_ORDER = torch.stack([_POLYNOMIALS @ _DIFFERENTIATE.matrix_power(order) for order in range(3)])


def _neighbours(positions: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """For (..., N) positions on one axis: (..., 4, N) control points, and powers of the position in its cell."""
    cell = positions.detach().floor()
    nodes = (cell.long().unsqueeze(-2) + torch.arange(-1, 3, device=cell.device)[:, None]).clamp_(0, size - 1)
    t = positions - cell
    square = t * t
    return nodes, torch.stack([torch.ones_like(t), t, square, square * t], dim=-2)


def basis_matrix(positions: Tensor, size: int, order: int = 0) -> Tensor:
    """(N, size): each control point's weight at (N,) positions on one axis, or its derivative of an order."""
    nodes, powers = _neighbours(positions, size)
    weights = _BY_ORDER[order].to(powers) @ powers
    return positions.new_zeros(len(positions), size).scatter_add_(1, nodes.T, weights.T)


def along_axes(values: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Multiply each lattice axis of (F, C, *lattice) by its own matrix."""
    for matrix in matrices:
        values = values.movedim(2, -1) @ matrix.T
    return values


def evaluate(coefficients: Tensor, positions: Tensor, *, gradient: bool = False) -> Tensor:
    """(F, N, C, 1) values at (N, D) or (F, N, D) positions. With `gradient`, D derivatives follow each value."""
    positions = positions if positions.ndim == 3 else positions[None]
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


def exponentiate(velocity: Tensor, squarings: int) -> Tensor:
    """Coefficients of the flow of (F, D, *lattice) velocity coefficients, both in lattice indices.

    Scaling and squaring (Arsigny et al. 2006), on the control points with linear interpolation.
    """
    sizes = velocity.shape[2:]
    # grid_sample wants [-1, 1] and the last axis first, so the squaring is done in those terms.
    to_unit = velocity.new_tensor([2 / (size - 1) for size in sizes]).view(-1, *[1] * len(sizes))
    axes = [torch.linspace(-1, 1, size).to(velocity) for size in sizes]
    nodes = torch.stack(torch.meshgrid(*axes, indexing="ij")[::-1])
    flow: Tensor = (velocity * (to_unit / 2**squarings)).flip(1)
    for _ in range(squarings):
        flow = flow + grid_sample(flow, (nodes + flow).movedim(1, -1), padding_mode="border", align_corners=True)
    return flow.flip(1) / to_unit
