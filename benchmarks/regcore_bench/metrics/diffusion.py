"""What a registration does to the tensors. Every pipeline gets the same interpolation, frames and fit."""

from __future__ import annotations

import numpy as np
import torch

from regcore import Array, component, resample
from regcore_bench.protocols import Outcome, Scores
from regcore_dtcmr.analysis.angles import helix_angle
from regcore_dtcmr.analysis.gradients import gradients_of
from regcore_dtcmr.analysis.profiles import helix_profiles, summarise_profiles
from regcore_dtcmr.analysis.tensor import eigensystem, fit_tensors
from regcore_dtcmr.analysis.wall import walls_of
from regcore_standard.numerics.boxes import bounding_box


@component
class DiffusionMetric:
    """For one labelled slice. The helix error and the counts of rejected frames need the truth; the rest does not.

    The uncorrupted frames are sampled at the moved points by cubic spline, and fitted by weighted least squares.
    `helix_error_deg` is the mean absolute error modulo 180°, and `negative_percent` the share of voxels with a negative
    eigenvalue. `profile_r2`, `profile_rmse_deg` and `profiles_kept_percent` describe the helix profiles.
    `corrupted_rejected` and `good_rejected` count the frames of each kind that the pipeline rejected.
    """

    def score(self, outcome: Outcome) -> Scores:
        series, truth = outcome.case.series, outcome.case.true_arrays
        gradients, mask = gradients_of(series), series.mask("wall")
        if gradients is None or mask is None or series.grid.ndim != 2:
            return {}
        corrupted = truth.get("corrupted_frames", np.array([], int))
        frames = np.setdiff1d(np.arange(len(series)), corrupted)

        def eigen(voxels: Array) -> tuple[Array, Array]:
            landed = torch.from_numpy(outcome.move(series.grid.to_world(voxels), frames.tolist()))
            signals = [
                resample(series.frames[f], series.grid, at, "cubic") for f, at in zip(frames, landed, strict=True)
            ]
            return eigensystem(fit_tensors(np.array(signals), gradients[0][frames], gradients[1][frames], "weighted"))

        wall = walls_of(series)[0][0]
        values, vectors = eigen(np.argwhere(mask))
        helix = helix_angle(vectors[:, 0], wall.radial, wall.long_axis)
        profiles = summarise_profiles(helix_profiles(helix, wall))
        scores: dict[str, float | Array] = {
            "profile_r2": profiles["helix_r2"],
            "profile_rmse_deg": profiles["helix_rmse_deg"],
            "profiles_kept_percent": profiles["helix_profiles_kept_percent"],
            "helix_map": _cropped_map(helix, mask),
        }
        if "helix_deg" in truth:
            values, vectors = eigen(truth["voxels"])
            found = helix_angle(vectors[:, 0], truth["radial_ras"], truth["long_axis_ras"])
            scores["helix_error_deg"] = np.abs((found - truth["helix_deg"] + 90) % 180 - 90).mean()
        scores["negative_percent"] = 100 * np.mean(values[:, -1] < 0)
        if "corrupted_frames" in truth and "rejected_frames" in outcome.measures:
            rightly = np.isin(outcome.measures["rejected_frames"], corrupted)
            scores |= {"corrupted_rejected": rightly.sum(), "good_rejected": (~rightly).sum()}
        return scores


def _cropped_map(values: Array, mask: Array) -> Array:
    image = np.full(mask.shape, np.nan)
    image[mask] = values
    return np.asarray(image[bounding_box(mask)].squeeze())
