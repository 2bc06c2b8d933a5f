"""A real end-diastolic stack, prepared so that it can be set in motion."""

from __future__ import annotations

import math
from itertools import product

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d

from regcore import Array, InputError, Series, resample
from regcore_cine.planes import Planes, on_rays, square_of_places
from regcore_heart.wall import wall_of
from regcore_heart.wall.geometry import angles
from regcore_standard.numerics.sampling import interpolate
from regcore_standard.numerics.separable import blurred

LAYERS = ("image", "denoised", "thickened", "blood")
"""The slice as scanned; without its noise; that with its dark structures grown; and where it shows blood."""

_PIXELS_PER_RADIUS = 36  # of the epicardium: finer than any scan, so that reading a layer blurs it little
_FEWEST_RINGS = 4
_DENOISING_REACH, _EDGE_IN_NOISE_SDS = 3, 3.5  # pixels; a larger difference than this is an edge, and is kept
_CAVITY_SAMPLES = 24
_BLOOD_LEFT = 0.25  # the share of a cavity's blood that a strong beat leaves beside its muscle
_SYSTOLIC_SIZE = 0.85  # of the base; a systolic image is magnified to its resting size
_NOISE_PER_DETAIL = 2.7  # the SD of a scan's noise, against the median size of what a blur of one pixel removes
_TIP_SHRINKS = (0.2, 0.6)  # endocardium and epicardium below the last ring, against that ring's


@attrs.frozen(eq=False, kw_only=True)
class RestingHeart:
    """K square slices from apex to base, centred on the ventricle. Muscle is about 0.25 bright, and blood 1."""

    planes: Planes
    layers: Tensor
    """(len(LAYERS), K, X, Y)."""
    pixel_mm: float
    outlines: Tensor
    """(3, K, A) millimetres along the rays: to the endocardium, to the epicardium, and across the right ventricle."""
    packing: Tensor
    """(K, A, Q): how much further out, as a share of its radius, a cavity's contents came from once blood has left."""
    muscle: Tensor
    """(K,) the wall's brightness."""
    noise: float
    """Its standard deviation there."""
    blood_level: float
    """The scan's intensity that the layers call 1."""

    @classmethod
    def of(cls, series: Series, reach: float = 2.0) -> RestingHeart:
        """From the reference frame and its labels, out to `reach` times the epicardium's radius.

        Where another labelled frame shows no cavity in the top slice, that image stands for what lies above the stack.
        """
        wall, grid = wall_of(series), series.grid
        planes = Planes.of(wall, grid)
        if wall.view != "stack" or planes.ringed.sum() < _FEWEST_RINGS:
            raise InputError(f"simulated motion needs a short-axis stack with the wall in {_FEWEST_RINGS} slices")
        pixel_mm = planes.radius_mm / _PIXELS_PER_RADIUS
        places = square_of_places(2 * math.ceil(reach * _PIXELS_PER_RADIUS), pixel_mm)
        points = planes.points(places)

        def seen(image: Array | None, where: Tensor = points) -> Tensor:
            if image is None:
                return torch.zeros(where.shape[:-1])
            return torch.from_numpy(resample(image, grid, where, "linear" if image.dtype == bool else "cubic"))

        images, right = seen(series.frames[series.reference]), seen(series.mask("right_ventricle"))
        for frame in series.labels.other_frames if series.labels and planes.ringed[-1] else ():
            if not seen(series.mask("cavity", frame), points[-1:]).any():
                above = seen(series.frames[frame], planes.points(_SYSTOLIC_SIZE * places)[-1:])
                images, right = torch.cat([images, above]), torch.cat([right, right[-1:]])
                planes = _with_plane_above(planes)
                break
        radii = planes.radii.clone()
        radii[:, : planes.ringed.argmax()] *= torch.tensor(_TIP_SHRINKS)[:, None, None]
        radii[0].clamp_(min=pixel_mm)
        radii[1].clamp_(min=radii[0] + pixel_mm)
        inner, outer = on_rays(radii, torch.arange(len(images))[:, None, None], places.angle())
        ringed = torch.from_numpy(planes.ringed)[:, None, None]
        cavity, in_wall = places.abs() < inner, (places.abs() > inner + pixel_mm) & (places.abs() < outer - pixel_mm)
        midwall = (places.abs() - (inner + outer) / 2).abs() < (outer - inner) / 5
        blood_level = float(images[cavity & ringed].quantile(0.8))
        images = images / blood_level
        noise = _NOISE_PER_DETAIL * float((images - blurred(images, [1, 1]))[midwall & ringed].abs().quantile(0.4))
        denoised = _bilateral(images, _EDGE_IN_NOISE_SDS * max(noise, 1e-3))
        muscle = torch.stack(
            [
                image[own].quantile(0.3) if own.any() else image.median()
                for image, own in zip(denoised, in_wall, strict=True)
            ]
        )
        muscle = muscle.clamp(max=1.3 * float(muscle[planes.ringed].median()))
        blood = blurred((cavity + right).clamp(max=1), [1, 1])
        thickened = blurred(-max_pool2d(-denoised, 5, 1, 2), [1, 1]).maximum(denoised.minimum(muscle[:, None, None]))
        return cls(
            planes=planes,
            layers=torch.stack([images, denoised, torch.lerp(denoised, thickened, blood), blood]),
            pixel_mm=pixel_mm,
            outlines=torch.cat([radii, _widths(right, radii[1], pixel_mm)[None]]),
            packing=_packing(denoised, muscle, radii[0] / pixel_mm),
            muscle=muscle,
            noise=noise,
            blood_level=blood_level,
        )

    def plane_at(self, height_mm: Tensor) -> Tensor:
        """The fractional plane at a height above the tip."""
        return (height_mm - float(self.planes.heights_mm[0])) / self.planes.gap_mm

    def read(self, plane: Tensor, radius_mm: Tensor, angle: Tensor) -> Tensor:
        """(len(LAYERS), ...) at places in whole planes."""
        side = self.layers.shape[-1]
        x, y = (
            (radius_mm * part / self.pixel_mm + (side - 1) / 2).clamp(0, side - 1)
            for part in (angle.cos(), angle.sin())
        )
        return interpolate(self.layers.flatten(1, 2)[None], [(plane * side + x)[None], y[None]])[0]

    def packed_from(self, plane: Tensor, share: Tensor, angle: Tensor) -> Tensor:
        """`packing` in whole planes, at shares of the cavity's radius."""
        _, rays, samples = self.packing.shape
        ray = ((angle * (rays / (2 * math.pi))).remainder(rays) - 0.5).clamp(0, rays - 1)
        return interpolate(
            self.packing.flatten(0, 1)[None, None], [(plane * rays + ray)[None], (share * (samples - 1))[None]]
        )[0, 0]


def _with_plane_above(planes: Planes) -> Planes:
    return attrs.evolve(
        planes,
        centres=np.vstack([planes.centres, planes.centres[-1] + planes.gap_mm * planes.axes[2]]),
        radii=torch.cat([planes.radii, planes.radii[:, -1:]], dim=1),
        ringed=np.append(planes.ringed, False),
    )


def _bilateral(images: Tensor, edge: float) -> Tensor:
    """Means over neighbours of like brightness (Tomasi and Manduchi 1998)."""
    guide, total, weights = blurred(images, [1, 1]), torch.zeros_like(images), torch.zeros_like(images)
    for shift in product(range(-_DENOISING_REACH, _DENOISING_REACH + 1), repeat=2):
        weight = torch.exp(-0.5 * ((guide.roll(shift, (1, 2)) - guide) / edge).square() - 0.1 * math.hypot(*shift) ** 2)
        total, weights = total + weight * images.roll(shift, (1, 2)), weights + weight
    return total / weights


def _along_rays(images: Tensor, radii: Tensor) -> Tensor:
    """(K, A, Q) values of (K, X, Y) images at (K, A, Q) pixels from their centres."""
    angle, centre = torch.tensor(angles(radii.shape[1]), dtype=torch.float32)[:, None], (images.shape[-1] - 1) / 2
    return interpolate(images[:, None], [centre + radii * angle.cos(), centre + radii * angle.sin()])[:, 0]


def _round_the_ring(values: Tensor, rays: int) -> Tensor:
    """(K, A, Q) means over so many rays to either side."""
    return avg_pool2d(torch.cat([values[:, -rays:], values, values[:, :rays]], dim=1), (2 * rays + 1, 1), 1)


def _widths(right: Tensor, epicardium: Tensor, pixel_mm: float) -> Tensor:
    steps = torch.arange(2 * _PIXELS_PER_RADIUS)
    crossed = _along_rays(right, epicardium[..., None] / pixel_mm + steps) > 0.5
    return _round_the_ring((crossed * steps).amax(dim=2, keepdim=True) * pixel_mm, 2)[..., 0]


def _packing(images: Tensor, muscle: Tensor, endocardium: Tensor) -> Tensor:
    """Along each ray, muscle keeps its area and blood gives way."""
    shares = torch.linspace(0, 1, _CAVITY_SAMPLES)
    blood = (_along_rays(images, endocardium[..., None] * shares) - muscle[:, None, None]) / (
        0.8 - muscle[:, None, None]
    ).clamp(min=0.2)
    areas = (_round_the_ring(1 - (1 - _BLOOD_LEFT) * blood.clamp(0, 1), 2) * shares).cumsum(dim=2)
    packed = (areas / areas[..., -1:]).sqrt().flatten(0, 1).numpy()
    origins = np.array([np.interp(shares.numpy(), ray, shares.numpy()) for ray in packed], np.float32)
    return torch.from_numpy(origins).view_as(areas) - shares
