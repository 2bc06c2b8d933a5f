"""Small cases whose motion is known exactly."""

import json

import numpy as np
import torch

from regcore import Transform, write_nifti
from regcore_bench.datasets.folders import case_in
from regcore_standard.formats.points import Points, write_points
from tests.grids import oblique_grid

GRID = oblique_grid((32, 32, 4), (1.5, 1.5, 8.0), left_handed=True)
STEP_MM = 2 * GRID.affine[:3, 0]
"""Each frame lies two voxels further along the first axis."""


class Linear(Transform):
    """Frame f is stretched by f times `stretch` about the grid's centre, and shifted by f times `shift`."""

    def __init__(self, shift=(0, 0, 0), stretch=0.0):
        super().__init__()
        self.shift, self.stretch = torch.tensor(shift, dtype=torch.float32), stretch

    def forward(self, points, frames):
        return points + frames[:, None, None] * (self.shift + self.stretch * (points - points.new_tensor(GRID.centre)))


def heart_labels(frame=0):
    i, j, _ = np.indices(GRID.shape)
    radius = np.hypot(i - 13 - 2 * frame, j - 15)
    return np.select([radius < 5, radius < 9], [3, 2])


def write_case(folder, frames=3):
    """A tube that slides; the frame before the last is end-systole, unless that is the reference."""
    end_systole = max(1, frames - 2)
    images = np.stack([heart_labels(frame) ** 2 * 10.0 for frame in range(frames)], axis=-1)
    write_nifti(folder / "cine.nii.gz", images, GRID)
    write_nifti(folder / "labels.nii.gz", heart_labels(), GRID)
    write_nifti(folder / "truth" / "labels_es.nii.gz", heart_labels(end_systole), GRID)
    (folder / "case.json").write_text(json.dumps({"end_systole_frame": end_systole}))
    start = GRID.to_world([[6, 15, 1], [13, 22, 2], [20, 15, 1]])
    write_points(folder / "landmarks.csv", Points(("a", "b", "c"), start))
    later = np.repeat(sorted({end_systole, frames - 1}), 3)
    moved = np.tile(start[::-1], (len(later) // 3, 1)) + later[:, None] * STEP_MM
    write_points(folder / "truth" / "landmarks.csv", Points(("c", "b", "a") * (len(later) // 3), moved, later))
    return case_in(folder)
