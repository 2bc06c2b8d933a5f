"""How far the moved frames are from the reference."""

from __future__ import annotations

import torch
from torch import Tensor

from regcore import Loss, Windowed
from regcore_cine.tracking.contrast import MatchedImages
from regcore_cine.tracking.motion import Unknowns
from regcore_cine.tracking.region import Region
from regcore_cine.tracking.sample_points import SamplePoints
from regcore_cine.tracking.schedule import FitLevel
from regcore_standard.losses.pseudo_huber import PseudoHuber
from regcore_standard.numerics.determinants import determinant
from regcore_standard.numerics.sampling import interpolate
from regcore_standard.numerics.separable import pyramid_level

_NEIGHBOUR_LOSS = PseudoHuber(delta=0.03)  # frames next in time differ far less than those from the reference
_SHAPE_LOSS = PseudoHuber(delta=0.05)
_LEAST_BLUR = 0.28  # of the voxel size
_LEAST_WEIGHT = 0.05
_MOST_PACKED = 0.2
_MOST_SAMPLES = 130_000  # over all frames; beyond it the points are thinned further


class Matching:
    """The loss, summed over the region with the contrast's weights, as a mean over the frames.

    Points are drawn as densely as their weights say, so that a loss needs no weights of its own.
    """

    def __init__(
        self,
        region: Region,
        contrast: MatchedImages,
        level: FitLevel,
        motion: Unknowns,
        loss: Loss,
        shape_weight: float,
    ) -> None:
        self._level, self._motion, self._loss, self._shape_weight = level, motion, loss, shape_weight
        self._window = loss.window if isinstance(loss, Windowed) else 1
        across_mm, density = max(level.gap_mm, region.spacing[0] / 2), contrast.weights.clamp(min=_LEAST_WEIGHT)
        self._points = SamplePoints(region, level.gap_mm, across_mm, density, self._window)
        self._size = self._points.cell * len(self._points.kept)
        if (share := _MOST_SAMPLES / (len(motion.frames) * len(self._points.kept))) < 1:
            self._points = SamplePoints(region, level.gap_mm, across_mm, share * density, self._window)

        sigmas = [max(level.blur_mm, _LEAST_BLUR * gap) for gap in region.spacing]
        gaps = [max(gap, 0.8 * level.blur_mm) for gap in (region.spacing[0] / 2, *region.spacing[1:])]
        ndim, frames = region.grid.ndim, [region.reference, *motion.frames.tolist()]
        channels = [contrast.images, *([region.shapes] if region.shapes is not None and shape_weight else [])]

        def smoothed(parts: list[Tensor]) -> Tensor:
            return pyramid_level(torch.stack(parts), region.spacing, sigmas, gaps).flatten(0, 3 - ndim)

        images = torch.stack([smoothed([channel[frame] for channel in channels]) for frame in frames])
        trabeculae = smoothed([contrast.trabeculae])[None]
        self._images = images[1:]
        self._per_mm = 1 / images.new_tensor(gaps[-ndim:])[:, None, None]
        self._start = (
            self._points.local[:, None] * self._per_mm + (images.new_tensor(images.shape[2:]) - 1)[:, None, None] / 2
        )
        self._fixed, *self._fixed_shapes = (
            interpolate(images[:1], self._start.unbind())[0].expand(len(frames) - 1, -1, -1).unbind(1)
        )
        if trabeculae.any():
            self._pack(interpolate(trabeculae, self._start.unbind())[0, 0])

    def _pack(self, trabeculae: Tensor) -> None:
        """Expect the cavity to darken, as the motion so far squeezes blood out of it and leaves the muscle."""
        left = determinant(self._motion.jacobians(self._points)).clamp(_MOST_PACKED, 1)
        self._fixed = (self._fixed - trabeculae * (1 / left - 1)).maximum(self._fixed.clamp(max=0))

    def __call__(self) -> Tensor:
        where = torch.addcmul(self._start, self._motion.displacement(self._points), self._per_mm)
        moved, *shapes = interpolate(self._images, where.unbind()).unbind(1)
        level, patches = self._level, (len(moved), -1, self._window**2)
        value = level.to_reference * self._loss(self._fixed.reshape(patches), moved.reshape(patches))
        if level.to_neighbours:
            cycle = torch.cat([self._fixed[:1], moved, self._fixed[:1]])[..., None]
            value = value + level.to_neighbours * (1 + 1 / len(moved)) * _NEIGHBOUR_LOSS(cycle[:-1], cycle[1:])
        for fixed, shape in zip(self._fixed_shapes, shapes, strict=True):
            value = value + self._shape_weight * _SHAPE_LOSS(fixed[..., None], shape[..., None])
        return self._size * value
