"""ANTs' symmetric normalisation (Avants et al. 2008), through antspyx."""

from __future__ import annotations

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import torch

from regcore import Array, Context, Domain, Grid, InputError, Series, Transform, component, compose, option
from regcore_bench.peers.dense import dense_field
from regcore_elastix.images import LocalImage, local_image, prepared, world_matrix
from regcore_standard.models.affine import affine_from


@component
class SyN:
    """Each frame is registered to the reference. The defaults are antspyx's."""

    affine: bool = option(default=False, help='Start with an affine stage: "SyN" in place of "SyNOnly".')
    metric: Literal["mattes", "meansquares", "CC", "demons"] = option(default="mattes", help="ANTs' similarity.")
    sampling: int = option(default=32, at_least=1, help="Bins for mattes; the window's radius in voxels for CC.")
    iterations: tuple[int, ...] = option(default=(40, 20, 0), at_least=0, help="At each level, coarsest first.")
    step: float = option(default=0.2, above=0, help="The gradient step.")
    flow_variance: float = option(default=3.0, at_least=0, help="Smoothing of each update, in voxels².")
    total_variance: float = option(default=0.0, at_least=0, help="Smoothing of the whole field, in voxels².")
    margin_mm: float | None = option(
        default=None, at_least=0, help="Crop to this far round the wall, or else the labels."
    )

    @property
    def in_words(self) -> str:
        return "an affine map and then " * self.affine + "symmetric normalisation in ANTs (Avants et al. 2008)"

    def check(self, series: Series) -> None:
        load_ants()

    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        series = prepared(series, earlier, self.margin_mm)
        grid = series.grid
        displacements = np.zeros((len(series), *grid.shape, 3), np.float32)
        matrices = np.tile(np.eye(4), (len(series), 1, 1))
        for frame in context.steps(len(series)):
            if frame != series.reference:
                with TemporaryDirectory(prefix="regcore-ants-") as folder:
                    files = self.register(series, frame, context.seed, Path(folder))
                    displacements[frame], matrices[frame] = _read(files, grid)
        field = dense_field(series, displacements)
        return compose(field, affine_from(Domain.of(series), matrices) if self.affine else None)

    def register(self, series: Series, frame: int, seed: int, folder: Path) -> list[str]:
        """The files of ANTs' forward transforms, which are in the reference grid's local millimetres."""
        ants = load_ants()
        ants.config.set_ants_deterministic(False, seed % (2**31 - 1) + 1)  # to ANTs, seed 0 means the clock
        found = ants.registration(
            _image(local_image(series, series.reference)),
            _image(local_image(series, frame)),
            "SyN" if self.affine else "SyNOnly",
            outprefix=str(folder / "syn"),
            syn_metric=self.metric,
            syn_sampling=self.sampling,
            reg_iterations=self.iterations,
            grad_step=self.step,
            flow_sigma=self.flow_variance,
            total_sigma=self.total_variance,
        )
        return list(found["fwdtransforms"])


def load_ants() -> Any:
    os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = str(torch.get_num_threads())  # ANTs has no other way
    try:
        import ants
    except ImportError as error:
        raise InputError(
            'the ants solver needs antspyx; in the regcore source folder, run: pip install ".[ants]"'
        ) from error
    return ants


def _image(image: LocalImage) -> Any:
    voxels = np.ascontiguousarray(image.voxels)
    return load_ants().from_numpy(voxels, image.origin.tolist(), image.spacing.tolist(), image.direction)


def _read(files: list[str], grid: Grid) -> tuple[Array, Array]:
    """(X, Y, Z, 3) displacements, and the 4×4 matrix that follows them, in RAS mm."""
    ants, (warp, *linear) = load_ants(), files
    displacements = (ants.image_read(warp).numpy() @ grid.basis).reshape(*grid.shape, 3)
    return displacements, world_matrix(ants.read_transform(linear[0]).apply_to_point, grid) if linear else np.eye(4)
