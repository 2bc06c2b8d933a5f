"""The groupwise solver's way from coarse to fine."""

from __future__ import annotations

import math

import torch

from regcore import Context, Series, Transform, warped
from regcore_dtcmr.analysis.gradients import gradients_of
from regcore_dtcmr.motion.contrasts import ContrastBasis
from regcore_dtcmr.motion.displacements import DisplacementBasis, placed, unfolded
from regcore_dtcmr.motion.groupwise import CHEST_SIDE_MM, MOST_CELLS, DiffusionGroupwise
from regcore_dtcmr.motion.posterior import MotionPosterior
from regcore_dtcmr.motion.raster import Raster, frames_of
from regcore_dtcmr.motion.residuals import ResidualModel
from regcore_standard.numerics.splines import SplineLattice

# Correlation length and standard deviation, in mm: breathing, the heart against its neighbours, its beat, distortion
_MOTION_SCALES = ((200.0, 4.0), (60.0, 2.5), (25.0, 0.6), (10.0, 0.3))
_ADULT_SIDE_MM = 80.0  # a smaller image cannot hold an adult's heart, so every length shrinks with it
_FINE_ENOUGH_MM, _COARSEST_MM = 2.4, 8.0  # between samples
_SAMPLES_A_SIDE = (96, 160)  # the fewest and the most, at the last level
_LEAST_NOISE = 0.01  # of bright tissue
_REDUNDANCY = 3.0  # interpolation and the model's own errors tie neighbouring samples together


@torch.no_grad()
def register(options: DiffusionGroupwise, series: Series, earlier: Transform | None, context: Context) -> Transform:
    frames, spacing_mm = frames_of(warped(series, earlier), context.device)
    pixels, mean = Raster.of(frames, spacing_mm), frames.abs().mean(dim=0)
    frames = frames / mean[mean > 0].quantile(0.99)
    region = pixels.with_signal(mean)
    scale = min(1.0, region.side_mm / _ADULT_SIDE_MM)
    cell_mm = options.spacing_mm * min(1.0, region.side_mm / CHEST_SIDE_MM)
    cell_mm = max(cell_mm, region.side_mm / MOST_CELLS, 2 * max(pixels.steps))
    lattice = SplineLattice.covering([float(a[-1] - a[0]) for a in region.axes], [cell_mm] * 2, rim=0)
    scales = [(scale * length, scale * options.flexibility * size) for length, size in _MOTION_SCALES]
    posterior = MotionPosterior(lattice, frames, series.reference, scales)
    modes = ContrastBasis.of(frames, gradients_of(series))
    for blur_mm, steps in zip(options.blurs_mm, options.steps, strict=True):
        compare = _residual_model(modes, region, scale * blur_mm, scale)
        images = pixels.blur(frames, compare.blur_mm) if compare.blur_mm else frames
        images = pixels.doubled(images) if compare.blur_mm < min(pixels.steps) / 2 else images
        basis, points = DisplacementBasis(lattice, compare.raster), compare.raster.points()
        for _ in context.steps(steps):
            moved = basis.field(posterior.coefficients).add_(points)
            problem = compare(*pixels.read(images, moved))
            posterior.update(problem, basis)
            context.record(float(problem.residuals.square().mean()))
    return placed(lattice, unfolded(lattice, posterior.coefficients), region, series)


def _residual_model(modes: ContrastBasis, region: Raster, blur_mm: float, scale: float) -> ResidualModel:
    fewest, most = _SAMPLES_A_SIDE
    finest_mm = max(min(_FINE_ENOUGH_MM, region.side_mm / fewest), region.side_mm / most)
    raster = region.thinned(max(finest_mm, min(1.4 * blur_mm, _COARSEST_MM * scale)))
    least_noise = _LEAST_NOISE * (0.3 if blur_mm else 1)
    blur_mm = max(blur_mm, 0.4 * math.sqrt(max(0, min(raster.steps) ** 2 - min(region.steps) ** 2)))  # no aliasing
    redundancy = _REDUNDANCY * max(1, 4 * math.pi * blur_mm**2 / math.prod(raster.steps))
    return ResidualModel(
        modes=modes, raster=raster, blur_mm=blur_mm, scale=scale, least_noise=least_noise, redundancy=redundancy
    )
