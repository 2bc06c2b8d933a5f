"""Subpixel shifts from the peak of the cross-correlation (Guizar-Sicairos, Thurman and Fienup, 2008)."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from regcore import Array, Context, Domain, Series, Transform, warped
from regcore_dtcmr.motion.raster import Raster, frames_of
from regcore_dtcmr.motion.shift import DftShift
from regcore_standard.models.linear import translation_from

_WINDOW_SIGMAS = 6
_ASTRAY_MM = 8.0


def register(options: DftShift, series: Series, earlier: Transform | None, context: Context) -> Transform:
    frames, spacing_mm = frames_of(warped(series, earlier), context.device)
    if options.crop != "none":
        size = np.clip(np.round(options.crop_mm / spacing_mm), 2, frames.shape[1:]).astype(int)
        corner = np.round(_centre(options, series, frames, spacing_mm) - (size - 1) / 2)
        x, y = np.clip(corner, 0, frames.shape[1:] - size).astype(int)
        frames = frames[:, x : x + size[0], y : y + size[1]]
    shifts, by_edges = (
        correlation_peaks(images, series.reference, options.upsampling).cpu().numpy()
        for images in (frames, _edges(frames, spacing_mm))
    )
    plain_mm, edges_mm = (np.linalg.norm(found * spacing_mm, axis=1) for found in (shifts, by_edges))
    if (astray := plain_mm > edges_mm + _ASTRAY_MM).any():
        context.note("Some frames differ too much in contrast to correlate, so their edges were matched instead.")
        shifts[astray] = by_edges[astray]
    return translation_from(Domain.of(series), shifts @ series.grid.affine[:3, list(series.grid.axes)].T)


def _centre(options: DftShift, series: Series, frames: Tensor, spacing_mm: Array) -> Array:
    labelled = series.mask("wall") if series.mask("wall") is not None else series.mask()
    if options.crop == "labels" and labelled is not None and labelled.any():
        return np.asarray(np.argwhere(labelled).mean(axis=0)[list(series.grid.axes)])
    # Edges that move change the detail of a frame more than diffusion weighting does
    pixels, step = Raster.of(frames, spacing_mm), max(spacing_mm)
    detail = pixels.blur(frames, step) - pixels.blur(frames, 3 * step)
    typical = detail.mean(dim=0)
    gain = pixels.blur(detail * typical, 4 * step) / (pixels.blur(typical**2, 4 * step) + 1e-20)
    unrest = pixels.blur((detail - gain * typical).std(dim=0), options.crop_mm / _WINDOW_SIGMAS)
    return np.array(np.unravel_index(int(unrest.argmax()), unrest.shape))


def correlation_peaks(frames: Tensor, reference: int, upsampling: int) -> Tensor:
    """(F, 2) pixels by which the reference's content lies further along in each of (F, X, Y) frames."""
    spectra = torch.fft.fft2(frames.double())
    cross = spectra * spectra[reference].conj()
    frequencies = [torch.fft.fftfreq(size, dtype=torch.float64, device=frames.device) for size in frames.shape[1:]]
    x, y = _peak(torch.fft.ifft2(cross).abs())
    coarse = torch.stack([frequencies[0][x] * frames.shape[1], frequencies[1][y] * frames.shape[2]], dim=1)
    reach = math.floor(0.75 * upsampling)
    offsets = torch.arange(-reach, reach + 1).to(coarse) / upsampling
    along_x, along_y = (
        torch.exp(2j * math.pi * coarse[:, axis, None, None] * f) * torch.exp(2j * math.pi * offsets[:, None] * f)
        for axis, f in enumerate(frequencies)
    )
    fine = offsets[torch.stack(_peak((along_x @ cross @ along_y.mT).abs()), dim=1)]
    return (coarse + fine) * frames.flatten(1).any(dim=1, keepdim=True)


def _edges(frames: Tensor, spacing_mm: Array) -> Tensor:
    """Their strength, which is alike with bright blood and dark. The root keeps fat from outweighing the rest."""
    pixels = Raster.of(frames, spacing_mm)
    return pixels.gradient(pixels.blur(frames, 0.7 * max(spacing_mm))).square().sum(dim=1) ** 0.25


def _peak(images: Tensor) -> tuple[Tensor, Tensor]:
    index = images.flatten(1).argmax(dim=1)
    return index // images.shape[2], index % images.shape[2]
