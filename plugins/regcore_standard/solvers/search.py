"""A rough rigid alignment by trial, for frames that start too far apart for gradients to bring them together."""

from __future__ import annotations

from typing import TYPE_CHECKING

from regcore import component, option

if TYPE_CHECKING:
    from regcore import Context, Series, Transform

KEPT = 12
"""How many of the trials are refined."""


@component
class RigidSearch:
    """Tries the smaller image all over the larger, and refines the poses that share the most information.

    The pose that the headers give is always among those refined. The result is good to a few voxels.
    """

    trials: int = option(default=2048, at_least=KEPT, at_most=1_000_000, help="Random poses to begin with.")
    turn_deg: float = option(default=40.0, at_least=0, at_most=180, help="The largest turn among them.")

    def check(self, series: Series) -> None:
        from regcore_standard.solvers.pyramid import check_planes

        check_planes(series)

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        from regcore import warped
        from regcore_standard.solvers.poses import best_poses

        return best_poses(self, warped(series, earlier), context)
