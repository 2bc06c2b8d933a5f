"""The temporal basis: the (F, K) weights of the motion's modes in each frame, zero in the reference."""

from __future__ import annotations

import torch
from torch import Tensor


def principal_basis(products: Tensor, count: int, reference: int) -> tuple[Tensor, Tensor]:
    """An orthonormal basis and its (K,) sizes, from the (F, F) inner products of what differs from the reference."""
    others = torch.arange(len(products), device=products.device) != reference
    values, vectors = torch.linalg.eigh(products[others][:, others].double())
    basis = products.new_zeros(len(products), min(count, len(values)))
    basis[others] = vectors.flip(1)[:, :count].float()
    sizes = values.flip(0)[:count].clamp(min=0).sqrt().float()
    return basis, (sizes / sizes[0].clamp(min=1e-30)).clamp(min=1e-3)


def key_frames(basis: Tensor, sizes: Tensor, count: int, reference: int, peaks: bool) -> Tensor:
    """Up to `count` frames that span the basis and lie far apart in it, so a long diastasis counts little.

    With `peaks`, those not needed for the span are the furthest along the first function. They are in the order
    of time, from the reference round the cycle.
    """
    chosen, unexplained = [reference], basis
    for _ in sizes:
        chosen.append(int(unexplained.norm(dim=1).argmax()))
        direction = unexplained[chosen[-1]] / unexplained[chosen[-1]].norm()
        unexplained = unexplained - torch.outer(unexplained @ direction, direction)
    places = basis * sizes.sqrt()
    while len(chosen) < min(count + 1, len(basis)):
        distances = basis[:, 0].abs() if peaks else torch.cdist(places[chosen], places).amin(dim=0)
        distances[chosen] = -1
        chosen.append(int(distances.argmax()))
    return torch.tensor(sorted(chosen[1:], key=lambda frame: (frame - reference) % len(basis)), device=basis.device)


def whitened(basis: Tensor, frames: Tensor) -> Tensor:
    """A basis whose mean products over `frames` are the identity. Each function mixes only those before it."""
    factor = torch.linalg.cholesky(basis[frames].T @ basis[frames] / len(frames))
    return torch.as_tensor(torch.linalg.solve_triangular(factor, basis.T, upper=False).T)
