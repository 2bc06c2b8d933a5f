"""A series' diffusion encoding, and whether it determines a tensor."""

from __future__ import annotations

import numpy as np

from regcore import Array, Series
from regcore_dtcmr.analysis.tensor import UNKNOWNS, design_matrix

_FLOW_S_MM2 = 50.0
_SAME_SHELL = 1.35  # the largest ratio of b-values: in STEAM they follow the R–R interval
_SAME_DIRECTION = 0.999  # a cosine
_INDEPENDENT = 0.02  # of the largest singular value: below it, rounding and noise decide the fit


def gradients_of(series: Series, index: int | None = None) -> tuple[Array, Array] | None:
    """(F,) b-values in s/mm² and (F, 3) RAS directions, or None if the series has none.

    With the `index` of a slice, they are that slice's own where the slices differ.
    """
    if "bvalue" not in series.facts or "direction" not in series.facts:
        return None
    own = series.facts.get("bvalue_by_slice")
    bvalues = series.facts["bvalue"] if own is None or index is None else own[:, index]
    return np.asarray(bvalues, float), np.asarray(series.facts["direction"], float)


def flow_term(bvalues: Array) -> Array:
    """(F,): the part of the signal that is gone at the first few s/mm², as that of flowing blood is."""
    return np.asarray(np.exp(-(bvalues - bvalues.min()) / _FLOW_S_MM2))


def repeats_of(bvalues: Array, directions: Array) -> Array:
    """(F, F): which frames have the same encoding. At the lowest b-value, the direction hardly matters."""
    lowest, none = (flow_term(bvalues) > 0.5) & (bvalues < _FLOW_S_MM2), ~directions.any(axis=1)
    shell = np.maximum.outer(bvalues, bvalues) <= _SAME_SHELL * np.minimum.outer(bvalues, bvalues)
    parallel = (np.abs(directions @ directions.T) > _SAME_DIRECTION) | np.outer(none, none)
    return np.asarray(shell & parallel | np.outer(lowest, lowest) | np.eye(len(bvalues), dtype=bool))


def leverage(design: Array) -> Array:
    """(F,): the diagonal of A (AᵀA)⁻¹ Aᵀ. At 1, the fit follows that frame wherever it goes."""
    return np.asarray((design * np.linalg.pinv(design, 1e-6).T).sum(axis=1))


def lack_for_tensor(bvalues: Array, directions: Array) -> str | None:
    """Why an encoding leaves the tensor undetermined, as the end of "the frames have …"; None if it does not."""
    weighted = (bvalues > 0) & directions.any(axis=1)
    distinct = np.unique(directions[weighted].round(3), axis=0)
    independent = _rank(design_matrix(np.ones(len(distinct)), distinct)[:, :6])
    if independent < 6:
        return f"{independent} independent diffusion directions and a tensor needs 6"
    design = design_matrix(bvalues * 1000 / bvalues.max(), directions)
    if _rank(np.unique(design.round(3), axis=0)) < UNKNOWNS:
        return "only one b-value and a tensor needs a second, such as b = 0"
    return None


def _rank(matrix: Array) -> int:
    return int(np.linalg.matrix_rank(matrix, rtol=_INDEPENDENT)) if len(matrix) else 0
