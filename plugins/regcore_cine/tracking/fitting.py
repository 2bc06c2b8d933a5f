"""How `cine-tracker` fits a series, level by level, and a study."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import attrs
import torch
from torch import Tensor

from regcore import (
    Context,
    Penalty,
    RegcoreError,
    Regularizer,
    Series,
    Step,
    Study,
    Transform,
    compose,
)
from regcore_cine.tracking import schedule
from regcore_cine.tracking.breath_holds import BreathHoldField
from regcore_cine.tracking.contrast import MatchedImages, for_descent, for_one_slice, within_slices
from regcore_cine.tracking.even_sectors import EvenSectors
from regcore_cine.tracking.field import ModeField
from regcore_cine.tracking.matching import Matching
from regcore_cine.tracking.models import MotionModes
from regcore_cine.tracking.motion import ModelMotion, ModeMotion, Modes, Unknowns
from regcore_cine.tracking.region import Region, find_region
from regcore_cine.tracking.sample_points import SamplePoints
from regcore_cine.tracking.schedule import FitLevel
from regcore_cine.tracking.shapes import is_users
from regcore_cine.tracking.solver import CineTracker
from regcore_cine.tracking.unfolding import unfold
from regcore_cine.tracking.view_tracks import ViewTracks, at_end_diastole
from regcore_cine.tracking.wall_terms import EvenStretch
from regcore_cine.views.layout import layout_of, shares_reference
from regcore_cine.views.phases import in_phase
from regcore_cine.views.shifts import aligned, whole_pixels
from regcore_standard.numerics.determinants import determinant
from regcore_standard.regularizers.fold_barrier import FoldBarrier
from regcore_standard.regularizers.incompressibility import Incompressibility

_CLOSEST_LAYERS_MM, _SURVEY_MM = 3.5, 4.0
_CRUSHED = 0.18
_WALL_DENSITY = 0.5
_EVENER_IN_A_STUDY = 6.0  # the stack brings back what is regional, and a view's slips would stay
_STIFFER_WITHOUT_WALL = 12.0  # no conserved volume then ties the motion through the slices to that within them


def track(tracker: CineTracker, series: Series, earlier: Transform | None, context: Context) -> Transform:
    found = _fit(tracker, series, earlier, context)
    # From end-systole a long-axis wall slips instead of lengthening, so it is followed from end-diastole. The first
    # round's labels there fall short of the valve, and the second's reach it.
    for _ in range(2 if earlier is None else 0):
        if (full := at_end_diastole(series, found)) is None:
            break
        tracks = ViewTracks.rereferenced(series, full, _fit(tracker, full, None, context), context.device)
        found = _fit(tracker, series, None, context, tracks)
    return found


def track_study(
    tracker: CineTracker, study: Study, earlier: Mapping[str, Transform], context: Context
) -> dict[str, Transform]:
    """Track each long-axis view, then fit one motion to the aligned stack and to those tracks."""
    stack, layout = study.main_series, layout_of(study)
    for note in layout.notes:
        context.note(note)
    quiet = attrs.evolve(context, losses={})  # the loss curve is the joint fit's
    evener = {
        name: EvenStretch(weight=_EVENER_IN_A_STUDY * term.weight)
        for name, term in tracker.regularizers.items()
        if layout.views and isinstance(term, EvenStretch)
    }
    of_views = _with_terms(tracker, evener)
    alone = {name: view.series for name, view in layout.views.items()} | dict(layout.apart)
    found = {name: track(of_views, series, earlier.get(name), quiet) for name, series in alone.items()}
    if not layout.views or earlier or not isinstance(tracker.model, MotionModes):
        return found | {study.main: track(tracker, stack, earlier.get(study.main), context)}
    steps, tracks = whole_pixels(stack, layout.shifts), ViewTracks.of(stack, layout.views, found, context.device)
    rings = {"even-sectors": EvenSectors(tracker.even_sectors)} if tracker.even_sectors else {}
    motion = _fit(_with_terms(tracker, rings), aligned(stack, steps), None, context, tracks)
    assert isinstance(motion, ModeField)
    shifts = steps @ stack.grid.affine[:3, :3].T
    found[study.main] = BreathHoldField.seen_in(stack.grid, shifts, motion, motion.courses, stack.reference)
    for name, view in layout.views.items():
        if shares_reference(own := view.series, stack):
            courses = motion.courses.new_tensor(in_phase(own, stack)) @ motion.courses
            found[name] = BreathHoldField.seen_in(own.grid, view.shift[None], motion, courses, own.reference)
    return found


@torch.no_grad()
def _fit(
    tracker: CineTracker, series: Series, earlier: Transform | None, context: Context, tracks: ViewTracks | None = None
) -> Transform:
    region = find_region(series, earlier, tracker.margin_mm, context.device)
    region = region.reaching(tracks.points.cpu().numpy()) if tracks else region
    domain, plan = region.domain, _plan(region, tracks is not None, is_users(series, series.reference))
    series = series.crop(region.box)
    penalties = [_weighted(tracker, term).prepare(series, context) for term in tracker.regularizers.values()]

    def fit(motion: Unknowns, level: FitLevel, contrast: MatchedImages) -> None:
        matching = Matching(region, contrast, level, motion, tracker.loss, tracker.segmentation_weight * level.shapes)
        done = [level for level, _ in plan].index(level) / (len(plan) - 1)
        of_images = _objective(region, level, motion, matching, penalties, earlier, done)

        def objective() -> Tensor:
            return of_images() + tracker.views_per_mm2 * tracks(motion.field) if tracks else of_images()

        values = tracker.minimiser.steps(objective, motion.parameters, _steps(tracker, level), motion.step_size)
        with torch.enable_grad():
            for _, value in zip(context.steps(_steps(tracker, level)), values, strict=False):
                if not math.isfinite(value):
                    raise RegcoreError(
                        f"stage {context.stage!r} diverged; try another minimiser or stiffer regularizers"
                    )
                context.record(value)
        motion.update()

    if isinstance(tracker.model, MotionModes):
        field = tracker.model.scaled(region.scale).build(domain).to(context.device)
        modes = _at_rest(region, *plan[0], field.coefficients)
        if tracks:
            both = [products / products.trace().clamp(min=1e-12) for products in (modes.products, tracks.products())]
            modes = attrs.evolve(modes, products=both[0] + both[1])
        across_mm2 = tracker.bending_across_mm2 * (_STIFFER_WITHOUT_WALL if series.mask("wall") is None else 1)
        for level, contrast in plan:
            weights = tracker.bending_mm2 * level.bending, across_mm2
            fit(motion := ModeMotion(tracker.model, region, level, modes, weights), level, contrast)
            modes = motion.modes()
        field.coefficients.copy_(region.scale * modes.coefficients)
        field.courses.copy_(modes.basis)
        if any(isinstance(term, FoldBarrier) for term in tracker.regularizers.values()):
            unfold(field)
        return field
    other = tracker.model.build(domain).to(context.device)
    for level, contrast in plan:
        fit(ModelMotion(other, region, level, series, tracker.bending_mm2 * level.bending, context), level, contrast)
    return other


def _with_terms(tracker: CineTracker, terms: Mapping[str, Regularizer]) -> CineTracker:
    return attrs.evolve(tracker, regularizers={**tracker.regularizers, **terms})  # type: ignore[misc]


def _steps(tracker: CineTracker, level: FitLevel) -> int:
    return math.ceil(tracker.steps * level.effort)


def _weighted(tracker: CineTracker, term: Regularizer) -> Regularizer:
    if isinstance(term, Incompressibility) and tracker.incompressibility is not None:
        return attrs.evolve(term, weight=tracker.incompressibility)  # type: ignore[misc]
    return term


@attrs.frozen(eq=False, kw_only=True)
class _RasterStep(Step):
    """Its points lie on a raster, where the motion has a faster way to its Jacobians."""

    on_raster: Callable[[], Tensor]

    @cached_property
    def jacobians(self) -> Tensor:
        return (
            self.on_raster()
            if self.transform is self.field
            else self.transform.with_jacobian(self.points, self.frames)[1]
        )


def _objective(
    region: Region,
    level: FitLevel,
    motion: Unknowns,
    matching: Matching,
    penalties: Sequence[Penalty],
    earlier: Transform | None,
    progress: float,
) -> Callable[[], Tensor]:
    points = _regularizer_points(region, level, motion)
    transform, weights, wall_size = compose(motion.field, earlier), points.sizes / points.sizes.sum(), region.wall_size

    def objective() -> Tensor:
        motion.update()
        step = _RasterStep(
            field=motion.field,
            transform=transform,
            points=points.world,
            frames=motion.frames,
            progress=progress,
            weights=weights,
            on_raster=lambda: motion.jacobians(points),
        )
        return (matching() + motion.bending(step)) / wall_size + level.stiffness * sum(term(step) for term in penalties)

    return objective


def _regularizer_points(region: Region, level: FitLevel, motion: Unknowns) -> SamplePoints:
    """Densest where the motion so far crushes tissue, so that no fold hides between them; then in the wall."""
    across_mm = max(level.gap_mm, _CLOSEST_LAYERS_MM)
    everywhere = SamplePoints(region, _SURVEY_MM, across_mm, torch.ones_like(region.wall))
    crushed = determinant(motion.jacobians(everywhere)).amin(dim=0) < _CRUSHED
    usual = _WALL_DENSITY * region.near(region.wall, 2.0).maximum(0.12 + 0.28 * region.heart)
    return SamplePoints(region, level.gap_mm, across_mm, usual.maximum(region.near(everywhere.on_region(crushed), 2.0)))


def _plan(region: Region, with_views: bool, confirmed: bool) -> list[tuple[FitLevel, MatchedImages]]:
    levels: Sequence[FitLevel]
    if region.grid.ndim == 2:
        levels = schedule.SLICE
    elif with_views:
        levels = schedule.STUDY
    elif region.shapes is None:
        levels = schedule.STACK
    else:
        levels = schedule.STACK_CONFIRMED if confirmed else schedule.STACK_GUIDED
    plain, coarse = within_slices(region), (for_one_slice if region.grid.ndim == 2 else for_descent)(region)
    return [(level, plain if level is levels[-1] else coarse) for level in levels]


def _at_rest(region: Region, level: FitLevel, contrast: MatchedImages, coefficients: Tensor) -> Modes:
    """With the images' own changes in place of the motion's, for the first temporal basis."""
    changes, roots = contrast.images - contrast.images[region.reference], contrast.weights.sqrt()
    for change in changes:
        change[:] = region.blurred(change, level.blur_mm) * roots
    changes = changes.flatten(1)
    return Modes(torch.zeros_like(coefficients[:1]), changes.new_zeros(len(changes), 1), changes @ changes.T)
