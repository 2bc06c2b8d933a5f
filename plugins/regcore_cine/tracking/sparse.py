"""A sparse matrix that is used many times, such as a spline's weights at fixed points."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


class SparseMatrix:
    """(M, `width`), with its (M, T) `weights` in the (M, T) int32 `columns`.

    It keeps its transpose, as the gradient that autograd takes of `embedding_bag` costs many times the product.
    """

    def __init__(self, columns: Tensor, weights: Tensor, width: int) -> None:
        self._columns, self._weights, self._width = columns, weights, width

    def __matmul__(self, values: Tensor) -> Tensor:
        """(M, C) from (`width`, C)."""
        product: Tensor = _Product.apply(values, self)  # type: ignore[no-untyped-call]
        return product

    def times(self, values: Tensor) -> Tensor:
        return embedding_bag(self._columns, values, mode="sum", per_sample_weights=self._weights)

    def transpose_times(self, values: Tensor) -> Tensor:
        rows, starts, weights = self._by_column
        return embedding_bag(rows, values, starts, mode="sum", per_sample_weights=weights)

    @cached_property
    def _by_column(self) -> tuple[Tensor, Tensor, Tensor]:
        columns, order = self._columns.flatten().sort(stable=True)
        starts = torch.searchsorted(columns, torch.arange(self._width).to(columns), out_int32=True)
        return order.int() // self._columns.shape[1], starts, self._weights.take(order)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        return matrix.times(values.detach())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.transpose_times(gradients[0].contiguous()), None
