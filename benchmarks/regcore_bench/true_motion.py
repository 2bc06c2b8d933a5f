"""A simulation's known motion as a transform, for the row that shows the best that a registration can do."""

from __future__ import annotations

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from regcore import InputError, Transform
from regcore_bench.protocols import Case

_REACH_VOXELS = 1.5


class TrueMotion(Transform):
    """Known in the wall alone, and without derivatives. A voxel at its edge moves with the nearest known one."""

    def __init__(self, case: Case) -> None:
        super().__init__()
        self.case = case

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        truth, indices = self.case.true_arrays, self.case.series.grid.to_index(points.detach().numpy())
        misses, nearest = KDTree(truth["voxels"]).query(indices)
        if points.requires_grad or np.max(misses) > _REACH_VOXELS:
            raise InputError("it needs more than the wall's true displacements; take it out of true_motion")
        return points + torch.from_numpy(truth["displacement_ras_mm"][frames.numpy()][:, nearest]).to(points)
