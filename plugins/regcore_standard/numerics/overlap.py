"""How well two segmentations agree."""

import numpy as np

from regcore import Array


def dice(first: Array, second: Array) -> float:
    """2 Σ ab / (Σ a + Σ b) of two masks, or maps of probability, with one shape. It is 0 if both are empty.

    Examples:
        >>> dice(np.array([True, True, True]), np.array([True, False, False]))
        0.5
    """
    size = first.sum() + second.sum()
    return float(2 * np.sum(first * second) / size) if size else 0.0
