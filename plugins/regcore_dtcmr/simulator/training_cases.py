"""Simulated cases for training."""

from __future__ import annotations

import numpy as np

from regcore import Context, Series
from regcore_dtcmr.simulator.case import simulate

TRAINING_CASES = 150
# Training seeds lie above this, so the small seeds of tests and benchmarks are never trained on.
FIRST_TRAINING_SEED = 2**32


def training_cases(context: Context, count: int | None = None) -> list[Series]:
    """Unlabelled cases cropped round the heart, with from little to much motion."""
    rng = np.random.default_rng(context.seed)
    return [
        simulate(
            FIRST_TRAINING_SEED + int(rng.integers(2**32)),
            shape=(64, 64),
            frames=7 * int(rng.integers(5, 10)),
            motion=rng.uniform(0.3, 2.0),
            corrupted=2,
        ).series()
        for _ in context.steps(count or TRAINING_CASES, "simulating cases")
    ]
