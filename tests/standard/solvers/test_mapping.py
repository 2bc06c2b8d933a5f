import numpy as np

import regcore
from tests.standard.solvers.scenes import SLICE, mean_error_mm, moving_series, shifted


def test_mapping_follows_shifts_through_an_inversion_recovery():
    backs = [shifted(SLICE, *mm) for mm in [(2.0, -1.0), (-1.5, 1.0), (0.5, 2.0), (-2.0, -1.0)]]
    series = moving_series(SLICE, backs)
    times_ms = (4000, 100, 500, 900, 1500)
    frames = [np.abs(1 - 2 * np.exp(-t / (1100 + 700 * f))) for t, f in zip(times_ms, series.frames, strict=True)]
    found = regcore.register("mapping", series.with_frames(frames), threads=1)
    assert max(mean_error_mm(found.transform, SLICE, back, frame) for frame, back in enumerate(backs, 1)) < 0.3
