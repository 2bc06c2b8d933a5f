"""The physical fit: one motion of the whole beat, from coarse to fine, on a sum of named terms."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable

import attrs
import numpy as np
import torch
from torch import Tensor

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
    Step,
    Transform,
    component,
    option,
)
from regcore_cine.tracking.modes import ModeField, MotionModes
from regcore_cine.tracking.raster import ModesOnRaster, Raster
from regcore_cine.tracking.region import Region, find_region
from regcore_cine.tracking.temporal_basis import gram_matrix, temporal_basis
from regcore_cine.tracking.unfolding import unfold
from regcore_cine.tracking.view_tracks import ViewTracks
from regcore_cine.tracking.wall_terms import EvenStretch, WallShear
from regcore_standard.losses.pseudo_huber import PseudoHuber
from regcore_standard.losses.weighting import weighted_loss
from regcore_standard.minimisers.lbfgs import LBFGS
from regcore_standard.numerics.separable import filtered
from regcore_standard.regularizers.bending import Bending
from regcore_standard.regularizers.fold_barrier import FoldBarrier
from regcore_standard.regularizers.incompressibility import Incompressibility
from regcore_standard.solvers.descent import Descent, Samples
from regcore_standard.solvers.matching import Matcher
from regcore_standard.solvers.pyramid import PyramidLevel, finest_mm

Guess = Callable[[Tensor], Tensor]
"""From (N, 3) reference points to their predicted (F, N, 3) displacements."""


@attrs.frozen(kw_only=True)
class FitLevel:
    """Lengths are an adult's."""

    blur_mm: float
    gap_mm: float
    """Between the points that are matched."""
    smoothness_mm: float
    """Of a step."""
    stiffening: float
    """A factor on the bending energy."""
    extra_modes: int
    """Beyond the model's, while the temporal basis comes from the images and not yet from the motion."""
    to_reference: float
    """In one slice, the share of the loss that compares frames with the reference."""


P = dict(samples=40000, ridge=1e-3, across=0.25, across_views=0.05, step=3.0, skip=1)
LEVELS = [
    FitLevel(blur_mm=3.5, gap_mm=4, smoothness_mm=12, stiffening=6, extra_modes=3, to_reference=0),
    FitLevel(blur_mm=2, gap_mm=3, smoothness_mm=7, stiffening=3, extra_modes=1, to_reference=0.2),
    FitLevel(blur_mm=1, gap_mm=2.5, smoothness_mm=4, stiffening=1, extra_modes=0, to_reference=0.4),
]
_WEIGHT_STEP = 1e-3


def _tissue_terms() -> dict[str, Regularizer]:
    return {
        "incompressibility": Incompressibility(),
        "wall-shear": WallShear(),
        "even-stretch": EvenStretch(),
        "fold-barrier": FoldBarrier(),
    }


@component
class Fit:
    """The options of `cine-tracker`, and its fit of one series from its reference frame."""

    model: Model = option(factory=MotionModes, help="The family of motions. `motion-modes` is by far the fastest.")
    loss: Loss = option(factory=PseudoHuber, help="What counts as a match. Muscle is near 0.2 and blood near 0.9.")
    regularizers: dict[str, Regularizer] = option(
        factory=_tissue_terms, help="By default incompressibility, wall-shear, even-stretch and fold-barrier."
    )
    minimiser: Minimiser = option(factory=LBFGS, help="What takes the steps.")
    prediction_per_mm2: float = option(
        default=1.0, at_least=0, help="The weight of keeping the wall to what `motion-unet` has predicted."
    )
    views_per_mm2: float = option(
        default=0.2, above=0, help="In a study: the weight of following what the long-axis views show."
    )
    segmentation_weight: float = option(
        default=1.5, at_least=0, help="The weight of the loss on the labels, where every frame has some."
    )
    neighbour_weight: float = option(
        default=8.0, at_least=0, help="In one slice: the weight of the loss between frames that follow one another."
    )
    bending_mm2: float = option(default=0.3, above=0, help="The weight of the bending of motion within the slices.")
    bending_across_mm2: float = option(
        default=4.0, above=0, help="The same for motion through the slices, with `motion-modes`."
    )
    incompressibility: float | None = option(
        default=None, at_least=0, help="Takes the place of `regularizers.incompressibility.weight`."
    )
    margin_mm: float = option(default=18.0, at_least=5, help="How far round the heart the images are matched.")
    steps: int = option(default=20, at_least=1, at_most=100_000, help="Steps at each level.")

    @torch.no_grad()
    def fit(
        self,
        series: Series,
        context: Context,
        earlier: Transform | None = None,
        guess: Guess | None = None,
        tracks: ViewTracks | None = None,
    ) -> Field:
        region, device = find_region(series, earlier, self.margin_mm), context.device
        model = self.model.scaled(region.scale) if isinstance(self.model, MotionModes) else self.model
        field = model.build(region.domain(tracks and tracks.points.cpu().numpy())).to(device)
        descent = Descent(minimiser=self.minimiser, earlier=earlier, context=context)
        penalties = [self._weighted(term).prepare(region.series, context) for term in self.regularizers.values()]
        levels = LEVELS[P["skip"] :] if guess else LEVELS
        for number, level in enumerate(levels):
            raster = Raster(region, level.gap_mm, device)
            images = _pyramid_level(region.images, level, region.scale, device)
            predicted = guess and guess(raster.everywhere)
            frames = (torch.arange(1, len(series), device=device) + series.reference) % len(series)
            fitted, step_size = (
                field,
                field.model.step_size(level.gap_mm * region.scale)
                if isinstance(field.model, HasStepSize)
                else _WEIGHT_STEP,
            )
            if isinstance(field, ModeField):
                assert isinstance(model, MotionModes)
                if predicted is not None:
                    gram = gram_matrix(predicted[:, raster.kept] * raster.wall[:, None]) + (
                        gram_matrix(tracks.displacements) if tracks else 0
                    )
                elif number == 0:
                    seen = images.read(
                        torch.arange(len(series), device=device), raster.points.expand(len(series), -1, -1)
                    )
                    gram = gram_matrix(seen - seen[series.reference]) + (
                        gram_matrix(tracks.displacements) if tracks else 0
                    )
                else:
                    gram = gram_matrix(field(raster.points, torch.arange(len(series), device=device)) - raster.points)
                modes = model.modes + level.extra_modes * (guess is None)
                basis, frames = temporal_basis(gram, modes, P["samples"] // len(raster.points), series.reference)
                to_modes = torch.linalg.pinv(basis)
                coefficients = torch.tensordot(to_modes @ field.courses, field.coefficients, 1)
                if predicted is not None:
                    predicted = torch.tensordot(to_modes, predicted, 1)
                    coefficients = coefficients if number else _spline_through(field, raster, predicted)
                    predicted = torch.tensordot(basis, predicted, 1)
                field.coefficients.data, field.courses.data = coefficients, basis
                across = torch.tensor([axis == series.grid.slice_axis for axis in series.grid.axes])
                stiffness = torch.where(across, self.bending_across_mm2 / self.bending_mm2 / level.stiffening, 1.0)
                fitted, step_size = (
                    ModesOnRaster(field, raster, level.smoothness_mm * region.scale, stiffness),
                    P["step"] * region.scale,
                )
            terms = [*self._image_terms(region, raster, images, level, context), *penalties]
            if predicted is not None and self.prediction_per_mm2:
                terms.append(self._prediction_term(predicted[:, raster.kept], raster, region, tracks is not None))
            if tracks:
                terms.append(lambda step: self.views_per_mm2 * tracks(step))
            samples = Samples(
                points=raster.points, frames=frames, progress=(number + 1) / len(levels), weights=raster.shares
            )
            with torch.enable_grad():
                deque(descent.steps(fitted, terms, lambda _: samples, self.steps, step_size), maxlen=0)
            if isinstance(fitted, ModesOnRaster):
                field.coefficients.copy_(fitted.current().coefficients)
        if isinstance(field, ModeField) and any(isinstance(term, FoldBarrier) for term in self.regularizers.values()):
            unfold(field)
        return field

    def _image_terms(
        self, region: Region, raster: Raster, images: PyramidLevel, level: FitLevel, context: Context
    ) -> list[Penalty]:
        """The loss on the images and on the labels, and the bending: each as its integral over the wall's volume."""
        per_wall, one_slice = 1 / max(float(raster.shares @ raster.wall), 1e-3), region.series.grid.ndim == 2
        matcher = Matcher(self.loss, images, region.images, context.device)

        def of_images(step: Step) -> Tensor:
            if not (one_slice and self.neighbour_weight):
                return per_wall * matcher(step)
            fixed, moved, weights = matcher.samples(step)
            cycle, both = torch.cat([fixed, moved, fixed]), torch.cat([weights, weights[-1:]])
            to_reference = weighted_loss(self.loss, fixed.expand_as(moved), moved, weights)
            return per_wall * (
                level.to_reference * to_reference
                + self.neighbour_weight * weighted_loss(self.loss, cycle[:-1], cycle[1:], both)
            )

        grid = region.series.grid
        domain_per_wall = math.prod(grid.shape) / max(int(region.wall.sum()), 1)
        terms = [
            of_images,
            Bending(weight=self.bending_mm2 * level.stiffening * domain_per_wall, length_mm=region.scale).prepare(
                region.series, context
            ),
        ]
        if region.segmentation is not None and self.segmentation_weight:
            outlines = Matcher(
                self.loss,
                _pyramid_level(region.segmentation, level, region.scale, context.device),
                region.segmentation,
                context.device,
            )
            terms.append(lambda step: per_wall * self.segmentation_weight * outlines(step))
        return terms

    def _prediction_term(self, predicted: Tensor, raster: Raster, region: Region, with_views: bool) -> Penalty:
        (own,) = torch.nonzero(raster.wall > 0.05, as_tuple=True)
        targets, shares = (predicted + raster.points)[:, own], raster.wall[own] / raster.wall[own].sum()
        normal, across = predicted.new_tensor(region.series.grid.normal), P["across_views" if with_views else "across"]

        def term(step: Step) -> Tensor:
            misses = step.moved.index_select(1, own) - targets[step.frames]
            squares = misses.square().sum(dim=-1) - (1 - across) * (misses @ normal).square()
            return self.prediction_per_mm2 / region.scale**2 * (squares @ shares).mean()

        return term

    def _weighted(self, term: Regularizer) -> Regularizer:
        if isinstance(term, Incompressibility) and self.incompressibility is not None:
            return attrs.evolve(term, weight=self.incompressibility)  # type: ignore[misc]
        return term


def _pyramid_level(series: Series, level: FitLevel, scale: float, device: torch.device) -> PyramidLevel:
    return PyramidLevel(
        series, np.tile((0, 1), (len(series), 1)), 2 * level.blur_mm * scale / finest_mm(series.grid), device
    )


def _spline_through(field: ModeField, raster: Raster, modes: Tensor) -> Tensor:
    """(K, D, *lattice) control points of the splines nearest to (K, M, 3) displacements on the whole raster."""
    inverses = []
    for matrix in field.lattice.matrices(raster.positions):
        slopes = torch.eye(matrix.shape[1]).to(matrix).diff(dim=0)
        inverses.append(torch.linalg.solve(matrix.T @ matrix + P["ridge"] * slopes.T @ slopes, matrix.T))
    return filtered((modes @ field.basis.T).mT.unflatten(2, [len(along) for along in raster.positions]), inverses)
