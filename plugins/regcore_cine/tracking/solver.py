"""The `cine-tracker` solver."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable

import attrs
import torch
from torch import Tensor

from regcore import Context, Domain, InputError, Series, Transform, component, option, warped
from regcore_cine.tracking.courses import key_frames, principal_courses, whitened
from regcore_cine.tracking.field import MotionModes
from regcore_cine.tracking.lbfgs import minimise
from regcore_cine.tracking.matching import Matching
from regcore_cine.tracking.region import Region, find_region
from regcore_cine.tracking.spectrum import Spectrum
from regcore_cine.tracking.tissue import Tissue


@attrs.frozen
class _Level:
    blur_mm: float
    gap_mm: float
    shortest_wave_mm: float
    extra_modes: int
    stiffness_share: float


_LEVELS = (_Level(4, 5, 36, 3, 0.3), _Level(2, 3.5, 20, 0, 0.6), _Level(1, 2.5, 0, 0, 1))


@component
class CineTracker:
    """Fits a few modes of motion to the whole series, coarse to fine."""

    model: MotionModes = option(factory=MotionModes, help="The splines and the number of modes.")
    margin_mm: float = option(default=18.0, at_least=5, help="How far round the heart the images are matched.")
    bending_mm2: float = option(default=0.3, above=0, help="Weight of the bending of motion within the slices.")
    bending_across_mm2: float = option(default=30.0, above=0, help="The same for motion through the slices.")
    incompressibility: float = option(default=4.0, at_least=0, help="Weight of (J − 1)² in the wall of a stack.")
    steps: int = option(default=50, at_least=1, help="The most L-BFGS steps at each level.")

    def check(self, series: Series) -> None:
        if not series.shares_grid:
            raise InputError("a cine's frames must share one grid, and these differ; for two images, try `pair`")

    @torch.no_grad()
    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        region = find_region(warped(series, earlier), self.margin_mm, context.device)
        field = self.model.build(Domain(region.grid, len(series), series.reference)).to(context.device)
        changes = region.blurred(region.images - region.images[series.reference], _LEVELS[0].blur_mm).flatten(1)
        products = changes @ changes.T
        courses = products.new_zeros(len(series), 1)
        amplitudes = products.new_zeros(1, 1, 1, region.grid.ndim, 1)
        progress = context.steps(len(_LEVELS) * self.steps)
        for level in _LEVELS:
            basis, sizes = principal_courses(products, self.model.modes + level.extra_modes, series.reference)
            frames = key_frames(basis, sizes, 2 * len(sizes), series.reference)
            basis, spectrum = whitened(basis, frames), Spectrum(field, level.shortest_wave_mm)
            start = spectrum.padded(amplitudes @ (torch.linalg.pinv(basis) @ courses).T)
            steps = itertools.islice(progress, self.steps)
            amplitudes, losses = self._fit(region, spectrum, basis, frames, level, start, steps)
            context.record(*losses)
            courses, flat = basis, amplitudes.flatten(0, 3)
            products = courses @ (flat.T @ flat) @ courses.T
        for _ in progress:
            pass
        field.coefficients.copy_(spectrum.coefficients(amplitudes))
        field.courses.copy_(courses)
        return field

    def _fit(
        self,
        region: Region,
        spectrum: Spectrum,
        courses: Tensor,
        frames: Tensor,
        level: _Level,
        start: Tensor,
        steps: Iterable[int],
    ) -> tuple[Tensor, list[float]]:
        ndim, stiffness = region.grid.ndim, self.incompressibility * level.stiffness_share
        terms = (
            Matching(region, spectrum, courses, frames, level.blur_mm, level.gap_mm),
            Tissue(region, spectrum, courses, frames, stiffness, 1.2 * level.gap_mm),
        )
        weights = start.new_tensor([self.bending_across_mm2, self.bending_mm2, self.bending_mm2][-ndim:])
        bending = (spectrum.bending[..., None] * weights)[..., None]
        slopes = spectrum.slopes + 0.3 * spectrum.slopes.sum(dim=-1, keepdim=True)
        curvature = 2 * bending + (spectrum.mass[..., None] * (1e-4 + 0.02 * stiffness * slopes))[..., None]
        volume = float(region.heart.sum()) * math.prod(region.grid.spacing[-ndim:])
        scale = (volume / curvature).sqrt()

        def objective(vector: Tensor) -> tuple[float, Tensor]:
            amplitudes = vector.view(start.shape) * scale
            gradient = 2 * bending * amplitudes
            value = (gradient * amplitudes).sum() / 2
            for term in terms:
                part, slope = term(amplitudes.flatten(3))
                value, gradient = value + part, gradient + slope.view(start.shape)
            return float(value) / volume, (gradient * scale / volume).flatten()

        best, losses = minimise(objective, (start / scale).flatten(), steps)
        return best.view(start.shape) * scale, losses
