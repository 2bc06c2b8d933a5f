"""The few patterns across frames in which diffusion weighting can change a pixel."""

from __future__ import annotations

from functools import cached_property

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array
from regcore_dtcmr.analysis.gradients import flow_term
from regcore_dtcmr.analysis.tensor import design_matrix

_NEW = 0.01  # a pattern that adds less than this to the earlier ones is left out
_TYPICAL_MD_MM2_S = 1e-3


@attrs.frozen(eq=False)
class ContrastBasis:
    """Orthonormal patterns: the anatomy's, then `shells` that follow b, then those that follow direction.

    The anatomy is the mean of the weighted frames. At the lowest b, bright blood would cancel the wall's edge.
    """

    patterns: Tensor
    """(F, M)."""
    shells: int
    brightness: Tensor
    """(F,), as the b-values predict it."""

    @classmethod
    def of(cls, frames: Tensor, gradients: tuple[Array, Array] | None) -> ContrastBasis:
        """The tensor model, linearised about the mean decay. Without gradients, brightness stands in for b."""
        means = frames.abs().mean(dim=(1, 2)).double().cpu().numpy()
        logs = np.log(np.maximum(means, 0.05 * means.max()))
        if gradients is None:
            bvalues, of_direction = (logs.max() - logs) / _TYPICAL_MD_MM2_S, np.empty((0, len(logs)))
        else:
            bvalues = gradients[0]
            of_direction = design_matrix(bvalues * 1000 / max(bvalues.max(), 1), gradients[1]).T[:6]
        line = np.stack([np.ones(len(logs)), bvalues / max(bvalues.max(), 1)])
        brightness = np.exp(np.linalg.lstsq(line.T, logs - logs.max())[0] @ line)
        flow = flow_term(bvalues)
        of_b = _extend([], brightness * np.vstack([1 - flow, flow, line[1]]))
        patterns = _extend(of_b, brightness * of_direction)
        return cls(frames.new_tensor(np.transpose(patterns)), len(of_b) - 1, frames.new_tensor(brightness))

    @cached_property
    def motions(self) -> tuple[Tensor, ...]:
        """Orthonormal (F, n) patterns of motion with no mean: those that pass for b, for direction, and the rest."""
        alike = self.patterns / self.brightness[:, None]
        alike[:, 0] = 1
        basis = torch.linalg.qr(alike, mode="complete").Q
        return tuple(basis.tensor_split([1, 1 + self.shells, alike.shape[1]], dim=1)[1:])

    def split(self, frames: Tensor) -> Tensor:
        """(M, X, Y) amplitudes of (F, X, Y) frames."""
        return (self.patterns.T @ frames.flatten(1)).view(-1, *frames.shape[1:])

    def join(self, amplitudes: Tensor) -> Tensor:
        return (self.patterns @ amplitudes.flatten(1)).view(-1, *amplitudes.shape[1:])


def _extend(basis: list[Array], candidates: Array) -> list[Array]:
    basis = list(basis)
    for candidate in candidates:
        new = candidate - sum(known * (known @ candidate) for known in basis)
        if np.linalg.norm(new) > _NEW * np.linalg.norm(candidates, axis=1).max():
            basis.append(new / np.linalg.norm(new))
    return basis
