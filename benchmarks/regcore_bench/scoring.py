"""Scoring an outcome. Scores are stored, and worked out again when the truth, the case or the metric changes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from regcore import RegcoreError, staged_file
from regcore_bench.fingerprints import digest
from regcore_bench.protocols import Metric, Outcome

_KEY = "__key__"


def score(
    outcome: Outcome, metrics: Mapping[str, Metric], folder: Path, made_by: Any
) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """Each metric's scores, and what went wrong with any metric. `made_by` stands for the run and the software."""
    scores, failures, scored = {}, [], digest([made_by, outcome.case])
    for name, metric in metrics.items():
        try:
            scores[name] = _cached(metric, outcome, folder / f"{name}.npz", digest([scored, metric]))
        except Exception as error:  # a plugin's fault costs one row its scores, not the suite its tables
            reason = str(error) if isinstance(error, RegcoreError) else f"{type(error).__name__}: {error}"
            failures.append(f"metric {name!r}: {reason}")
    return scores, failures


def _cached(metric: Metric, outcome: Outcome, path: Path, key: str) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file))
    except (OSError, ValueError, EOFError, BadZipFile):
        arrays = {}
    if str(arrays.pop(_KEY, "")) != key:
        arrays = {name: np.asarray(value, dtype=float) for name, value in metric.score(outcome).items()}
        with staged_file(path) as partial:
            np.savez_compressed(partial, **{_KEY: np.array(key)}, **arrays)  # type: ignore[arg-type]
    return {name: value if value.ndim else float(value) for name, value in arrays.items()}
