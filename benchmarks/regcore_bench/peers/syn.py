"""ANTs' symmetric normalisation (Avants et al. 2008), through antspyx."""

from __future__ import annotations

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from regcore import Array, Context, Domain, Grid, InputError, Series, Transform, compose
from regcore_bench.peers.dense import dense_field
from regcore_bench.peers.solvers import SyN
from regcore_elastix.images import LocalImage, local_image, prepared, world_matrix
from regcore_standard.models.linear import affine_from


def solve(options: SyN, series: Series, earlier: Transform | None, context: Context) -> Transform:
    series = prepared(series, earlier, options.margin_mm)
    grid = series.grid
    displacements = np.zeros((len(series), *grid.shape, 3), np.float32)
    matrices = np.tile(np.eye(4), (len(series), 1, 1))
    for frame in context.steps(len(series)):
        if frame != series.reference:
            with TemporaryDirectory(prefix="regcore-ants-") as folder:
                files = register(options, series, frame, context.seed, Path(folder))
                displacements[frame], matrices[frame] = _read(files, grid)
    field = dense_field(series, displacements)
    return compose(field, affine_from(Domain.of(series), matrices) if options.affine else None)


def register(options: SyN, series: Series, frame: int, seed: int, folder: Path) -> list[str]:
    """The files of ANTs' forward transforms, which are in the reference grid's local millimetres."""
    ants = load_ants()
    ants.config.set_ants_deterministic(False, seed % (2**31 - 1) + 1)  # to ANTs, seed 0 means the clock
    found = ants.registration(
        _image(local_image(series, series.reference)),
        _image(local_image(series, frame)),
        "SyN" if options.affine else "SyNOnly",
        outprefix=str(folder / "syn"),
        syn_metric=options.metric,
        syn_sampling=options.sampling,
        reg_iterations=options.iterations,
        grad_step=options.step,
        flow_sigma=options.flow_variance,
        total_sigma=options.total_variance,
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
