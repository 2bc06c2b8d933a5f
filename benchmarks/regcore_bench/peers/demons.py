"""Fast symmetric-forces demons, through SimpleITK."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from regcore import Array, Context, InputError, Series, Transform, component, option
from regcore_bench.peers.dense import dense_field
from regcore_elastix.images import LocalImage, local_image, prepared


@component
class Demons:
    """Each frame is registered to the reference, on levels that are smoothed and shrunk within the slices alone."""

    iterations: tuple[int, ...] = option(
        default=(40, 40, 20), at_least=1, help="At each level, coarsest first; each is twice as fine as the last."
    )
    sigma_voxels: float = option(default=1.5, above=0, help="Smoothing of the field within the slices.")
    sigma_slices: float = option(default=0.5, above=0, help="And across them.")
    margin_mm: float | None = option(
        default=None, at_least=0, help="Crop to this far round the wall, or else the labels."
    )

    @property
    def in_words(self) -> str:
        return "fast symmetric-forces demons in SimpleITK"

    def problems(self) -> Iterator[str]:
        if not self.iterations:
            yield "iterations: give at least one level"

    def check(self, series: Series) -> None:
        load_simpleitk()

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        series = prepared(series, earlier, self.margin_mm)
        grid, fixed = series.grid, local_image(series, series.reference)
        in_plane = np.array(grid.axes) != grid.slice_axis
        displacements = np.zeros((len(series), *grid.shape, 3), np.float32)
        for frame in context.steps(len(series)):
            if frame != series.reference:
                local = self.register(fixed, local_image(series, frame), in_plane)
                displacements[frame] = (local @ grid.basis).reshape(*grid.shape, 3)
        return dense_field(series, displacements)

    def register(self, fixed: LocalImage, moving: LocalImage, in_plane: Array) -> Array:
        """(..., D) displacements of the fixed image's voxels, in local mm. `in_plane` marks the (D,) axes to shrink."""
        sitk = load_simpleitk()
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(torch.get_num_threads())
        target = _image(fixed)
        # The filter takes both images on one grid.
        images = target, sitk.Resample(_image(moving), target, useNearestNeighborExtrapolator=True)
        demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        demons.SetStandardDeviations(np.where(in_plane, self.sigma_voxels, self.sigma_slices).tolist())
        field = sitk.Image(target.GetSize(), sitk.sitkVectorFloat64)
        field.CopyInformation(target)
        for level, iterations in enumerate(self.iterations, 1):
            factors = np.where(in_plane, 2 ** (len(self.iterations) - level), 1)
            coarse = [_shrunk(image, factors) for image in images]
            demons.SetNumberOfIterations(iterations)
            field = demons.Execute(*coarse, sitk.Resample(field, coarse[0], useNearestNeighborExtrapolator=True))
        return np.moveaxis(sitk.GetArrayFromImage(field).T, 0, -1)


def load_simpleitk() -> Any:
    try:
        import SimpleITK
    except ImportError as error:
        raise InputError(
            'the demons solver needs SimpleITK; in the regcore source folder, run: pip install ".[demons]"'
        ) from error
    return SimpleITK


def _image(image: LocalImage) -> Any:
    made = load_simpleitk().GetImageFromArray(np.ascontiguousarray(image.voxels.T), isVector=False)
    made.SetOrigin(image.origin.tolist())
    made.SetSpacing(image.spacing.tolist())
    made.SetDirection(image.direction.ravel().tolist())
    return made


def _shrunk(image: Any, factors: Array) -> Any:
    """After a Gaussian of half the factor, in voxels, as in ITK's own pyramids."""
    if factors.max() == 1:
        return image
    variances = np.where(factors > 1, (factors / 2) ** 2, 0.0).tolist()
    return load_simpleitk().Shrink(
        load_simpleitk().DiscreteGaussian(image, variances, useImageSpacing=False), factors.tolist()
    )
