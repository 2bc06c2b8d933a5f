"""Linear maps that act on each axis alone, as one small matrix an axis.

The tracker's arrays have axes (slice, row, column). Positions are millimetres from the array's centre.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor


def centred(count: int, gap_mm: float, device: torch.device) -> Tensor:
    return (torch.arange(count, device=device) - (count - 1) / 2) * gap_mm


def gaussian_matrix(at: Tensor, known: Tensor, sigma_mm: float) -> Tensor:
    """(at, known) weights of a Gaussian mean."""
    weights = torch.softmax(-0.5 * ((at[:, None] - known) / sigma_mm).square(), dim=1)
    return weights * (weights > 1e-6)  # denormal numbers would slow every product


def linear_matrix(at: Tensor, known: Tensor) -> Tensor:
    """(at, known) weights of linear interpolation between evenly spaced positions, constant beyond them."""
    gap = known[1] - known[0] if len(known) > 1 else 1.0
    return (1 - (at.clamp(known[0], known[-1])[:, None] - known).abs() / gap).clamp(min=0)


def filtered(images: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """(..., Z, X, Y) images with each axis multiplied by its matrix."""
    planes = matrices[1] @ (images @ matrices[2].T)
    return (matrices[0] @ planes.flatten(-2)).reshape(*images.shape[:-3], -1, *planes.shape[-2:])


def expand(values: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """(Z, X, Y, C) values to (voxels, C). Channels come last, so that picking voxels copies whole rows."""
    across, rows, columns = matrices
    planes = rows @ (columns @ values).flatten(2)
    return (across @ planes.flatten(1)).reshape(-1, values.shape[-1])


def contract(values: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """The transpose of `expand`."""
    across, rows, columns = matrices
    planes = (across.T @ values.reshape(len(across), -1)).unflatten(1, (len(rows), -1))
    return torch.matmul(columns.T, (rows.T @ planes).unflatten(2, (len(columns), -1)))
