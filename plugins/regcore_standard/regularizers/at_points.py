"""What regularizers read at each step's points."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import torch
from torch import Tensor, device

import regcore
from regcore import Array, Grid, Step
from regcore_standard.numerics.determinants import determinant

_VOLUMES: WeakKeyDictionary[Step, Tensor] = WeakKeyDictionary()


class AtPoints:
    """(C, X, Y, Z) maps on a grid, read again only when a solver has drawn other points."""

    def __init__(self, maps: Array | Tensor, grid: Grid, device: device) -> None:
        self._maps, self._grid = torch.as_tensor(maps).to(device, torch.float32), grid
        self._points = self._values = self._maps.new_empty(0)

    def __call__(self, points: Tensor) -> Tensor:
        """(C, N) values at (N, 3) points."""
        if points is not self._points:
            self._points = points
            self._values = regcore.sample(self._maps, self._grid, points.expand(len(self._maps), -1, -1))
        return self._values


def volumes_of(step: Step) -> Tensor:
    """(F, N): J = det ∇φ, computed once for all terms."""
    if step not in _VOLUMES:
        _VOLUMES[step] = determinant(step.jacobians)
    return _VOLUMES[step]


def no_penalty(step: Step) -> Tensor:
    """Of a regularizer that has nothing to hold in a series."""
    return step.points.new_zeros((), requires_grad=True)
