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
    effort: float = 1.0
    """A factor on the steps in a stack, whose thick slices show the base's descent only faintly."""
    to_reference: float
    """In one slice, the weight of the loss against the reference. The base moves too far to start with that."""


LEVELS = [
    FitLevel(blur_mm=4, gap_mm=4.5, smoothness_mm=35, stiffening=6, softening=0.1, extra_modes=3, to_reference=0),
    FitLevel(
        blur_mm=2, gap_mm=3, smoothness_mm=20, stiffening=3, softening=0.3, extra_modes=1, effort=2, to_reference=0.5
    ),
    FitLevel(blur_mm=1, gap_mm=2.5, smoothness_mm=5, stiffening=2, softening=1, extra_modes=0, to_reference=2),
]
