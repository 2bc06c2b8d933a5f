"""Determinants of many small matrices."""

from __future__ import annotations

from typing import TypeVar

import numpy as np
from torch import Tensor

Matrices = TypeVar("Matrices", Tensor, np.ndarray)


def determinant(matrices: Matrices) -> Matrices:
    """Of (..., 3, 3) or (..., 2, 2) matrices, written out: many times faster than LAPACK, and smooth where it is 0.

    Examples:
        >>> determinant(np.diag([2.0, 3, 4])[None])
        array([24.])
    """
    rows = (
        np.moveaxis(matrices, (-2, -1), (0, 1))
        if isinstance(matrices, np.ndarray)
        else matrices.movedim((-2, -1), (0, 1))
    )
    if len(rows) == 2:
        (a, b), (c, d) = rows
        value: Matrices = a * d - b * c
    else:
        (a, b, c), (d, e, f), (g, h, i) = rows
        value = a * (e * i - f * h) + b * (f * g - d * i) + c * (d * h - e * g)
    return value
