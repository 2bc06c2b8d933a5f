"""The `cine-tracker` solver's options."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from regcore import Initialises, InputError, Loss, Minimiser, Model, Regularizer, component, option
from regcore_cine.tracking.models import MotionModes
from regcore_cine.tracking.wall_terms import EvenStretch, WallShear
from regcore_standard.losses.pseudo_huber import PseudoHuber
from regcore_standard.minimisers.lbfgs import LBFGS
from regcore_standard.regularizers.fold_barrier import FoldBarrier
from regcore_standard.regularizers.incompressibility import Incompressibility
from regcore_standard.solvers.optimiser import lacking_velocity

if TYPE_CHECKING:
    from regcore import Context, Series, Study, Transform

_CLOSEST_KNOTS_MM = 2.0  # closer ones would outnumber the sample points


def _tissue_terms() -> dict[str, Regularizer]:
    return {
        "incompressibility": Incompressibility(),
        "wall-shear": WallShear(),
        "even-stretch": EvenStretch(),
        "fold-barrier": FoldBarrier(),
    }


@component
class CineTracker:
    """Fits one motion to the whole series, coarse to fine. It draws nothing at random.

    It lowers (∫ loss + segmentation_weight ∫ difference of the segmentations + ∫ bending) / the wall's volume, plus the
    regularizers. Lengths are an adult heart's, and scale with the labelled wall.
    """

    model: Model = option(factory=MotionModes, help="The family of motions. `motion-modes` is by far the fastest.")
    loss: Loss = option(factory=PseudoHuber, help="What counts as a match. Muscle is near 0 and blood near 1.")
    regularizers: dict[str, Regularizer] = option(
        factory=_tissue_terms, help="By default incompressibility, wall-shear, even-stretch and fold-barrier."
    )
    minimiser: Minimiser = option(factory=LBFGS, help="What takes the steps.")
    segmentation_weight: float = option(
        default=1.5, at_least=0, help="Of matching the segmentations, where there are any."
    )
    views_per_mm2: float = option(
        default=0.2, above=0, help="In a study: the weight of following what the long-axis views show."
    )
    even_sectors: float = option(
        default=5.0, at_least=0, help="In a study: the weight of the sectors of each ring shortening alike."
    )
    margin_mm: float = option(default=18.0, at_least=5, help="How far round the heart the images are matched.")
    bending_mm2: float = option(default=0.3, above=0, help="Weight of the bending of motion within the slices.")
    bending_across_mm2: float = option(default=4.0, above=0, help="The same for motion through the slices.")
    incompressibility: float | None = option(
        default=None, at_least=0, help="Takes the place of `regularizers.incompressibility.weight`."
    )
    steps: int = option(
        default=30, at_least=1, at_most=100_000, help="Steps a level; some levels take up to twice as many."
    )

    def problems(self) -> list[str]:
        found = lacking_velocity(self.model, self.regularizers)
        if self.incompressibility and not any(
            isinstance(term, Incompressibility) for term in self.regularizers.values()
        ):
            found.append("incompressibility would have no effect, as that regularizer has been removed")
        if isinstance(self.model, MotionModes) and min(self.model.spacing_mm, self.model.across_mm) < _CLOSEST_KNOTS_MM:
            found.append(f"control points need {_CLOSEST_KNOTS_MM:g} mm between them, as lengths are an adult heart's")
        if isinstance(self.model, Initialises):
            found.append("this model predicts its parameters from the images; give it to an `optimiser` stage")
        return found

    def check(self, series: Series) -> None:
        if not series.shares_grid:
            raise InputError("a cine's frames must share one grid, and these differ; for two images, try `pair`")
        if series.grid.ndim < 2:
            raise InputError(f"a cine needs a slice or a stack, not frames of shape {series.grid.shape}")

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        from regcore_cine.tracking.fitting import track

        return track(self, series, earlier, context)

    def solve_study(self, study: Study, earlier: Mapping[str, Transform], context: Context) -> dict[str, Transform]:
        from regcore_cine.tracking.fitting import track_study

        return track_study(self, study, earlier, context)
