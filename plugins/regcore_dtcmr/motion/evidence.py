"""What the differences between frames say about motion, and how far each can be trusted.

A difference that diffusion weighting cannot cause, as between two repeats, is only limited by noise. One that lies
in the `Modes` may be motion or contrast: a helix shades the wall from one side to the other, just as a shift does.
So there the local contrast counts as noise, and only motion that stands out from it moves the frames.
Lengths are in millimetres, for an adult's heart.
"""

from __future__ import annotations

import attrs
import torch
from torch import Tensor

from regcore_dtcmr.motion.modes import Modes
from regcore_dtcmr.motion.plane import Raster

_GAIN_MM = 8.0  # of the smooth factor by which a frame may be brighter or darker
_NOISE_MM = 8.0
_TEXTURE_MM = 1.5  # contrast is smoother than this; noise and jagged edges are not
_SHIFT_MM = 4.0
# The window in which contrast is measured, and how many times it counts, since it errs alike in neighbouring pixels
_SHELL_MM, _SHELL_WEIGHT = 12.0, 3.0
_DIRECTION_MM, _DIRECTION_WEIGHT = 2.0, 10.0
_MULTIPLICATIVE = 0.7  # the share of contrast that is taken to scale with the signal, so sparing an edge's dark side
_TINY = 1e-6


@attrs.frozen(eq=False, kw_only=True)
class Evidence:
    """A weighted linear problem: displacing the frames by u changes the residuals by slopes · u."""

    modes: Modes
    residuals: Tensor
    """(F, X, Y)."""
    slopes: Tensor
    """(F, 2, X, Y)."""
    mean_slope: Tensor
    """(2, X, Y), of a typical frame."""
    weight: Tensor
    """(X, Y), outside the modes."""
    mode_weights: Tensor
    """(M, X, Y). The first is zero: what all frames share is anatomy."""

    def weigh(self, residuals: Tensor) -> Tensor:
        in_modes = self.modes.join(self.modes.split(residuals) * (self.mode_weights - self.weight))
        return in_modes.addcmul_(residuals, self.weight)


@attrs.frozen(eq=False, kw_only=True)
class Comparison:
    """Compares frames on one raster."""

    modes: Modes
    raster: Raster
    blur_mm: float
    """That the frames have had."""
    scale: float
    """Multiplies this module's lengths."""
    least_noise: float
    """Stands in for the model's own errors where the images are clean."""
    redundancy: float
    """How many samples carry one independent error."""

    def __call__(self, frames: Tensor, inside: Tensor) -> Evidence:
        """From (F, X, Y) frames as now registered, and 1 where they lie within their images."""
        modes = self.modes
        expected = modes.join(modes.split(frames))
        gain = self._gain(frames, expected)
        amplitudes = modes.split(torch.addcmul(frames, 1 - gain, expected))  # so that signal loss stays out of them
        expected = modes.join(amplitudes)
        residuals = torch.addcmul(frames, gain, expected, value=-1).mul_(inside)
        anatomy = amplitudes[0]
        contrasts = amplitudes - anatomy * self._gain(amplitudes, anatomy)
        noise = self._noise(residuals, contrasts)
        slope = self.raster.gradient(anatomy)

        variances, power = torch.full_like(contrasts, torch.inf), torch.ones_like(contrasts)
        for shell in range(1, 1 + modes.shells):
            unexplained = self._without_shift(contrasts[shell], slope)[None]
            power[shell], variances[shell] = self._spread(unexplained, anatomy, noise, _SHELL_MM, _SHELL_WEIGHT)
        if len(turning := contrasts[1 + modes.shells :]):
            spread = self._spread(turning, anatomy, noise, _DIRECTION_MM, _DIRECTION_WEIGHT)
            power[1 + modes.shells :], variances[1 + modes.shells :] = spread
        denoised = expected - modes.join(contrasts * noise / torch.maximum(power, noise))  # Wiener's filter
        return Evidence(
            modes=modes,
            residuals=residuals + modes.join(contrasts - modes.split(residuals)),
            slopes=self.raster.gradient(denoised).mul_(gain.mul_(inside)[:, None]),
            mean_slope=slope / len(frames) ** 0.5,
            weight=1 / (self.redundancy * noise),
            mode_weights=1 / (self.redundancy * variances),
        )

    def _local(self, images: Tensor, sigma_mm: float, blurs: float = 0.0) -> Tensor:
        """Local means, in a window that is at least `blurs` times the frames' blur."""
        return self.raster.blur(images, max(sigma_mm * self.scale, blurs * self.blur_mm))

    def _gain(self, images: Tensor, model: Tensor) -> Tensor:
        return self._local(images * model, _GAIN_MM, 2) / self._local(model * model, _GAIN_MM, 2).add_(_TINY)

    def _noise(self, residuals: Tensor, contrasts: Tensor) -> Tensor:
        """(X, Y) variance. With no more frames than modes nothing is left to show it, and contrast stands in."""
        spare, stand_in = len(residuals) - len(contrasts), 0.02
        power = (residuals.square().sum(dim=0) + stand_in * contrasts.square().mean(dim=0)) / (spare + stand_in)
        return self._local(power, _NOISE_MM) + self.least_noise**2

    def _spread(
        self, contrasts: Tensor, anatomy: Tensor, noise: Tensor, window_mm: float, weight: float
    ) -> tuple[Tensor, Tensor]:
        """The local power of some modes, and the variance to allow them."""
        power = self._local(contrasts.square().mean(dim=0), window_mm, 1)
        smooth = self._local(contrasts, _TEXTURE_MM).square().mean(dim=0)
        relative = self._local(smooth, _GAIN_MM, 2) / (self._local(anatomy**2, _GAIN_MM, 2) + _TINY)
        smooth = torch.lerp(self._local(smooth, window_mm, 1), anatomy**2 * relative, _MULTIPLICATIVE)
        excess = (smooth - noise * self.raster.noise_left(_TEXTURE_MM * self.scale)).clamp(min=0)
        return power, torch.maximum(power, noise) + weight * excess

    def _without_shift(self, contrast: Tensor, slope: Tensor) -> Tensor:
        """Less what a local shift explains, or a whole breath-hold at one b-value would excuse its own offset."""
        x, y = slope
        xx, xy, yy, cx, cy = self._local(torch.stack([x * x, x * y, y * y, contrast * x, contrast * y]), _SHIFT_MM, 1.5)
        ridge = 0.05 * (xx + yy) + _TINY**2
        xx, yy = xx + ridge, yy + ridge
        return contrast - (x * (yy * cx - xy * cy) + y * (xx * cy - xy * cx)) / (xx * yy - xy * xy)
