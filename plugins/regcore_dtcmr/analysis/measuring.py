"""Measuring one slice by itself: from its registered frames to its maps and its tables of voxels and profiles."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Array
from regcore_dtcmr.analysis.angles import helix_angle, sheet_angle, transverse_angle
from regcore_dtcmr.analysis.bootstrap import RepeatNoise
from regcore_dtcmr.analysis.gradients import flow_term
from regcore_dtcmr.analysis.profiles import helix_profiles
from regcore_dtcmr.analysis.slices import RegisteredSlice
from regcore_dtcmr.analysis.tensor import Fit, eigensystem, fit_tensors, fractional_anisotropy, tensor_mode
from regcore_dtcmr.analysis.wall import SliceWall

Columns = dict[str, Array]

_MAPS = {
    "md": "mean_diffusivity_mm2_s",
    "ad": "axial_diffusivity_mm2_s",
    "rd": "radial_diffusivity_mm2_s",
    "fa": "fractional_anisotropy",
    "mode": "mode",
}
_WALL_MAPS = {
    "helix": "helix_deg",
    "transverse": "transverse_deg",
    "e2a": "e2a_deg",
    "snr": "snr",
    "depth": "depth_percent",
    "sectors": "sector_number",
    "segments": "segment",
}


@attrs.frozen(eq=False, kw_only=True)
class WallMeasures:
    """The N voxels and L helix profiles of a wall, in one slice or several, and B resamples of them."""

    voxels: Columns
    profiles: Columns
    resampled_voxels: Columns
    """(B, N) values of the columns that come from the tensors."""
    resampled_profiles: Columns
    """(B, L) likewise."""


@attrs.frozen(eq=False, kw_only=True)
class MeasuredSlice:
    maps: Columns
    """(X, Y) or (X, Y, C)."""
    frames: Columns
    """A row for each frame."""
    wall: WallMeasures | None = None


def measure(
    part: RegisteredSlice,
    wall: SliceWall | None,
    loss_percent: Array,
    decisions: Array,
    *,
    fit: Fit,
    reorient: bool,
    resamples: int,
    rng: np.random.Generator,
) -> MeasuredSlice:
    """From the frames whose (F,) `decisions` start with `kept`."""
    kept = np.char.startswith(decisions, "kept")
    frames = _frame_table(part) | {"signal_loss_percent": loss_percent, "kept": kept, "decision": decisions}
    if part.gradients is None:
        return MeasuredSlice(maps={"mean": part.after[kept].mean(axis=0)}, frames=frames)
    bvalues, directions = (values[kept] for values in part.gradients)
    turned = part.directions_in_reference(part.gradients[1])[kept] if reorient else directions
    signals, usable = (values[kept].reshape(kept.sum(), -1) for values in (part.after, part.usable))
    tensors = fit_tensors(signals, bvalues, turned, fit, usable)
    # To draw on. It leaves out the lowest b-value, where bright blood would cancel the wall's inner edge.
    mean = np.average(part.after[kept], axis=0, weights=1 - flow_term(bvalues))
    maps = {"mean": mean} | _tensor_maps(tensors, mean.shape)
    if wall is None or part.wall is None:
        return MeasuredSlice(maps=maps, frames=frames)
    inside = part.wall.ravel()
    noise = RepeatNoise(signals[:, inside], usable[:, inside], bvalues, directions, tensors[inside])
    voxels = {**wall.places, "depth_percent": 100 * wall.depth} | wall_columns(tensors[inside], wall)
    voxels["snr"], voxels["snr_highest_b"] = noise.snr()
    resampled = wall_columns(noise.resampled_tensors(resamples, fit, rng), wall)
    for name, column in _WALL_MAPS.items():
        maps[name] = np.full(mean.shape, np.nan if voxels[column].dtype.kind == "f" else 0)
        maps[name][part.wall] = voxels[column]
    measures = WallMeasures(
        voxels=voxels,
        profiles=helix_profiles(voxels["helix_deg"], wall),
        resampled_voxels=resampled,
        resampled_profiles=helix_profiles(resampled["helix_deg"], wall),
    )
    return MeasuredSlice(maps=maps, frames=frames, wall=measures)


def wall_columns(tensors: Array, wall: SliceWall) -> Columns:
    """(..., N) measures of the wall's (..., N, 3, 3) RAS tensors."""
    values, vectors = eigensystem(tensors)
    first, second = vectors[..., 0, :], vectors[..., 1, :]
    return {
        **{f"eigenvalue_{rank + 1}_mm2_s": values[..., rank] for rank in range(3)},
        **_invariants(values),
        "helix_deg": helix_angle(first, wall.radial, wall.long_axis),
        "transverse_deg": transverse_angle(first, wall.radial, wall.long_axis),
        "e2a_deg": sheet_angle(first, second, wall.radial),
    }


def _invariants(eigenvalues: Array) -> Columns:
    return {
        "mean_diffusivity_mm2_s": eigenvalues.mean(axis=-1),
        "axial_diffusivity_mm2_s": eigenvalues[..., 0],
        "radial_diffusivity_mm2_s": eigenvalues[..., 1:].mean(axis=-1),
        "fractional_anisotropy": fractional_anisotropy(eigenvalues),
        "mode": tensor_mode(eigenvalues),
    }


def _tensor_maps(tensors: Array, shape: tuple[int, ...]) -> Columns:
    values, vectors = eigensystem(tensors)
    invariants = _invariants(values)
    maps = {name: invariants[column] for name, column in _MAPS.items()} | {
        "negative_eigenvalues": (values < 0).sum(axis=1).astype(np.uint8),
        "eigenvalues": values,
        "first_eigenvector": vectors[:, 0],
        "tensor": tensors[:, *np.triu_indices(3)],
    }
    return {name: flat.reshape(*shape, *flat.shape[1:]) for name, flat in maps.items()}


def _frame_table(part: RegisteredSlice) -> Columns:
    count = len(part.after)
    within = np.ones(part.after.shape[1:], bool) if part.wall is None else part.wall
    return {
        "slice": np.full(count, part.index),
        "frame": np.arange(count),
        "bvalue_s_mm2": part.gradients[0] if part.gradients else np.full(count, np.nan),
        "motion_mm": np.linalg.norm(part.shifts_mm[:, within], axis=-1).mean(axis=1),
        "least_area_ratio": part.least_area_ratios(),
        "negative_samples": (part.after[:, within] < 0).sum(axis=1),
    }
