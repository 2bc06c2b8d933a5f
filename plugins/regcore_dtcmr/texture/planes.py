"""Slices as the networks see them: one orientation, and pixels of the size they were trained on."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from regcore import Array, Grid, InputError, Series
from regcore_dtcmr.texture.images import resize

PIXEL_RANGE_MM = (2.2, 3.2)
FEWEST_PIXELS = 16
WIDEST_MM = 1500
FRAMES_PER_BATCH = 16
# Any direction would do that no scanner lines its axes up with, or square to.
_BEARING = np.array([0.6234, 0.3719, 0.1307])


class Planes:
    """Between a grid's slices and the networks' images.

    Convolutions tell left from right, so the image axes are ordered and signed by where they
    point in the world: a case stored flipped or permuted gives the very same images.
    """

    def __init__(self, grid: Grid) -> None:
        bearing = _BEARING @ grid.affine[:3, :3] / grid.spacing
        in_plane = sorted({0, 1, 2} - {grid.slice_axis}, key=lambda axis: -abs(bearing[axis]))
        self._order = (grid.slice_axis, *in_plane)
        self._flipped = tuple(axis for axis in in_plane if bearing[axis] < 0)
        self._stored_shape = tuple(grid.shape[axis] for axis in in_plane)

        extent_mm = grid.spacing[in_plane] * self._stored_shape
        self.pixel_mm = float(np.clip(grid.spacing[in_plane].mean(), *PIXEL_RANGE_MM))
        self.shape = tuple(round(size) for size in extent_mm / self.pixel_mm)
        if min(self.shape) < FEWEST_PIXELS:
            raise InputError(
                f"the slices are {extent_mm[0]:.0f} × {extent_mm[1]:.0f} mm, and the networks need at least "
                f"{FEWEST_PIXELS * self.pixel_mm:.0f} mm each way. Check the voxel size in the file, "
                "crop less, or use the preset dtcmr."
            )
        if extent_mm.max() > WIDEST_MM:
            raise InputError(
                f"the slices are {extent_mm[0]:.0f} × {extent_mm[1]:.0f} mm, and the networks take at most "
                f"{WIDEST_MM} mm each way. Check the voxel size and its unit in the file."
            )
        self.steps_mm: Array = (grid.affine[:3, in_plane] * np.where(bearing[in_plane] < 0, -1, 1)).T
        """(2, 3): the world step from one pixel to the next, along each image axis."""
        self.steps_mm *= (np.array(self._stored_shape) / self.shape)[:, None]

    def images(self, series: Series) -> Tensor:
        """(slices, F, 1, X, Y) working images."""
        frames = np.flip(series.stack(), [1 + axis for axis in self._flipped])
        stacks = frames.transpose(1 + self._order[0], 0, 1 + self._order[1], 1 + self._order[2])
        return resize(torch.from_numpy(stacks.copy()), self.shape)[:, :, None]

    def frames(self, images: Tensor) -> Array:
        """The inverse of `images`: (F, X, Y, Z) frames on the grid."""
        stacks = resize(images[:, :, 0], self._stored_shape).transpose(0, 1).cpu().numpy()
        frames = stacks.transpose(0, *(1 + np.argsort(self._order)))
        return np.flip(frames, [1 + axis for axis in self._flipped]).copy()
