"""The physical fit: one motion of the whole beat, from coarse to fine, on a sum of named terms."""

from __future__ import annotations

import math
from collections import deque

import attrs
import torch
from torch import Tensor, nn

from regcore import (
    Context,
    Field,
    HasStepSize,
    Loss,
    Minimiser,
    Model,
    Penalty,
    Regularizer,
    Series,
    Transform,
    component,
    option,
)
from regcore_cine.tracking import terms
from regcore_cine.tracking.even_sectors import EvenSectors
from regcore_cine.tracking.guess import Guess
from regcore_cine.tracking.levels import LEVELS, FitLevel
from regcore_cine.tracking.modes import ModeField, MotionModes
from regcore_cine.tracking.modes_on_raster import ModesOnRaster, spline_through
from regcore_cine.tracking.raster import Raster
from regcore_cine.tracking.region import Region, find_region
from regcore_cine.tracking.temporal_basis import gram_matrix, temporal_basis
from regcore_cine.tracking.unfolding import unfold
from regcore_cine.tracking.view_tracks import ViewTracks
from regcore_cine.tracking.wall_terms import EvenStretch, WallShear
from regcore_standard.losses.pseudo_huber import PseudoHuber
from regcore_standard.minimisers.lbfgs import LBFGS
from regcore_standard.regularizers.bending import Bending
from regcore_standard.regularizers.fold_barrier import FoldBarrier
from regcore_standard.regularizers.incompressibility import Incompressibility
from regcore_standard.solvers.descent import Descent, Samples

_SAMPLES = 40_000  # points times key frames
_STEP_MM = 1.0
_THROUGH_PLANE = 0.06  # how far the prediction is trusted there; the wall's volume and the views know it better
_PREDICTED_BENDING_ACROSS = 0.15  # with a prediction, but not with views, which would each make a bump in the wall
_WEIGHT_STEP = 1e-3  # for a model that is a network


def _tissue_terms() -> dict[str, Regularizer]:
    return {
        "incompressibility": Incompressibility(weight=5.0, slice_share=0.006),
        "wall-shear": WallShear(),
        "even-stretch": EvenStretch(),
        "fold-barrier": FoldBarrier(weight=1000.0, softer_at_first=300.0),
    }


@component
class Fit:
    """The options of `cine-tracker`, and its fit of one series from its reference frame."""

    model: Model = option(factory=MotionModes, help="The family of motions. `motion-modes` is by far the fastest.")
    loss: Loss = option(
        factory=lambda: PseudoHuber(delta=0.08), help="What counts as a match. Muscle is near 0.2 and blood near 0.9."
    )
    regularizers: dict[str, Regularizer] = option(
        factory=_tissue_terms, help="By default incompressibility, wall-shear, even-stretch and fold-barrier."
    )
    minimiser: Minimiser = option(factory=LBFGS, help="What takes the steps.")
    prediction_per_mm2: float = option(
        default=0.5, at_least=0, help="The weight of keeping the wall to what `motion-unet` has predicted."
    )
    views_per_mm2: float = option(
        default=0.4, above=0, help="In a study: the weight of following what the long-axis views show."
    )
    even_sectors: float = option(
        default=5.0,
        at_least=0,
        help="In a study with no prediction: the weight of each ring's sectors shortening alike.",
    )
    segmentation_weight: float = option(
        default=0.4, at_least=0, help="The weight of the loss on the labels, where every frame has some."
    )
    neighbour_weight: float = option(
        default=20.0, at_least=0, help="In one slice: the weight of the loss between frames that follow one another."
    )
    bending_mm2: float = option(default=0.3, above=0, help="The weight of the bending of motion within the slices.")
    bending_across_mm2: float = option(
        default=40.0, above=0, help="The same for motion through the slices, with `motion-modes`."
    )
    incompressibility: float | None = option(
        default=None, at_least=0, help="Takes the place of `regularizers.incompressibility.weight`."
    )
    margin_mm: float = option(default=18.0, at_least=5, help="How far round the heart the images are matched.")
    steps: int = option(
        default=30, at_least=1, at_most=100_000, help="Steps at each level; half as many after a prediction."
    )

    @torch.no_grad()
    def fit(
        self,
        series: Series,
        context: Context,
        earlier: Transform | None = None,
        guess: Guess | None = None,
        tracks: ViewTracks | None = None,
    ) -> Field:
        """The motion that goes before `earlier`, or that is held to a `guess` and to the views' `tracks`."""
        region = find_region(series, earlier, self.margin_mm)
        model = self.model.scaled(region.scale) if isinstance(self.model, MotionModes) else self.model
        field = model.build(region.domain(tracks.points.cpu().numpy() if tracks else None)).to(context.device)
        descent = Descent(minimiser=self.minimiser, earlier=earlier, context=context)
        priors = [self._weighted(term).prepare(region.series, context) for term in self.regularizers.values()]
        fixed = [_times(self.views_per_mm2, tracks)] if tracks else []
        if tracks and not guess and self.even_sectors:
            priors.append(EvenSectors(self.even_sectors).prepare(region.series, context))
        # A prediction does the coarse levels' work, but for the descent that views show.
        levels = LEVELS if not guess else LEVELS[::2] if tracks else LEVELS[-1:]
        across_mm2 = self.bending_across_mm2 * (_PREDICTED_BENDING_ACROSS if guess and not tracks else 1)
        for number, level in enumerate(levels, 1):
            raster = Raster(region, level.gap_mm, context.device)
            predicted = guess.displacements(raster.everywhere) if guess else None
            if isinstance(field, ModeField):
                frames, predicted = self._take_basis(field, region, raster, level, predicted, tracks, context)
                fitted: Field = self._on_raster(field, region, raster, level, across_mm2)
                step_size = _STEP_MM * region.scale
            else:
                frames = (torch.arange(1, len(series), device=context.device) + series.reference) % len(series)
                fitted, voxel_mm = field, level.gap_mm * region.scale
                step_size = model.step_size(voxel_mm) if isinstance(model, HasStepSize) else _WEIGHT_STEP
            objective = [*self._integrals(region, raster, level, frames, context), *fixed]
            objective += [_times(level.softening, prior) for prior in priors]
            if guess and predicted is not None:
                wall = raster.wall * guess.covers(raster.points)
                targets = predicted[:, raster.kept] + raster.points
                objective.append(terms.following(targets, wall, self.prediction_per_mm2, _THROUGH_PLANE, region))
            samples = Samples(
                points=raster.points, frames=frames, progress=(number / len(levels)) ** 2, weights=raster.shares
            )
            steps = math.ceil(self.steps * (0.5 if guess else level.effort if series.grid.ndim == 3 else 1))
            with torch.enable_grad():
                deque(descent.steps(fitted, objective, samples, steps, step_size), maxlen=0)
            if isinstance(field, ModeField) and isinstance(fitted, ModesOnRaster):
                field.coefficients.copy_(fitted.current().coefficients)
        if isinstance(field, ModeField) and any(isinstance(term, FoldBarrier) for term in self.regularizers.values()):
            unfold(field)
        return field

    def _take_basis(
        self,
        field: ModeField,
        region: Region,
        raster: Raster,
        level: FitLevel,
        predicted: Tensor | None,
        tracks: ViewTracks | None,
        context: Context,
    ) -> tuple[Tensor, Tensor | None]:
        """Give the field a temporal basis from the best that is known so far: a prediction, its motion, or the images.

        Returns the key frames, and the part of the (F, M, 3) prediction that the basis can hold.
        """
        assert isinstance(self.model, MotionModes)
        series, started = region.images, bool(field.coefficients.any())
        every_frame = torch.arange(len(series), device=context.device)
        if predicted is not None:
            changes = predicted[:, raster.kept] * raster.wall[:, None]
        elif started:
            changes = field(raster.points, every_frame) - raster.points
        else:
            images = terms.blurred_frames(series, level.blur_mm * region.scale, context)
            seen = images.read(every_frame, raster.points.expand(len(series), -1, -1))
            changes = seen - seen[series.reference]
        gram = gram_matrix(changes) + (gram_matrix(tracks.displacements) if tracks else 0)
        modes = self.model.modes + (level.extra_modes if predicted is None else 0)
        basis, frames = temporal_basis(
            gram, modes, _SAMPLES // len(raster.points), series.reference, 2 * self._neighbours(region)
        )
        to_modes = torch.linalg.pinv(basis)
        field.coefficients = nn.Parameter(torch.tensordot(to_modes @ field.courses, field.coefficients, 1))
        field.courses = nn.Parameter(basis)
        if predicted is None:
            return frames, None
        predicted = torch.tensordot(to_modes, predicted, 1)
        if not started:
            field.coefficients.copy_(spline_through(field, raster, predicted))
        return frames, torch.tensordot(basis, predicted, 1)

    def _on_raster(
        self, field: ModeField, region: Region, raster: Raster, level: FitLevel, across_mm2: float
    ) -> ModesOnRaster:
        grid, across = region.series.grid, across_mm2 / (self.bending_mm2 * level.stiffening)
        stiffness = torch.tensor([across if axis == grid.slice_axis else 1.0 for axis in grid.axes])
        return ModesOnRaster(field, raster, level.smoothness_mm * region.scale, stiffness)

    def _integrals(
        self, region: Region, raster: Raster, level: FitLevel, frames: Tensor, context: Context
    ) -> list[Penalty]:
        """The loss on the images and on the labels, and the bending, each as its integral over the wall's volume."""
        per_wall, neighbours = 1 / max(float(raster.shares @ raster.wall), 1e-3), self._neighbours(region)
        compared = [(region.images, level.to_reference if neighbours else 1, neighbours)]
        if region.segmentation is not None and self.segmentation_weight:
            compared.append((region.segmentation, self.segmentation_weight, 0))
        found = []
        for series, to_reference, to_neighbours in compared:
            images = terms.blurred_frames(series, level.blur_mm * region.scale, context, frames.tolist())
            found.append(
                terms.matching(self.loss, series, images, per_wall * to_reference, per_wall * to_neighbours, context)
            )
        box_per_wall = math.prod(region.wall.shape) / max(int(region.wall.sum()), 1)
        bending = Bending(weight=self.bending_mm2 * level.stiffening * box_per_wall, length_mm=region.scale)
        return [*found, bending.prepare(region.series, context)]

    def _neighbours(self, region: Region) -> float:
        return self.neighbour_weight if region.series.grid.ndim == 2 and len(region.series) > 2 else 0

    def _weighted(self, term: Regularizer) -> Regularizer:
        if isinstance(term, Incompressibility) and self.incompressibility is not None:
            return attrs.evolve(term, weight=self.incompressibility)  # type: ignore[misc]
        return term


def _times(weight: float, term: Penalty) -> Penalty:
    return lambda step: weight * term(step)
