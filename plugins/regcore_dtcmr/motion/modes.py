"""The few patterns across frames in which diffusion weighting can change a pixel."""

from __future__ import annotations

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
class Modes:
    """Orthonormal patterns: the frames' overall brightness, then `shells` that follow b, then those of direction."""

    patterns: Tensor
    """(F, M)."""
    shells: int

    @classmethod
    def of(cls, frames: Tensor, gradients: tuple[Array, Array] | None) -> Modes:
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
        of_b = _extend([], brightness * np.vstack([line, flow_term(bvalues)]))
        patterns = _extend(of_b, brightness * of_direction)
        return cls(frames.new_tensor(np.transpose(patterns)), len(of_b) - 1)

    def split(self, frames: Tensor) -> Tensor:
        """(M, X, Y) amplitudes of (F, X, Y) frames."""
        return torch.tensordot(self.patterns.T, frames, dims=1)

    def join(self, amplitudes: Tensor) -> Tensor:
        return torch.tensordot(self.patterns, amplitudes, dims=1)


def _extend(basis: list[Array], candidates: Array) -> list[Array]:
    basis = list(basis)
    for candidate in candidates:
        new = candidate - sum(known * (known @ candidate) for known in basis)
        if np.linalg.norm(new) > _NEW * np.linalg.norm(candidates, axis=1).max():
            basis.append(new / np.linalg.norm(new))
    return basis
