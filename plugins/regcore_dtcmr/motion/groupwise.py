"""Registering all diffusion frames of a slice together, to their own contrast model."""

from __future__ import annotations

from typing import TYPE_CHECKING

from regcore import component, option

if TYPE_CHECKING:
    from regcore import Context, Series, Transform

CHEST_SIDE_MM = 270.0
MOST_CELLS = 18


@component
class DiffusionGroupwise:
    """Cubic B-spline displacements for one slice, by Gauss–Newton steps on all frames at once.

    It needs no labels, uses b-values and directions where there are any, and draws no random numbers.
    """

    spacing_mm: float = option(
        default=26.0,
        help=f"Between control points. It shrinks in proportion where the signal spans under {CHEST_SIDE_MM:.0f} mm, "
        f"and grows where a side would have over {MOST_CELLS} cells.",
        above=0,
        at_most=10_000,
    )
    blurs_mm: tuple[float, ...] = option(
        default=(12.0, 6.0, 3.0, 0.0),
        help="The Gaussian blur at each level, from coarse to fine.",
        at_least=0,
        at_most=1000,
    )
    steps: tuple[int, ...] = option(
        default=(3, 3, 3, 7), help="Gauss–Newton steps at each level.", at_least=0, at_most=1000
    )
    flexibility: float = option(
        default=1.0, help="Multiplies the motion expected at the start.", at_least=0.01, at_most=10
    )

    def problems(self) -> list[str]:
        return [] if len(self.blurs_mm) == len(self.steps) else ["blurs_mm and steps need one entry for each level"]

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        from regcore_dtcmr.motion.levels import register

        return register(self, series, earlier, context)
