"""A simulation's known motion as a transform, for the row that shows the best that a registration can do."""

from __future__ import annotations

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from regcore import InputError, Transform
from regcore_bench.protocols import Case

_SAME_POINT_MM = 0.01


class TrueMotion(Transform):
    """Known at the wall's voxel centres alone, and without derivatives."""

    def __init__(self, case: Case) -> None:
        super().__init__()
        self.case = case

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        truth = self.case.true_arrays
        misses, nearest = KDTree(self.case.series.grid.to_world(truth["voxels"])).query(points.detach().numpy())
        if points.requires_grad or np.max(misses) > _SAME_POINT_MM:
            raise InputError("it needs more than the wall's true displacements; take it out of true_motion")
        return points + torch.from_numpy(truth["displacement_ras_mm"][frames.numpy()][:, nearest]).to(points)
