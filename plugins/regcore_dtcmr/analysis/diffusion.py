"""The analysis of cardiac diffusion: from registered frames to tensors, angles and tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from regcore import (
    Array,
    Check,
    Context,
    Findings,
    Grid,
    InputError,
    Picture,
    Registration,
    Section,
    Series,
    component,
    option,
)
from regcore_dtcmr.analysis import measuring, sections, summary
from regcore_dtcmr.analysis.gradients import gradients_of, lack_for_tensor
from regcore_dtcmr.analysis.profiles import helix_profiles, summarise_profiles
from regcore_dtcmr.analysis.rejection import signal_loss
from regcore_dtcmr.analysis.slices import RegisteredSlice, slice_of
from regcore_dtcmr.analysis.tensor import Fit, fit_tensors
from regcore_dtcmr.analysis.wall import SliceWall, walls_of

_MOST_REJECTED_PERCENT = 20
_NEEDED = "kept, as the tensor needs it"
_HEADLINE = (
    *(
        "mean_diffusivity_mm2_s",
        "fractional_anisotropy",
        "helix_slope_deg_per_percent",
        "helix_r2",
        "helix_rmse_deg",
        "helix_profiles_kept_percent",
    ),
    *("e2a_deg", "negative_eigenvalue_percent", "rejected_frame_count", "mean_motion_mm"),
)


@attrs.define(eq=False, kw_only=True)
class _SliceFindings:
    maps: dict[str, Array]
    tables: dict[str, dict[str, Array]]
    helix_lines: list[Array]
    map_pictures: list[Picture]
    rejected_pictures: list[Picture]


@component
class Diffusion:
    """Reject frames with signal loss, fit tensors, and measure them in the wall of short-axis slices."""

    fit: Fit = option(default="weighted", help="Least squares on the log signal: plain, weighted, or robust too.")
    reorient: bool = option(default=True, help="Turn the gradient directions with each voxel's rotation.")
    max_signal_loss_percent: float = option(
        default=25.0, help="Reject a frame with a patch that lost more; 100 rejects none.", above=0, at_most=100
    )
    reject: tuple[int, ...] = option(default=(), help="Frames to leave out as well, counted from 0.", at_least=0)
    keep: tuple[int, ...] = option(default=(), help="Frames to use whatever they lost.", at_least=0)
    reject_in_slice: dict[str, tuple[int, ...]] = option(
        factory=dict, help="As `reject`, by slice number: `{ 0 = [4, 9] }`. It outranks `keep`."
    )
    keep_in_slice: dict[str, tuple[int, ...]] = option(
        factory=dict, help="As `keep`, by slice number. It outranks `reject`."
    )

    def problems(self) -> list[str]:
        pairs = [(self.reject, self.keep)]
        pairs += [(frames, self.keep_in_slice.get(key, ())) for key, frames in self.reject_in_slice.items()]
        return [f"frame {f} is both to reject and to keep" for reject, keep in pairs for f in reject if f in keep]

    def check(self, series: Series) -> None:
        if not series.shares_grid or series.grid.ndim < 2:
            raise InputError("the diffusion analysis needs slices with every frame on the same grid")
        slices = [str(index) for index in range(series.grid.shape[series.grid.slice_axis])]
        by_slice = [*self.reject_in_slice.items(), *self.keep_in_slice.items()]
        for key, frames in [("0", self.reject), ("0", self.keep), *by_slice]:
            if key not in slices:
                raise InputError(f"there is no slice {key!r} to reject or keep frames in: they are 0 to {slices[-1]}")
            if wrong := [frame for frame in frames if not 0 <= frame < len(series)]:
                raise InputError(f"there is no frame {wrong[0]} to reject or keep: they are 0 to {len(series) - 1}")
        if series.labels is not None and series.mask("wall") is None:
            raise InputError('the labels name no wall; add labels = { use = "heart" } to the spec')
        if series.labels is not None and series.labels.segments is not None:
            in_wall = series.labels.segments[series.mask("wall")]
            if len(np.unique(in_wall[in_wall > 0])) < 2:
                raise InputError("the segment map does not divide the wall; give it two or more sectors there")
        if (gradients := gradients_of(series)) and (lack := lack_for_tensor(*gradients)):
            raise InputError(
                f"the frames have {lack}; give the whole acquisition, "
                "or only register it with --set analyses.diffusion=false"
            )
        for index in range(len(slices)):
            self._decide(series, index, np.zeros(len(series)))

    def analyse(self, registration: Registration, context: Context) -> Findings:
        series = registration.series
        grid, wall = series.grid, series.mask("wall")
        count = grid.shape[grid.slice_axis]
        labelled = [index for index in range(count) if wall is not None and wall[grid.slice_box(index)].any()]
        shown = labelled[len(labelled) // 2] if labelled else count // 2
        walls = _walls(series, context)
        slices, report = [], []
        for index in context.steps(count, "tensors"):
            part, where = slice_of(registration, index), f"Slice {index}: " if count > 1 else ""
            slices.append(self._measure(part, series, walls.get(index), where))
            if index == shown:
                report = sections.motion_sections(part, slices[-1].tables["frames"]["motion_mm"], where)
        return _findings(slices, series, report, context.stage)

    def _measure(self, part: RegisteredSlice, series: Series, wall: SliceWall | None, where: str) -> _SliceFindings:
        gradients = gradients_of(series)
        loss = np.zeros(len(series))
        if gradients:
            loss = 100 * signal_loss(part.after, part.usable, part.spacing_mm, *gradients, part.wall)
        decisions = self._decide(series, part.index, loss)
        kept = np.char.startswith(decisions, "kept")
        maps = {"mean": measuring.mean_image(part.after[kept], gradients[0][kept] if gradients else None)}
        lines = []
        tables = {"frames": _frame_table(part, gradients, loss, decisions, kept)}
        if gradients:
            bvalues, directions = gradients
            turned = part.directions_in_reference(directions) if self.reorient else directions
            signals, usable = (frames[kept].reshape(kept.sum(), -1) for frames in (part.after, part.usable))
            tensors = fit_tensors(signals, bvalues[kept], turned[kept], self.fit, usable)
            maps |= measuring.tensor_maps(tensors, maps["mean"].shape)
            if part.wall is not None and wall is not None:
                voxels = tables["wall_voxels"] = measuring.wall_voxels(tensors[part.wall.ravel()], wall)
                profiles = helix_profiles(voxels["helix_deg"], wall)
                tables["helix_profiles"] = {"slice": np.full(len(profiles["kept"]), part.index)} | profiles
                points = np.c_[voxels["depth_percent"], voxels["helix_deg"]]
                lines = [points[wall.lines[line]] for line in profiles["line"][profiles["kept"]]]
                maps |= measuring.wall_maps(voxels, part.wall)
        return _SliceFindings(
            maps=maps,
            tables=tables,
            helix_lines=lines,
            map_pictures=sections.map_pictures(part, maps, where),
            rejected_pictures=sections.rejected_pictures(part, ~kept, where),
        )

    def _decide(self, series: Series, index: int, loss_percent: Array) -> Array:
        """What becomes of each frame of a slice, in words that start with `kept` or `rejected`."""
        decisions = np.full(len(series), "kept", "U32")
        for frames, decision in (
            (self.reject, "rejected by the user"),
            (self.keep, "kept by the user"),
            (self.reject_in_slice.get(str(index), ()), "rejected by the user"),
            (self.keep_in_slice.get(str(index), ()), "kept by the user"),
        ):
            decisions[list(frames)] = decision
        kept = np.char.startswith(decisions, "kept")
        if not kept.any():
            raise InputError(f"every frame of slice {index} is rejected; reject fewer")
        if (gradients := gradients_of(series)) is None:
            return decisions
        bvalues, directions = gradients
        if lack := lack_for_tensor(bvalues[kept], directions[kept]):
            without = np.flatnonzero(~kept).tolist()
            raise InputError(f"without frames {without}, the frames of slice {index} have {lack}; reject fewer")
        for frame in np.argsort(-loss_percent, kind="stable"):
            if decisions[frame] == "kept" and loss_percent[frame] > self.max_signal_loss_percent:
                kept[frame] = False
                kept[frame] = lack_for_tensor(bvalues[kept], directions[kept]) is not None
                decisions[frame] = _NEEDED if kept[frame] else "rejected for signal loss"
        return decisions


def _walls(series: Series, context: Context) -> dict[int, SliceWall]:
    """The walls, if angles can be measured. Either way the user is told what is measured and what is not."""
    wall = series.mask("wall")
    if gradients_of(series) is None:
        context.note(
            "The frames are registered, but tensors need gradients: put NAME.bval and NAME.bvec beside "
            "NAME.nii.gz, or give the DICOM folder, and run again."
        )
        return {}
    if series.labels is None or wall is None or not wall.any():
        context.note(
            "Angles and wall tables need labels: draw the wall on maps/mean.nii.gz, "
            "then run regcore analyze DIR --labels FILE."
        )
        return {}
    walls, notes = walls_of(series)
    for note in notes:
        context.note(note)
    return walls


def _frame_table(
    part: RegisteredSlice, gradients: tuple[Array, Array] | None, loss: Array, decisions: Array, kept: Array
) -> dict[str, Array]:
    count = len(kept)
    shifts = part.shifts_mm.reshape(count, -1, 3) if part.wall is None else part.shifts_mm[:, part.wall]
    return {
        "slice": np.full(count, part.index),
        "frame": np.arange(count),
        "bvalue_s_mm2": gradients[0] if gradients else np.full(count, np.nan),
        "motion_mm": np.linalg.norm(shifts, axis=-1).mean(axis=1),
        "least_area_ratio": part.area_ratio.min(axis=(1, 2)),
        "signal_loss_percent": loss if gradients else np.full(count, np.nan),
        "kept": kept,
        "decision": decisions,
    }


def _findings(slices: Sequence[_SliceFindings], series: Series, report: list[Section], name: str) -> Findings:
    names = dict.fromkeys(name for found in slices for name in found.tables)
    tables: dict[str, Any] = {
        name: summary.joined([found.tables[name] for found in slices if name in found.tables]) for name in names
    }
    frames = tables["frames"]
    rejected, least_area = ~frames["kept"], frames["least_area_ratio"].min()
    in_wall = np.isin(frames["slice"], tables.get("wall_voxels", frames)["slice"])
    measures = {"mean_motion_mm": frames["motion_mm"][in_wall].mean(), "least_area_ratio": least_area}
    checks = [Check("folds", least_area > 0, f"the least ratio of areas is {least_area:.2f}; a fold has 0 or less")]
    if pictures := [picture for found in slices for picture in found.map_pictures]:
        report = [Section("Maps", pictures), *report]
    if "wall_voxels" in tables:
        profiles = summarise_profiles(tables["helix_profiles"])
        measures |= summary.wall_measures(tables["wall_voxels"]) | profiles
        checks += summary.wall_checks(measures)
        tables["regions"] = summary.region_table(tables["wall_voxels"])
        tables["helix_by_depth"] = summary.depth_table(tables["wall_voxels"])
        lines = [line for found in slices for line in found.helix_lines]
        report[1:1] = [
            sections.profile_section(lines, tables["helix_by_depth"], profiles),
            sections.region_section(tables["regions"]),
        ]
    if gradients_of(series) or rejected.any():
        measures |= {"rejected_frame_count": rejected.sum(), "rejected_frames": np.unique(frames["frame"][rejected])}
        detail = f"{rejected.sum()} of {len(rejected)}; above {_MOST_REJECTED_PERCENT}%, the rest are suspect too"
        if needed := np.count_nonzero(frames["decision"] == _NEEDED):
            detail = f"{needed} with signal loss had to be kept, as no other frame has their encoding"
        checks.append(Check("rejected_frames", 100 * rejected.mean() <= _MOST_REJECTED_PERCENT and not needed, detail))
        pictures = [picture for found in slices for picture in found.rejected_pictures]
        report.append(sections.rejection_section(frames, pictures, name))
    return Findings(
        measures=measures,
        headline=[key for key in _HEADLINE if key in measures],
        checks=checks,
        tables=tables,
        maps=_stacked([found.maps for found in slices], series.grid),
        sections=report,
    )


def _stacked(slices: Sequence[dict[str, Array]], grid: Grid) -> dict[str, Array]:
    """Each slice's maps as volumes, blank in the slices that lack one."""
    examples = {name: plane for maps in slices for name, plane in maps.items()}
    volumes = {}
    for name, example in examples.items():
        real = example.dtype.kind == "f"
        blank = np.full_like(example, np.nan if real else 0)
        volume = np.stack([maps.get(name, blank) for maps in slices], axis=grid.slice_axis)
        volumes[name] = volume.astype(np.float32 if real else np.int32)
    return volumes
