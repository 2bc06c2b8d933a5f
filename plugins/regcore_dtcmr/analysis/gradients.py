"""A series' diffusion encoding, and whether it determines a tensor."""

from __future__ import annotations

import numpy as np

from regcore import Array, InputError, Series
from regcore_dtcmr.analysis.tensor import UNKNOWNS, design_matrix

_FLOW_S_MM2 = 50.0
_INDEPENDENT = 0.02  # of the largest singular value: below it, rounding and noise decide the fit


def gradients_of(series: Series) -> tuple[Array, Array] | None:
    """(F,) b-values in s/mm² and (F, 3) RAS directions, or None if the series has none."""
    if "bvalue" not in series.facts or "direction" not in series.facts:
        return None
    return np.asarray(series.facts["bvalue"], float), np.asarray(series.facts["direction"], float)


def flow_term(bvalues: Array) -> Array:
    """(F,): the part of the signal that is gone at the first few s/mm², as that of flowing blood is."""
    return np.asarray(np.exp(-(bvalues - bvalues.min()) / _FLOW_S_MM2))


def require_tensor(bvalues: Array, directions: Array, frames: str, remedy: str) -> None:
    """Refuse encodings that leave a tensor undetermined. `frames` says which frames these are."""
    weighted = (bvalues > 0) & directions.any(axis=1)
    distinct = np.unique(directions[weighted].round(3), axis=0)
    independent = _rank(design_matrix(np.ones(len(distinct)), distinct)[:, :6])
    if independent < 6:
        raise InputError(f"{frames} have {independent} independent diffusion directions and a tensor needs 6; {remedy}")
    design = design_matrix(bvalues * weighted * 1000 / bvalues.max(), directions)
    if _rank(np.unique(design.round(3), axis=0)) < UNKNOWNS:
        raise InputError(f"{frames} have only one b-value and a tensor needs a second, such as b = 0; {remedy}")


def _rank(matrix: Array) -> int:
    return int(np.linalg.matrix_rank(matrix, rtol=_INDEPENDENT)) if len(matrix) else 0
