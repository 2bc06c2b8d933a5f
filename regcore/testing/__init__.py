"""One-call conformance checks for components. Each raises AssertionError with what is wrong."""

from regcore.testing.examples import example_series
from regcore.testing.fitting import check_loss, check_model, check_regularizer, check_sampler
from regcore.testing.steps import (
    check_analysis,
    check_arranger,
    check_demo,
    check_label_reader,
    check_labeller,
    check_minimiser,
    check_preprocessor,
    check_reader,
    check_segmenter,
    check_solver,
)

__all__ = [
    "check_analysis",
    "check_arranger",
    "check_demo",
    "check_label_reader",
    "check_labeller",
    "check_loss",
    "check_minimiser",
    "check_model",
    "check_preprocessor",
    "check_reader",
    "check_regularizer",
    "check_sampler",
    "check_segmenter",
    "check_solver",
    "example_series",
]
