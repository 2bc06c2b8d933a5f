"""Subpixel shifts from the peak of the cross-correlation (Guizar-Sicairos, Thurman and Fienup, 2008)."""

from __future__ import annotations

from typing import Literal

import numpy as np
from skimage.registration import phase_cross_correlation
from torch import Tensor

from regcore import Array, Context, Domain, InputError, Series, Transform, component, option, warped
from regcore_dtcmr.motion.raster import Raster, frames_of
from regcore_standard.models.translation import translation_from

_WINDOW_SIGMAS = 6
_ASTRAY_MM = 8.0


@component
class DftShift:
    """One shift for each frame of a slice: the one that correlates it best with the reference.

    Bright blood correlates best with a dark-blood frame's wall, so a shift far beyond that of the edges yields to it.
    """

    upsampling: int = option(default=100, help="The shifts are found to 1/this of a pixel.", at_least=1, at_most=200)
    crop: Literal["none", "moving", "labels"] = option(
        default="none", help="Compare whole frames, a square round what moves most, or a square round the labels."
    )
    crop_mm: float = option(default=112.0, help="The side of that square.", above=0, at_most=10_000)

    @property
    def in_words(self) -> str:
        return "shifts to the subpixel peak of cross-correlation (Guizar-Sicairos et al. 2008)"

    def check(self, series: Series) -> None:
        if self.crop == "labels" and series.labels is None:
            raise InputError('crop = "labels" needs --labels; without them, use crop = "moving"')

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        frames, spacing_mm = frames_of(warped(series, earlier), context.device)
        if self.crop != "none":
            size = np.clip(np.round(self.crop_mm / spacing_mm), 2, frames.shape[1:]).astype(int)
            corner = np.round(self._centre(series, frames, spacing_mm) - (size - 1) / 2)
            x, y = np.clip(corner, 0, frames.shape[1:] - size).astype(int)
            frames = frames[:, x : x + size[0], y : y + size[1]]
        shifts, by_edges = (
            correlation_peaks(images.cpu().numpy(), series.reference, self.upsampling)
            for images in (frames, _edges(frames, spacing_mm))
        )
        plain_mm, edges_mm = (np.linalg.norm(found * spacing_mm, axis=1) for found in (shifts, by_edges))
        if (astray := plain_mm > edges_mm + _ASTRAY_MM).any():
            context.note("Some frames differ too much in contrast to correlate, so their edges were matched instead.")
            shifts[astray] = by_edges[astray]
        return translation_from(Domain.of(series), shifts @ series.grid.affine[:3, list(series.grid.axes)].T)

    def _centre(self, series: Series, frames: Tensor, spacing_mm: Array) -> Array:
        labelled = series.mask("wall") if series.mask("wall") is not None else series.mask()
        if self.crop == "labels" and labelled is not None and labelled.any():
            return np.asarray(np.argwhere(labelled).mean(axis=0)[list(series.grid.axes)])
        # Edges that move change the detail of a frame more than diffusion weighting does
        pixels, step = Raster.of(frames, spacing_mm), max(spacing_mm)
        detail = pixels.blur(frames, step) - pixels.blur(frames, 3 * step)
        typical = detail.mean(dim=0)
        gain = pixels.blur(detail * typical, 4 * step) / (pixels.blur(typical**2, 4 * step) + 1e-20)
        variability = pixels.blur((detail - gain * typical).std(dim=0), self.crop_mm / _WINDOW_SIGMAS)
        return np.array(np.unravel_index(int(variability.argmax()), variability.shape))


def correlation_peaks(frames: Array, reference: int, upsampling: int) -> Array:
    """(F, 2) pixels by which the reference's content lies further along in each of (F, X, Y) frames; 0 if blank."""
    spectra, shifts = np.fft.fft2(frames.astype(float)), np.zeros((len(frames), 2))
    for frame in np.flatnonzero(frames.any(axis=(1, 2)) & frames[reference].any()):
        shifts[frame], _, _ = phase_cross_correlation(
            spectra[frame], spectra[reference], upsample_factor=upsampling, space="fourier", normalization=None
        )
    return shifts


def _edges(frames: Tensor, spacing_mm: Array) -> Tensor:
    """Their strength, which is alike with bright blood and dark. The root keeps fat from outweighing the rest."""
    pixels = Raster.of(frames, spacing_mm)
    return pixels.gradient(pixels.blur(frames, 0.7 * max(spacing_mm))).square().sum(dim=1) ** 0.25
