"""Whole cohorts: run what is missing, failed or changed, and make a paper's tables and figures of the results."""

from regcore.batch.collecting import collect, exclude
from regcore.batch.driver import run_batch
from regcore.batch.figures import CohortFigure

__all__ = ["CohortFigure", "collect", "exclude", "run_batch"]
