"""Whole cohorts: run what is missing, failed or changed, and tabulate."""

from regcore.batch.driver import run_batch

__all__ = ["run_batch"]
