"""Registering all diffusion frames of a slice together, to their own contrast model."""

from __future__ import annotations

import math

import torch

from regcore import Context, Series, Transform, component, option, warped
from regcore_dtcmr.analysis.gradients import gradients_of
from regcore_dtcmr.motion.contrasts import ContrastBasis
from regcore_dtcmr.motion.displacements import DisplacementBasis, field_in_world, without_folds
from regcore_dtcmr.motion.posterior import MotionPosterior
from regcore_dtcmr.motion.raster import Raster, frames_of
from regcore_dtcmr.motion.residuals import ResidualModel
from regcore_standard.numerics.splines import SplineLattice

_CHEST_SIDE_MM = 270.0
_MOST_CELLS = 18
# Correlation length and standard deviation, in mm: breathing, the heart against its neighbours, its beat, distortion
_MOTION_SCALES = ((200.0, 4.0), (60.0, 2.5), (25.0, 0.6), (10.0, 0.3))
_ADULT_SIDE_MM = 80.0  # a smaller image cannot hold an adult's heart, so every length shrinks with it
_FINE_ENOUGH_MM, _COARSEST_MM = 2.4, 8.0  # between samples
_SAMPLES_A_SIDE = (96, 160)  # the fewest and the most, at the last level
_LEAST_NOISE = 0.01  # of bright tissue
_REDUNDANCY = 3.0  # interpolation and the model's own errors tie neighbouring samples together


@component
class DiffusionGroupwise:
    """Cubic B-spline displacements for one slice, by Gauss–Newton steps on all frames at once.

    It needs no labels, uses b-values and directions where there are any, and draws no random numbers.

    It minimises ½ ‖r‖²_W + ½ Σ (c − c̄)ᵀ C⁻¹ (c − c̄), summed over the frames, for their differences r with weights W
    and their control points' displacements c. The covariance C is learnt by expectation–maximisation (Dempster, Laird
    and Rubin 1977). Without gradients, a frame's brightness stands in for b. The loss rises at each new level, as noise
    comes back into view. A field that nears folding is smoothed until it does not.
    """

    spacing_mm: float = option(
        default=26.0,
        help=f"Between control points. It shrinks in proportion where the signal spans under {_CHEST_SIDE_MM:.0f} mm, "
        f"and grows where a side would have over {_MOST_CELLS} cells.",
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

    @property
    def in_words(self) -> str:
        return (
            "cubic B-spline displacements that match them all at once to a model of their contrast, found by "
            "Gauss–Newton steps under a Gaussian prior on the motion that was estimated from the frames"
        )

    def problems(self) -> list[str]:
        return [] if len(self.blurs_mm) == len(self.steps) else ["blurs_mm and steps need one entry for each level"]

    @torch.no_grad()
    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        frames, spacing_mm = frames_of(warped(series, earlier), context.device)
        pixels, mean = Raster.of(frames, spacing_mm), frames.abs().mean(dim=0)
        frames = frames / mean[mean > 0].quantile(0.99)
        region = pixels.with_signal(mean)
        scale = min(1.0, region.side_mm / _ADULT_SIDE_MM)
        cell_mm = self.spacing_mm * min(1.0, region.side_mm / _CHEST_SIDE_MM)
        cell_mm = max(cell_mm, region.side_mm / _MOST_CELLS, 2 * max(pixels.steps))
        lattice = SplineLattice.covering([float(a[-1] - a[0]) for a in region.axes], [cell_mm] * 2, rim=0)
        scales = [(scale * length, scale * self.flexibility * size) for length, size in _MOTION_SCALES]
        posterior = MotionPosterior(lattice, frames, series.reference, scales)
        modes = ContrastBasis.of(frames, gradients_of(series))
        for blur_mm, steps in zip(self.blurs_mm, self.steps, strict=True):
            compare = _residual_model(modes, region, scale * blur_mm, scale)
            images = pixels.blur(frames, compare.blur_mm) if compare.blur_mm else frames
            images = pixels.doubled(images) if compare.blur_mm < min(pixels.steps) / 2 else images
            basis, points = DisplacementBasis(lattice, compare.raster), compare.raster.points()
            for _ in context.steps(steps):
                moved = basis.field(posterior.coefficients).add_(points)
                problem = compare(*pixels.read(images, moved))
                posterior.update(problem, basis)
                context.record(float(problem.residuals.square().mean()))
        return field_in_world(lattice, without_folds(lattice, posterior.coefficients), region, series)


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
