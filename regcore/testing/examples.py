"""Small, awkward inputs for the checks."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from regcore.data.grid import Grid
from regcore.data.series import Labels, Series


def example_series(ndim: int = 3, frames: int = 3) -> Series:
    """A textured, labelled ring that drifts 1 mm a frame on an oblique, left-handed grid; reference in the middle."""
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", (20, -35, 60), degrees=True).as_matrix() * (-2.0, 1.75, 5.0)
    affine[:3, 3] = (30, -20, 10)
    grid = Grid((32, 36, 6 if ndim == 3 else 1), affine)
    x, y = np.moveaxis((grid.points() - grid.centre) @ grid.basis[:2].T, -1, 0)
    images = []
    for shifted in (x - (frame - (frames - 1) // 2) for frame in range(frames)):
        ring = np.exp(-(((np.hypot(shifted, y) - 14) / 5) ** 2))
        images.append(20 + 80 * ring + 10 * np.sin(shifted / 3) * np.cos(y / 4))
    radius = np.hypot(x, y)
    labels = Labels(np.select([radius < 10, radius < 18], [3, 2]).astype(np.int32), {"wall": 2, "cavity": 3})
    return Series.on_grid(images, grid, reference=(frames - 1) // 2, labels=labels)


def inner_points(grid: Grid, count: int = 40) -> Tensor:
    """(N, 3) points between the voxel centres, away from the border."""
    fractions = np.random.default_rng(0).uniform(0.2, 0.8, (count, 3))
    return torch.tensor(grid.to_world(fractions * (np.array(grid.shape) - 1)), dtype=torch.float32)


def devices() -> list[str]:
    return ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
