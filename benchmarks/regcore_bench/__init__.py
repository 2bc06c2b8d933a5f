"""Benchmarks: `bench` runs a suite, and the other names are what a new data set or metric needs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Case", "DataSet", "Metric", "Outcome", "Scores", "bench"]

if TYPE_CHECKING:
    from regcore_bench.protocols import Case, DataSet, Metric, Outcome, Scores
    from regcore_bench.runner import bench
else:

    def __getattr__(name: str) -> Any:  # on first use, so that listing plugins does not import torch
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{'runner' if name == 'bench' else 'protocols'}"), name)
