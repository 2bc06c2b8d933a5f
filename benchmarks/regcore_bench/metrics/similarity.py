"""How alike the reference and a registered frame look."""

from __future__ import annotations

import numpy as np
import torch
from skimage.metrics import structural_similarity

from regcore import component, option, resample
from regcore_bench.protocols import Outcome, Scores

_WINDOW = 7  # voxels a side, which is scikit-image's default


@component
class Similarity:
    """Over the whole image at end-systole, or else in the last frame, resampled linearly.

    `mse` and `ssim` compare that frame with the reference. SSIM is scikit-image's, and is taken slice by slice in a
    stack of under seven.
    """

    data_range: float | None = option(default=None, above=0, help="For SSIM; by default the reference's range.")

    def score(self, outcome: Outcome) -> Scores:
        series, frame = outcome.case.series, outcome.case.scored_frame
        landed = torch.from_numpy(outcome.move_grid(frame))
        moved = resample(series.frames[frame], series.grids[frame], landed).squeeze().astype(float)
        fixed = series.frames[series.reference].squeeze().astype(float)
        by_slice = int(np.argmin(fixed.shape)) if min(fixed.shape) < _WINDOW else None
        ssim = structural_similarity(
            fixed, moved, win_size=_WINDOW, data_range=self.data_range or np.ptp(fixed), channel_axis=by_slice
        )
        return {"mse": np.mean((moved - fixed) ** 2), "ssim": ssim}
