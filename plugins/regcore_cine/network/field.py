"""The network's prediction as a transform: a displacement in each plane's window, as it came."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from regcore import Domain, Field, Grid, component, option
from regcore_cine.planes import Planes
from regcore_standard.numerics.sampling import interpolate


@component
class PlaneWindows:
    """A displacement at each voxel of the domain, whose slices are windows that each lie round a centre of their own.

    `motion-unet` returns it. It is neither smooth nor free of folds, and `cine-tracker` replaces it with one that is.
    """

    empty: bool = option(default=False, help="Whether nothing was predicted, so that nothing moves.")

    def build(self, domain: Domain) -> WindowsField:
        return WindowsField(self, domain)


class WindowsField(Field):
    """Buffers are in local millimetres. Beyond the first and last plane, the motion stays as it is there."""

    model: PlaneWindows
    windows: Tensor
    """(F, D, *the domain's shape)."""
    offsets: Tensor
    """(D, K): how far each plane's window lies from the domain's."""

    def __init__(self, model: PlaneWindows, domain: Domain) -> None:
        super().__init__(model, domain)
        grid = domain.grid
        shape = [1 if model.empty else size for size in grid.shape]
        self.register_buffer("windows", torch.zeros(domain.frame_count, grid.ndim, *shape))
        self.register_buffer("offsets", torch.zeros(grid.ndim, shape[2]))

    @classmethod
    def of(cls, planes: Planes, displacements: Tensor, pixel_mm: float, reference: int) -> WindowsField:
        """From (F, K, 3, X, Y) millimetres along the planes' axes, in the planes that have a ring and all between."""
        count, side = displacements.shape[1], displacements.shape[-1]
        centres = planes.centres[planes.ringed.argmax() :][:count]
        affine = np.eye(4)
        affine[:3, :3] = planes.axes.T * (pixel_mm, pixel_mm, planes.gap_mm)
        affine[:3, 3] = centres.mean(axis=0) - affine[:3, :3] @ (np.array([side, side, count]) - 1) / 2
        field = PlaneWindows().build(Domain(Grid((side, side, count), affine), len(displacements), reference))
        ndim = field.domain.grid.ndim
        field.windows[:] = displacements.permute(0, 2, 3, 4, 1)[:, :ndim]
        field.offsets[:2] = torch.from_numpy(planes.axes[:2] @ (centres - centres.mean(axis=0)).T)
        return field

    def displacement(self, local: Tensor, frames: Tensor) -> Tensor:
        if self.model.empty:
            return 0 * local.expand(len(frames), -1, -1)
        grid = self.domain.grid
        spacing, middle = local.new_tensor(grid.spacing), (local.new_tensor(grid.shape) - 1) / 2
        plane = local[..., 2] / spacing[2] + middle[2] if grid.ndim == 3 else torch.zeros_like(local[..., 0])
        offsets = interpolate(self.offsets[None, :, None], [torch.zeros_like(plane)[None], plane[None]])[0]
        within = [(local[..., axis] - offsets[axis]) / spacing[axis] + middle[axis] for axis in (0, 1)]
        indices = [part.expand(len(frames), -1) for part in (*within, plane)]
        return interpolate(self.windows[frames], indices).mT
