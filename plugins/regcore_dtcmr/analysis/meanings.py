"""The measures in words, for a cohort's data dictionary and a paper's methods."""

from regcore_dtcmr.analysis.profiles import LEAST_R2
from regcore_dtcmr.analysis.regions import CONFIDENCE_PERCENT
from regcore_dtcmr.analysis.tensor import Fit

MEANINGS = {
    "mean_diffusivity_mm2_s": "The median over the wall's voxels of the mean of the tensor's eigenvalues.",
    "axial_diffusivity_mm2_s": "The median of the largest eigenvalue.",
    "radial_diffusivity_mm2_s": "The median of the mean of the two smaller eigenvalues.",
    "fractional_anisotropy": "The median fractional anisotropy, from eigenvalues that are not clipped.",
    "mode": "The median tensor mode, from -1 (planar) to 1 (linear).",
    "transverse_deg": "The median transverse angle, with the long axis pointing to the base.",
    "e2a_deg": "The median magnitude of the second eigenvector's angle from the plane of the wall.",
    "helix_slope_deg_per_percent": "The mean slope of the kept helix profiles, per 1% of the wall's depth.",
    "helix_slope_deg_per_mm": "The mean slope of the kept helix profiles, per millimetre of depth.",
    "helix_range_deg": "The mean fall of the kept helix profiles from their innermost voxel to their outermost.",
    "helix_r2": "The mean R² of straight lines through the kept helix profiles.",
    "helix_rmse_deg": "The mean root-mean-square error of straight lines through the kept helix profiles.",
    "helix_profiles_kept_percent": f"The share of helix profiles that fall outwards with R² above {LEAST_R2}.",
    "negative_eigenvalue_percent": "The share of the wall's voxels that have a negative eigenvalue.",
    "snr": "The median signal of one registered frame at the lowest b-value, over its SD between repeats.",
    "rejected_frame_count": "Frames left out of the tensors, counted in each slice.",
    "trigger_time_ms": "The time after the R wave at which the frames were acquired: the median of the slices.",
    "e2a_mobility_deg": "The median E2A in systole less that in diastole, over the slices that have both.",
    "mean_motion_mm": "The mean displacement of the wall from the reference frame; without labels, of the image.",
}
TITLES = {
    "mean_diffusivity_mm2_s": "MD",
    "fractional_anisotropy": "FA",
    "helix_slope_deg_per_percent": "Helix slope",
    "e2a_deg": "|E2A|",
    "helix_r2": "Helix R²",
    "helix_rmse_deg": "Helix RMSE",
    "helix_profiles_kept_percent": "Profiles kept",
    "negative_eigenvalue_percent": "Negative eigenvalues",
    "snr": "SNR",
    "rejected_frame_count": "Rejected frames",
    "mean_motion_mm": "Motion",
    "trigger_time_ms": "Trigger time",
}
"""For the report's first screen."""

_FITS: dict[Fit, str] = {
    "linear": "linear least squares on the log signal",
    "weighted": "weighted linear least squares on the log signal",
    "robust": "iteratively reweighted least squares on the log signal (Geman–McClure)",
    "nonlinear": "nonlinear least squares on the signal",
}


def tensor_methods(fit: Fit, reorient: bool, rejected: int, frames: int) -> str:
    turned = ", with gradient directions turned by the tissue's local rotation" * reorient
    return (
        f"Of {frames} images, {rejected} were left out. Diffusion tensors were fitted by {_FITS[fit]}{turned}; "
        "eigenvalues were not clipped."
    )


def wall_methods(segments: bool, resamples: int) -> str:
    text = (
        "Diffusivities, fractional anisotropy, mode (Ennis and Kindlmann 2006) and the helix, transverse and absolute "
        "second-eigenvector (E2A) angles are medians over the left ventricular wall"
        f"{' and its AHA segments (Cerqueira et al. 2002)' * segments}. Helix slope and range are means over radial "
        f"profiles with a negative slope and R² above {LEAST_R2}."
    )
    intervals = (
        f" {CONFIDENCE_PERCENT}% intervals are normal ones, from {resamples} resamples of whole frames among their "
        "repeats (after Pajevic and Basser 2003)."
    )
    return text + intervals * (resamples > 1)
