"""How far each strain may lie from the truth, as found on simulated motion."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from regcore_cine.analysis.deformation import Deformation
from regcore_cine.tracking.breath_holds import BreathHoldField
from regcore_cine.tracking.rebased import Rebased

HALF_WIDTHS = {
    "circumferential": {"global": (0.5, 0.12), "segment": (2.4, 0.07)},
    "radial": {"global": (1.0, 0.12), "segment": (3.0, 0.15)},
    "longitudinal": {"global": (0.5, 0.12), "segment": (3.2, 0.07)},
}
"""Of a 90% interval: so many points, plus such a share of the strain's size.

They were set on the suite `known-motion`, and the longitudinal ones on study phantoms. Those are easier than scans, so
the global one is kept as wide as the circumferential.
"""


def is_predicted(deformation: Deformation) -> bool:
    """Whether the motion is the fit of a stack to the network's prediction."""
    motion = deformation.transform
    motion = motion.motion if isinstance(motion, Rebased) else motion
    return isinstance(motion, BreathHoldField) and bool(getattr(motion.model, "predicted", False))


def intervals_of(deformation: Deformation, regions: Mapping[str, Any]) -> dict[tuple[str, str], dict[str, float]]:
    """By region and direction, the limits of global and segmental strain. Only the network's motion has any."""
    if not is_predicted(deformation):
        return {}
    found: dict[tuple[str, str], dict[str, float]] = {}
    for region, directions in regions.items():
        for direction, peaks in directions.items():
            if (width := HALF_WIDTHS[direction].get(region.partition("_")[0])) is None:
                continue
            for name in ("peak_engineering_strain_percent", "end_systolic_engineering_strain_percent"):
                if np.isfinite(strain := peaks[name]):
                    half = width[0] + width[1] * abs(strain)
                    limits = {f"interval_low_{name}": strain - half, f"interval_high_{name}": strain + half}
                    found.setdefault((region, direction), {}).update(limits)
    return found
