"""The temporal basis: the (F, K) weights of the motion's modes in each frame, zero in the reference."""

from __future__ import annotations

import torch
from torch import Tensor


def gram_matrix(values: Tensor) -> Tensor:
    """(F, F) inner products of (F, ...) changes from the reference, scaled to a trace of 1."""
    gram = values.flatten(1) @ values.flatten(1).T
    return gram / gram.trace().clamp(min=1e-30)


def temporal_basis(
    gram: Tensor, modes: int, most_frames: int, reference: int, stiffness: float = 0
) -> tuple[Tensor, Tensor]:
    """The leading principal components of a Gram matrix, and the key frames that stand for all the others.

    Key frames span the basis and lie far apart in it, so that a long diastasis counts little. They are in the order of
    time, from the reference round the cycle. The basis has mean products over them that are the identity.
    """
    others = torch.arange(len(gram), device=gram.device) != reference
    values, vectors = torch.linalg.eigh(gram[others][:, others].double())
    basis = gram.new_zeros(len(gram), min(modes, len(values)))
    basis[others] = vectors.flip(1)[:, :modes].float()
    chosen, unexplained = [reference], basis
    for _ in range(basis.shape[1]):
        chosen.append(int(unexplained.norm(dim=1).argmax()))
        direction = unexplained[chosen[-1]] / unexplained[chosen[-1]].norm()
        unexplained = unexplained - torch.outer(unexplained @ direction, direction)
    places = basis * values.flip(0)[:modes].clamp(min=1e-12).float() ** 0.25
    while len(chosen) < min(most_frames + 1, len(basis)):
        distances = torch.cdist(places[chosen], places).amin(dim=0)
        distances[chosen] = -1
        chosen.append(int(distances.argmax()))
    frames = torch.tensor(sorted(chosen[1:], key=lambda frame: (frame - reference) % len(basis)), device=gram.device)
    changes = basis[[reference, *frames.tolist(), reference]].diff(dim=0)
    factor = torch.linalg.cholesky((basis[frames].T @ basis[frames] + stiffness * changes.T @ changes) / len(frames))
    return torch.as_tensor(torch.linalg.solve_triangular(factor, basis.T, upper=False).T), frames
