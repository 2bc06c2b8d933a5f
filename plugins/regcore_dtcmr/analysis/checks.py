"""The quality checks of a diffusion result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regcore import Check, InputError, Series, gathered
from regcore_dtcmr.analysis.gradient_axes import LIKE_A_HELIX
from regcore_dtcmr.analysis.measuring import Columns
from regcore_dtcmr.analysis.rejection import NEEDED
from regcore_dtcmr.segmentation.checks import SURE
from regcore_dtcmr.study.gains import MOST_BACKGROUND_RATIO
from regcore_dtcmr.study.places import trigger_times_ms

_MOST_REJECTED_PERCENT = 20
_MOST_NEGATIVE_PERCENT = 5
_FEWEST_PROFILES_PERCENT = 60
_TISSUE_MD_MM2_S = (0.5e-3, 2.5e-3)
_MOST_STEAM_CHANGE_PERCENT = 5
_MOST_TRIGGER_SPREAD_MS = 100  # from the 10th to the 90th percentile: a third of systole
# Frames that were interpolated or denoised dip a little below zero beside their edges.
_MOST_NEGATIVE_SIGNAL, _MOST_NEGATIVE_SAMPLES_PERCENT = 0.05, 1

CRITERIA = {
    "found_wall": f"the wall that was found is missing or no closed ring, or its certainty is under {SURE}",
    "folds": "a ratio of areas is 0 or less",
    "rejected_frames": f"over {_MOST_REJECTED_PERCENT}% of the frames are rejected, or one without signal had to stay",
    "negative_eigenvalues": f"over {_MOST_NEGATIVE_PERCENT}% of the wall has one",
    "helix_profiles": f"under {_FEWEST_PROFILES_PERCENT}% of the profiles fall steadily across the wall",
    "mean_diffusivity": "its median is outside {:g} to {:g} mm²/s".format(*_TISSUE_MD_MM2_S),
    "gradient_table": f"the first eigenvectors match a helix by under {LIKE_A_HELIX}, or better with other axes",
    "gains": f"scans share no encoding, and one's background is over {MOST_BACKGROUND_RATIO} times another's",
    "magnitudes": f"over {_MOST_NEGATIVE_SAMPLES_PERCENT}% of the values are below zero",
    "sequence": f"the sequence is unknown, and STEAM would change diffusivities by over {_MOST_STEAM_CHANGE_PERCENT}%",
    "trigger_times": f"the frames of one tensor were triggered over {_MOST_TRIGGER_SPREAD_MS} ms apart",
}


def require_magnitudes(series: Series) -> None:
    below = -sum(float(frame[frame < 0].sum()) for frame in series.frames)
    if below > _MOST_NEGATIVE_SIGNAL * sum(float(np.abs(frame).sum()) for frame in series.frames):
        raise InputError(
            f"{_below_zero_percent(series):.0f}% of the frames' values are below zero, so these are not magnitude "
            "images, and diffusivities from them would be wrong. Give the magnitudes with no offset or normalisation, "
            "or only register with --set analyses.diffusion=false"
        )


def input_checks(series: Series) -> list[Check]:
    """Of a series with gradients, where there is something to doubt."""
    checks: list[Check] = []
    if "bvalue" not in series.facts:
        return checks
    if below := _below_zero_percent(series):
        detail = f"{below:.1f}% of the values as read are below zero; an offset in the images biases diffusivities"
        checks.append(Check("magnitudes", below <= _MOST_NEGATIVE_SAMPLES_PERCENT, detail))
    if "bvalue_if_steam" in series.facts:
        # Diffusivity is the fall of the log signal over the rise in b
        change = 100 / np.polyfit(series.facts["bvalue"], series.facts["bvalue_if_steam"], 1)[0] - 100
        detail = (
            "the headers do not tell STEAM from spin echo, so the b-values are used as stored; as STEAM, diffusivities "
            f"would change by {change:+z.0f}%. Say which with --sequence steam or --sequence spin-echo"
        )
        checks.append(Check("sequence", abs(change) <= _MOST_STEAM_CHANGE_PERCENT, detail))
    if (spread := np.ptp(np.percentile(trigger_times_ms(series), (10, 90)))) > _MOST_TRIGGER_SPREAD_MS:
        detail = (
            f"the frames of one tensor were triggered {spread:.0f} ms apart, so they may be of different cardiac "
            "phases; run each phase's series with --series"
        )
        checks.append(Check("trigger_times", False, detail))
    return checks


def merged(checks: Mapping[str, Sequence[Check]]) -> list[Check]:
    """One of each name from the checks of several series: it passes if all do, and else tells of those that fail."""
    found = []
    for name in dict.fromkeys(check.name for own in checks.values() for check in own):
        each = {series: check for series, own in checks.items() for check in own if check.name == name}
        passed = all(check.passed for check in each.values())
        details = {series: [check.detail] * (check.passed == passed) for series, check in each.items()}
        found.append(Check(name, passed, "; ".join(gathered({series: details.get(series, []) for series in checks}))))
    return found


def rejection_check(frames: Columns) -> Check:
    rejected = ~frames["kept"]
    detail = f"{rejected.sum()} of {len(rejected)}; above {_MOST_REJECTED_PERCENT}%, the rest are suspect too"
    if (needed := frames["decision"] == NEEDED).any():
        detail = (
            f"frames {np.unique(frames['frame'][needed]).tolist()} seem to have lost signal but had to be kept, as no "
            "other frame has their encoding; the diffusivities are biased"
        )
    return Check("rejected_frames", 100 * rejected.mean() <= _MOST_REJECTED_PERCENT and not needed.any(), detail)


def wall_checks(measures: Mapping[str, Any]) -> list[Check]:
    negative, kept, md = (
        measures[name]
        for name in ("negative_eigenvalue_percent", "helix_profiles_kept_percent", "mean_diffusivity_mm2_s")
    )
    profiles = (
        f"{kept:.0f}% of {measures['helix_profiles']} profiles fall steadily across the wall; below "
        f"{_FEWEST_PROFILES_PERCENT}%, check the labels, the signs of the gradient directions and the motion"
        if measures["helix_profiles"]
        else "the labelled wall is too thin for a profile anywhere"
    )
    low, high = _TISSUE_MD_MM2_S
    return [
        Check(
            "negative_eigenvalues",
            negative <= _MOST_NEGATIVE_PERCENT,
            f"{negative:.1f}% of the wall has one; above {_MOST_NEGATIVE_PERCENT}%, suspect noise, remaining motion, "
            "or labels drawn on another frame than the reference",
        ),
        Check("helix_profiles", kept >= _FEWEST_PROFILES_PERCENT, profiles),
        Check(
            "mean_diffusivity",
            low <= md <= high,
            f"the median is {md:.2e} mm²/s; outside {low:.1e} to {high:.1e}, check the b-values and the labels",
        ),
    ]


def _below_zero_percent(series: Series) -> float:
    return 100 * float(np.mean([(frame < 0).mean() for frame in series.frames]))
