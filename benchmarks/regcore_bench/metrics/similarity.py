"""How alike the reference and a registered frame look."""

from __future__ import annotations

import numpy as np
import torch
from scipy.ndimage import uniform_filter

from regcore import Array, component, option, resample
from regcore_bench.protocols import Outcome, Scores

_WINDOW = 7


@component
class Similarity:
    """Over the whole image at end-systole, or else in the last frame, resampled linearly."""

    data_range: float | None = option(default=None, above=0, help="For SSIM; by default the reference's range.")

    def score(self, outcome: Outcome) -> Scores:
        series, frame = outcome.case.series, outcome.case.scored_frame
        landed = torch.from_numpy(outcome.move_grid(frame))
        moved = resample(series.frames[frame], series.grids[frame], landed).squeeze().astype(float)
        fixed = series.frames[series.reference].squeeze().astype(float)
        return {"mse": np.mean((moved - fixed) ** 2), "ssim": ssim(fixed, moved, self.data_range or np.ptp(fixed))}


def ssim(first: Array, second: Array, data_range: float) -> float:
    """The structural similarity of Wang et al. (2004), over uniform windows of 7 voxels a side, or the image's."""
    size = np.minimum(_WINDOW, (np.array(first.shape) - 1) | 1)
    inner = tuple(map(slice, size // 2, first.shape - size // 2))
    a, b, aa, bb, ab = (
        uniform_filter(image, size)[inner] for image in (first, second, first**2, second**2, first * second)
    )
    unbiased = size.prod() / (size.prod() - 1)
    c1, c2 = (0.01 * data_range) ** 2, (0.03 * data_range) ** 2
    brightness = (2 * a * b + c1) / (a * a + b * b + c1)
    return float(np.mean(brightness * (2 * unbiased * (ab - a * b) + c2) / (unbiased * (aa + bb - a * a - b * b) + c2)))
