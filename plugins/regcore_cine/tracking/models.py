"""The models of a heart's motion. Their fields are in `field.py` and `breath_holds.py`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from regcore import component, option
from regcore_standard.models import STEP_VOXELS

if TYPE_CHECKING:
    from regcore import Domain
    from regcore_cine.tracking.breath_holds import BreathHoldField
    from regcore_cine.tracking.field import ModeField


@component
class MotionModes:
    """u(x, t) = Σₖ aₖ(t) Uₖ(x), with cubic B-splines Uₖ that fade to zero outside the domain."""

    modes: int = option(default=4, at_least=1, help="How many fields. Fewer are used if there are too few frames.")
    spacing_mm: float = option(default=5.0, above=0, help="Between control points within a slice.")
    across_mm: float = option(default=7.0, above=0, help="Between control points across the slices.")
    fade_mm: float = option(default=25.0, above=0, help="The motion has ceased this far outside the domain.")

    def build(self, domain: Domain) -> ModeField:
        from regcore_cine.tracking.field import ModeField

        return ModeField(self, domain)

    def step_size(self, voxel_mm: float) -> float:
        return STEP_VOXELS * voxel_mm

    def scaled(self, factor: float) -> MotionModes:
        """For a heart that is `factor` times as large."""
        spacing, across, fade = (factor * length for length in (self.spacing_mm, self.across_mm, self.fade_mm))
        return MotionModes(modes=self.modes, spacing_mm=spacing, across_mm=across, fade_mm=fade)


@component
class BreathHoldModes:
    """φ(x) = x + P u(x + s(x)): the tissue's motion u, each slice's shift s, and for one slice its projection P.

    `cine-tracker` sets s and P from a study. The deformation gradient is I + P ∇u, so shifts are no strain.
    """

    motion: MotionModes = option(factory=MotionModes, help="The tissue's motion.")
    slices: int = option(default=1, at_least=1, help="How many slices have a shift.")

    def build(self, domain: Domain) -> BreathHoldField:
        from regcore_cine.tracking.breath_holds import BreathHoldField

        return BreathHoldField(self, domain)

    def step_size(self, voxel_mm: float) -> float:
        return self.motion.step_size(voxel_mm)
