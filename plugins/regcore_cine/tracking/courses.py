"""Time courses: the (F, K) weights of the motion's modes in each frame, zero in the reference."""

from __future__ import annotations

import torch
from torch import Tensor


def principal_courses(products: Tensor, count: int, reference: int) -> tuple[Tensor, Tensor]:
    """Orthonormal courses and their (K,) sizes, from the (F, F) inner products of what differs from the reference."""
    others = torch.arange(len(products), device=products.device) != reference
    values, vectors = torch.linalg.eigh(products[others][:, others].double())
    courses = products.new_zeros(len(products), min(count, len(values)))
    courses[others] = vectors.flip(1)[:, :count].float()
    sizes = values.flip(0)[:count].clamp(min=0).sqrt().float()
    return courses, (sizes / sizes[0].clamp(min=1e-30)).clamp(min=1e-3)


def key_frames(courses: Tensor, sizes: Tensor, count: int, reference: int, peaks: bool) -> Tensor:
    """Up to `count` frames that span the courses and lie far apart in them, so a long diastasis counts little.

    With `peaks`, those not needed for the span are the furthest along the first course. They are in the order
    of time, from the reference round the cycle.
    """
    chosen, unexplained = [reference], courses
    for _ in sizes:
        chosen.append(int(unexplained.norm(dim=1).argmax()))
        direction = unexplained[chosen[-1]] / unexplained[chosen[-1]].norm()
        unexplained = unexplained - torch.outer(unexplained @ direction, direction)
    places = courses * sizes.sqrt()
    while len(chosen) < min(count + 1, len(courses)):
        distances = courses[:, 0].abs() if peaks else torch.cdist(places[chosen], places).amin(dim=0)
        distances[chosen] = -1
        chosen.append(int(distances.argmax()))
    return torch.tensor(sorted(chosen[1:], key=lambda frame: (frame - reference) % len(courses)), device=courses.device)


def whitened(courses: Tensor, frames: Tensor) -> Tensor:
    """Courses whose mean products over `frames` are the identity. Each mixes only those before it."""
    factor = torch.linalg.cholesky(courses[frames].T @ courses[frames] / len(frames))
    return torch.as_tensor(torch.linalg.solve_triangular(factor, courses.T, upper=False).T)
