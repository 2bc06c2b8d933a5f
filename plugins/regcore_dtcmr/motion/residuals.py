"""What the differences between frames say about motion, and what weight each deserves.

A difference that diffusion weighting cannot cause, as between two repeats, is only limited by noise. One that lies
in the `ContrastBasis` may be motion or contrast: a helix shades the wall from side to side, just as a shift does.
So there the local contrast counts as noise, and only motion that stands out from it moves the frames.
Lengths are in millimetres, for an adult's heart.
"""

from __future__ import annotations

import attrs
import torch
from torch import Tensor

from regcore_dtcmr.motion.contrasts import ContrastBasis
from regcore_dtcmr.motion.raster import TINY, Raster

_SPARE_FRAMES = 0.02  # how many frames' worth of residuals the contrast counts for, in the noise
_RIDGE = 0.05  # of a window's squared slope: it steadies the shift along a straight edge
_GAIN_MM = 8.0  # of the smooth factor by which a frame may be brighter or darker
_NOISE_MM = 8.0
_TEXTURE_MM = 3.0  # contrast is smoother than this; noise and jagged edges are not
_BOUNDARY_MM = 3.0  # a window that seldom holds more than two tissues
_FLAT = 0.003  # relative variance below which a window holds one tissue
# The window in which contrast is measured, and how many times it counts, since it errs alike in neighbouring pixels
_SHELL_MM, _SHELL_WEIGHT = 12.0, 5.0
_DIRECTION_MM, _DIRECTION_WEIGHT = 2.0, 10.0


@attrs.frozen(eq=False, kw_only=True)
class LinearisedResiduals:
    """A weighted linear problem: min ½ ‖r + slopes · u‖²_W over the frames' displacements u."""

    modes: ContrastBasis
    residuals: Tensor
    """(F, X, Y)."""
    slopes: Tensor
    """(F, 2, X, Y)."""
    mean_slope: Tensor
    """(2, X, Y), of a typical frame."""
    weight: Tensor
    """(X, Y), outside the modes."""
    mode_weights: Tensor
    """(M, X, Y). The first is zero: that mode is the anatomy."""
    couplings: Tensor
    """(M, X, Y): how much of the anatomy each mode holds. Where both move together, no residual arises."""

    def weigh(self, residuals: Tensor) -> Tensor:
        """The derivative of half the weighted sum of squares with respect to (F, X, Y) residuals."""
        amplitudes = self.modes.split(residuals)
        weighed = (amplitudes - self.couplings * amplitudes[0]) * self.mode_weights
        weighed[0] = -(self.couplings * weighed).sum(dim=0)
        return self.modes.join(weighed - amplitudes * self.weight).addcmul_(residuals, self.weight)

    def kinds(self) -> list[tuple[Tensor, Tensor]]:
        """Motion that follows b, that follows direction, and the rest: (F, n) patterns and (X, Y) weights of each."""
        weights = self.mode_weights[1 : 1 + self.modes.shells].mean(dim=0), self.mode_weights[-1], self.weight
        return [kind for kind in zip(self.modes.motions, weights, strict=True) if kind[0].numel()]


@attrs.frozen(eq=False, kw_only=True)
class ResidualModel:
    """Compares frames on one raster."""

    modes: ContrastBasis
    raster: Raster
    blur_mm: float
    """That the frames have had."""
    scale: float
    """Multiplies this module's lengths."""
    least_noise: float
    """Stands in for the model's own errors where the images are clean."""
    redundancy: float
    """How many samples carry one independent error."""

    def __call__(self, frames: Tensor, inside: Tensor) -> LinearisedResiduals:
        """From (F, X, Y) frames as now registered, and 1 where they lie within their images."""
        modes, of_b, of_direction = self.modes, slice(1, 1 + self.modes.shells), slice(1 + self.modes.shells, None)
        amplitudes = modes.split(frames)
        expected = modes.join(amplitudes)
        gain = self._gain(frames, expected)
        amplitudes += modes.split(torch.addcmul(frames, gain, expected, value=-1))  # keeps signal loss out of them
        residuals = torch.addcmul(frames, gain, modes.join(amplitudes), value=-1).mul_(inside)
        anatomy = amplitudes[0]
        couplings, offsets = self._gain(amplitudes, anatomy), torch.zeros_like(amplitudes)
        couplings[of_b], offsets[of_b] = self._straight_line(amplitudes[of_b], anatomy)
        contrasts = amplitudes - couplings * anatomy - offsets
        noise = self._noise(residuals, contrasts)
        slope = self.raster.gradient(anatomy)

        variances, power = torch.full_like(contrasts, torch.inf), torch.ones_like(contrasts)
        unexplained = self._without_shift(contrasts[of_b], slope)[:, None]
        power[of_b], variances[of_b] = self._spread(unexplained, anatomy, noise, _SHELL_MM, _SHELL_WEIGHT)
        power[of_direction], variances[of_direction] = self._spread(
            contrasts[None, of_direction], anatomy, noise, _DIRECTION_MM, _DIRECTION_WEIGHT
        )
        denoised = amplitudes - contrasts * noise / torch.maximum(power, noise)  # Wiener's filter
        return LinearisedResiduals(
            modes=modes,
            residuals=modes.join(contrasts - modes.split(residuals)).add_(residuals),
            slopes=modes.join(self.raster.gradient(denoised)).mul_(gain.mul_(inside)[:, None]),
            mean_slope=slope / len(frames) ** 0.5,
            weight=1 / (self.redundancy * noise),
            mode_weights=1 / (self.redundancy * variances),
            couplings=couplings,
        )

    def _local(self, images: Tensor, sigma_mm: float, blurs: float = 0.0) -> Tensor:
        """Local means, in a window that is at least `blurs` times the frames' blur."""
        return self.raster.blur(images, max(sigma_mm * self.scale, blurs * self.blur_mm))

    def _ratio(self, above: Tensor, below: Tensor) -> Tensor:
        return self.raster.ratio(above, below, max(_GAIN_MM * self.scale, 2 * self.blur_mm))

    def _gain(self, images: Tensor, model: Tensor) -> Tensor:
        return self._ratio(images * model, model * model)

    def _straight_line(self, images: Tensor, anatomy: Tensor) -> tuple[Tensor, Tensor]:
        """The local slope and intercept of images against the anatomy.

        Where two tissues meet, any two contrasts lie on one line, even if one has bright blood and the other dark.
        """

        def local(values: Tensor) -> Tensor:
            return self._local(values, _BOUNDARY_MM, 1.5)

        level, means = local(anatomy), local(images)
        variance = local(anatomy**2) - (1 - _FLAT) * level**2 + TINY
        slopes = (local(images * anatomy) - (1 - _FLAT) * level * means) / variance
        return local(slopes), local(means - slopes * level)

    def _noise(self, residuals: Tensor, contrasts: Tensor) -> Tensor:
        """(X, Y) variance. With no more frames than modes nothing is left to show it, and contrast stands in."""
        spare = len(residuals) - len(contrasts) + _SPARE_FRAMES
        power = (residuals.square().sum(dim=0) + _SPARE_FRAMES * contrasts.square().mean(dim=0)) / spare
        return self._local(power, _NOISE_MM) + self.least_noise**2

    def _spread(
        self, groups: Tensor, anatomy: Tensor, noise: Tensor, window_mm: float, weight: float
    ) -> tuple[Tensor, Tensor]:
        """For each of (G, n, X, Y) groups of contrasts: its local power, and the variance to allow it."""
        power = self._local(groups.square().mean(dim=1), window_mm, 1)
        smooth = self._local(groups, _TEXTURE_MM).square().mean(dim=1)
        smooth = anatomy**2 * self._ratio(smooth, anatomy**2)  # it scales with the signal, sparing an edge's dark side
        excess = (smooth - noise * self.raster.noise_left(_TEXTURE_MM * self.scale)).clamp(min=0)
        return power, torch.maximum(power, noise) + weight * excess

    def _without_shift(self, contrasts: Tensor, slope: Tensor) -> Tensor:
        """Less what a local shift explains, or a whole breath-hold at one b-value would excuse its own offset."""
        x, y = slope
        xx, xy, yy = self._local(torch.stack([x * x, x * y, y * y]), _BOUNDARY_MM, 1.5)
        cx, cy = self._local(contrasts * slope[:, None], _BOUNDARY_MM, 1.5)
        ridge = _RIDGE * (xx + yy) + TINY**2
        xx, yy = xx + ridge, yy + ridge
        explained: Tensor = (x * (yy * cx - xy * cy) + y * (xx * cy - xy * cx)) / (xx * yy - xy * xy)
        return contrasts - explained
