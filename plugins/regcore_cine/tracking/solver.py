"""The `cine-tracker` solver."""

from __future__ import annotations

import itertools
import math

import torch
from torch import Tensor

from regcore import Context, Domain, InputError, Series, Transform, component, option, warped
from regcore_cine.tracking import evidence, schedule
from regcore_cine.tracking.bending import Bending
from regcore_cine.tracking.courses import key_frames, principal_courses, whitened
from regcore_cine.tracking.field import MotionModes
from regcore_cine.tracking.lbfgs import minimise
from regcore_cine.tracking.matching import Matching
from regcore_cine.tracking.objective import Objective
from regcore_cine.tracking.region import Region, find_region
from regcore_cine.tracking.schedule import Level
from regcore_cine.tracking.spectrum import Spectrum
from regcore_cine.tracking.tissue import Tissue


@component
class CineTracker:
    """Fits a few modes of motion to the whole series, coarse to fine. It draws nothing at random."""

    model: MotionModes = option(factory=MotionModes, help="The splines and the number of modes.")
    margin_mm: float = option(default=18.0, at_least=5, help="How far round the heart the images are matched.")
    bending_mm2: float = option(default=0.3, above=0, help="Weight of the bending of motion within the slices.")
    bending_across_mm2: float = option(default=10.0, above=0, help="The same for motion through the slices.")
    incompressibility: float = option(default=3.5, at_least=0, help="Weight of (J − 1)² in the wall of a stack.")
    steps: int = option(default=45, at_least=1, help="L-BFGS steps a level; the last of a stack has 50% more.")

    def check(self, series: Series) -> None:
        if not series.shares_grid:
            raise InputError("a cine's frames must share one grid, and these differ; for two images, try `pair`")
        if series.grid.ndim < 2:
            raise InputError(f"a cine needs a slice or a stack, not frames of shape {series.grid.shape}")

    @torch.no_grad()
    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        region = find_region(warped(series, earlier), self.margin_mm, context.device)
        field = self.model.build(Domain(region.grid, len(series), series.reference)).to(context.device)
        plan = _plan(region)
        changes = region.blurred(plan[0][1].images, plan[0][0].blur_mm) * plan[0][1].trust.sqrt()
        changes = (changes - changes[series.reference]).flatten(1)
        products = changes @ changes.T
        courses = products.new_zeros(len(series), 1)
        amplitudes = products.new_zeros(1, 1, 1, region.grid.ndim, 1)
        counts = [math.ceil(self.steps * level.effort) for level, _ in plan]
        progress = context.steps(sum(counts))
        for (level, seen), count in zip(plan, counts, strict=True):
            basis, sizes = principal_courses(products, self.model.modes + level.extra_modes, series.reference)
            frames = key_frames(basis, sizes, level.frames, series.reference, level.peaks)
            basis, spectrum = whitened(basis, frames), Spectrum(field, level.shortest_wave_mm)
            start = spectrum.padded(amplitudes @ (torch.linalg.pinv(basis) @ courses).T)
            objective = self._objective(region, Matching(region, seen, level, spectrum, basis, frames), start)
            best, losses = minimise(objective, objective.origin(), itertools.islice(progress, count))
            context.record(*losses)
            courses, amplitudes = basis, objective.amplitudes(best)
            products = courses @ (amplitudes.flatten(0, 3).T @ amplitudes.flatten(0, 3)) @ courses.T
        for _ in progress:  # steps that a level did not need
            pass
        field.coefficients.copy_(spectrum.coefficients(objective.atria(amplitudes)))
        field.courses.copy_(courses)
        return field

    def _objective(self, region: Region, matching: Matching, start: Tensor) -> Objective:
        level, spectrum = matching.level, matching.spectrum
        if level.seeks_descent:
            matching.pack_trabeculae(start)
        tissue = Tissue(
            region, spectrum, matching.courses, self.incompressibility * level.stiffness, 1.2 * level.gap_mm
        )
        bending = Bending(region, spectrum, self.bending_mm2 * level.bending, self.bending_across_mm2, start.shape[-1])
        return Objective(region, matching, tissue, bending, start)


def _plan(region: Region) -> list[tuple[Level, evidence.Evidence]]:
    if region.grid.ndim == 2:
        contrast, plain = evidence.for_one_slice(region), evidence.within_slices(region)
        return [(level, plain if level is schedule.SLICE[-1] else contrast) for level in schedule.SLICE]
    descent, within = evidence.for_descent(region), evidence.within_slices(region)
    return [(level, descent if level.seeks_descent else within) for level in schedule.STACK]
