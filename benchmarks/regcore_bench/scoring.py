"""Scoring an outcome. Scores are stored, and worked out again when the truth, the case or the metric changes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import attrs
import numpy as np

from regcore import RegcoreError, staged_file
from regcore_bench.fingerprints import CodeReader, digest
from regcore_bench.protocols import Metric, Outcome

_KEY = "__key__"
_READING = (Outcome.__module__, "regcore_standard.formats", "regcore_standard.anatomy")


@attrs.frozen
class Scorer:
    metrics: Mapping[str, Metric]
    reader: CodeReader

    def score(self, outcome: Outcome, folder: Path, run_key: str) -> tuple[dict[str, dict[str, Any]], list[str]]:
        """Each metric's scores, and what went wrong with any metric."""
        scores, failures = {}, []
        scored = digest([run_key, outcome.case])
        for name, metric in self.metrics.items():
            key = digest([scored, metric, self.reader.behind([type(metric).__module__, *_READING])])
            try:
                scores[name] = _cached(metric, outcome, folder / f"{name}.npz", key)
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
