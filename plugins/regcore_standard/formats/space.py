"""Other tools' files are in LPS, which has the first two axes of RAS reversed."""

import numpy as np

LPS = np.array([-1.0, -1.0, 1.0])
"""Multiplying (..., 3) points or vectors by this converts them either way."""

SIGNS_TO_RAS = {"RAS": np.ones(3), "LAS": np.array([-1.0, 1.0, 1.0]), "LPS": LPS}
MILLIMETRES = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001}
