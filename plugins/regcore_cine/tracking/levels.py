"""The fit's levels, from coarse to fine."""

import attrs


@attrs.frozen(kw_only=True)
class FitLevel:
    """Lengths are an adult's."""

    blur_mm: float
    gap_mm: float
    """Between the points that are matched."""
    smoothness_mm: float
    """Of a step."""
    stiffening: float
    """A factor on the bending energy within the slices."""
    softening: float
    """One on the regularizers, which would hold the base back before it has been found."""
    extra_modes: int
    """Beyond the model's, while the temporal basis comes from the images more than from the motion."""
    to_reference: float
    """In one slice, the weight of the loss against the reference. The base moves too far to start with that."""


SLICE_LEVELS = [
    FitLevel(blur_mm=2.5, gap_mm=3.5, smoothness_mm=22, stiffening=6, softening=0.15, extra_modes=3, to_reference=0),
    FitLevel(blur_mm=2, gap_mm=3, smoothness_mm=13, stiffening=3, softening=0.4, extra_modes=1, to_reference=0.5),
    FitLevel(blur_mm=1, gap_mm=2.5, smoothness_mm=5, stiffening=2, softening=1, extra_modes=0, to_reference=2),
]
STACK_LEVELS = [
    attrs.evolve(SLICE_LEVELS[0], smoothness_mm=35, softening=0.08),
    attrs.evolve(SLICE_LEVELS[1], smoothness_mm=20, softening=0.2),
    SLICE_LEVELS[2],
]
"""Thick slices show the base's descent only faintly, so a stack starts with wider steps and freer tissue."""
