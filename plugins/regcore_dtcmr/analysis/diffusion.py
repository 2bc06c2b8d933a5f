"""The analysis of cardiac diffusion: from registered frames to tensors, angles and tables."""

from __future__ import annotations

import re

import attrs
import numpy as np

from regcore import Array, Context, Findings, InputError, Picture, Registration, Section, Series, component, option
from regcore_dtcmr.analysis import checks, sections
from regcore_dtcmr.analysis.gradient_axes import axes_of, gradient_table_check, helix_likeness, rearranging
from regcore_dtcmr.analysis.gradients import gradients_of, lack_for_tensor
from regcore_dtcmr.analysis.meanings import tensor_methods
from regcore_dtcmr.analysis.measuring import MeasuredSlice, measure
from regcore_dtcmr.analysis.pooling import pooled_findings, stacked_maps
from regcore_dtcmr.analysis.regions import joined
from regcore_dtcmr.analysis.rejection import rejecting
from regcore_dtcmr.analysis.slices import RegisteredSlice, slice_of
from regcore_dtcmr.analysis.tensor import Fit
from regcore_dtcmr.analysis.wall import SliceWall, own_regions, walls_of
from regcore_heart.wall import Level

_AS_READ = "x,y,z"
_MOST_SLICES_SHOWN = 6
_REGION_NAME = re.compile(r"(?!global$|segment_\d+$)[^\W_][\w -]*")


@component
class Diffusion:
    """Reject frames with signal loss, fit tensors, and measure them in the wall of short-axis slices."""

    fit: Fit = option(
        default="weighted", help="Least squares on the log signal (plain, weighted, or robust too), or on the signal."
    )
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
    gradient_axes: str = option(
        default=_AS_READ, help="Swap or reverse the directions' components along the image's axes, such as `y,-x,z`."
    )
    levels: tuple[Level, ...] = option(
        default=(), help="For the AHA's segments, the level of each labelled slice in order. Else thirds of the stack."
    )
    regions: dict[str, int] = option(
        factory=dict, help="Your own regions, by their values in `--segments` or else the labels: `{ scar = 4 }`."
    )
    resamples: int = option(
        default=100, at_least=0, at_most=1000, help="Bootstrap resamples for the intervals; 0 for none."
    )

    def problems(self) -> list[str]:
        pairs = [(self.reject, self.keep)]
        pairs += [(frames, self.keep_in_slice.get(key, ())) for key, frames in self.reject_in_slice.items()]
        found = [f"frame {f} is both to reject and to keep" for reject, keep in pairs for f in reject if f in keep]
        if axes_of(self.gradient_axes) is None:
            found.append(f"gradient_axes names x, y and z once each, as in y,-x,z, and not {self.gradient_axes!r}")
        if len(set(self.regions.values())) < len(self.regions):
            found.append("two regions have the same value")
        return found + [
            f"{name!r} cannot name a region; use letters, digits, - and _, and neither global nor segment_1"
            for name in self.regions
            if not _REGION_NAME.fullmatch(name)
        ]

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
        series, _ = own_regions(series, self.regions)
        labelled = _labelled(series)
        if labelled and len(self.levels) not in (0, len(labelled)):
            raise InputError(f"levels has {len(self.levels)} entries; give one for each labelled slice, {labelled}")
        if series.labels is not None and series.labels.segments is not None:
            in_wall = series.labels.segments[series.mask("wall")]
            if len(np.unique(in_wall[in_wall > 0])) < 2:
                raise InputError(
                    "the segment map does not divide the wall; give it two or more sectors there, "
                    "or name its values with the option `regions`"
                )
        if (gradients := gradients_of(series)) and (lack := lack_for_tensor(*gradients)):
            raise InputError(
                f"the frames have {lack}; give the whole acquisition, "
                "or only register it with --set analyses.diffusion=false"
            )
        if gradients:
            checks.require_magnitudes(series)
        for index in range(len(slices)):
            self._choices(series, index)

    def analyse(self, registration: Registration, context: Context) -> Findings:
        series, regions = own_regions(self._rearranged(registration.series, context), self.regions)
        registration, grid = attrs.evolve(registration, series=series), series.grid
        walls, count = self._walls(series, regions, context), grid.shape[grid.slice_axis]
        shown = _labelled(series) or list(range(count))
        middle, shown = shown[len(shown) // 2], shown[:: -(-len(shown) // _MOST_SLICES_SHOWN)]
        rng = np.random.default_rng(context.seed)
        slices, likeness, motion, thumbnail = [], [], [], None
        maps: list[Picture] = []
        rejected: list[Picture] = []
        for index in context.steps(count, "tensors"):
            part, where = slice_of(registration, index), f"Slice {index}: " if count > 1 else ""
            slices.append(one := self.measure_slice(part, walls.get(index), self._choices(series, index), rng))
            rejected += sections.rejected_pictures(part, ~one.frames["kept"], where)
            if index in walls:
                first = one.maps["first_eigenvector"][part.wall]
                likeness.append(helix_likeness(first, walls[index], grid, self.gradient_axes))
            if index in shown:
                maps += sections.map_pictures(part, one.maps, where)
            if index == middle:
                motion = sections.motion_sections(part, one.frames["motion_mm"], where)
                thumbnail = sections.thumbnail(part, one.maps)

        found = pooled_findings(slices)
        measures, checked, methods = dict(found.measures), list(found.checks), found.methods
        report = [Section("Maps", maps), *found.sections, *motion]
        if "rejected_frames" in measures:
            report.append(sections.rejection_section(joined([one.frames for one in slices]), rejected, context.stage))
        if gradients_of(series):
            checked += checks.input_checks(series)
            used = tensor_methods(self.fit, self.reorient, measures["rejected_frame_count"], count * len(series))
            methods = f"{used} {methods}"
            measures["negative_samples"] = _count_negative(registration, slices, context)
        if likeness:
            checked.append(
                gradient_table_check(np.hstack(likeness).mean(axis=1), self.gradient_axes, grid, context.stage)
            )
        return attrs.evolve(
            found,
            measures=measures,
            checks=checked,
            maps=stacked_maps(slices, grid),
            sections=report,
            methods=methods,
            thumbnail=thumbnail,
        )

    def measure_slice(
        self, part: RegisteredSlice, wall: SliceWall | None, choices: Array, rng: np.random.Generator
    ) -> MeasuredSlice:
        """One slice, from its own frames and b-values alone. `choices` has `kept`, or the user's word, for each."""
        loss, decisions = rejecting(part, choices, self.max_signal_loss_percent)
        return measure(
            part, wall, loss, decisions, fit=self.fit, reorient=self.reorient, resamples=self.resamples, rng=rng
        )

    def _rearranged(self, series: Series, context: Context) -> Series:
        if self.gradient_axes == _AS_READ or (gradients := gradients_of(series)) is None:
            return series
        context.note(f"As asked, the gradient directions' components along the image's axes are {self.gradient_axes}.")
        directions = gradients[1] @ rearranging(self.gradient_axes, series.grid).T
        return attrs.evolve(series, facts={**series.facts, "direction": directions})

    def _choices(self, series: Series, index: int) -> Array:
        """What the user wants of each frame of a slice, in words that start with `kept` or `rejected`."""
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
        return decisions

    def _walls(self, series: Series, regions: dict[str, Array], context: Context) -> dict[int, SliceWall]:
        """The walls, if angles can be measured. Either way the user is told what is measured and what is not."""
        if gradients_of(series) is None:
            context.note(
                "The frames are registered, but tensors need gradients: put NAME.bval and NAME.bvec beside "
                "NAME.nii.gz, or give the DICOM folder, and run again."
            )
            return {}
        if not _labelled(series):
            context.note(
                "Angles and wall tables need labels: draw the wall on maps/mean.nii.gz, "
                "then run regcore analyze DIR --labels FILE."
            )
            return {}
        walls, notes = walls_of(series, self.levels, regions)
        if regions:
            notes.append(f"Your regions are measured as part of the wall: {', '.join(regions)}.")
        for note in notes:
            context.note(note)
        return walls


def _labelled(series: Series) -> list[int]:
    """The slices that have a wall."""
    wall = series.mask("wall")
    return [] if wall is None else np.unique(np.nonzero(wall)[series.grid.slice_axis]).tolist()


def _count_negative(registration: Registration, slices: list[MeasuredSlice], context: Context) -> int:
    count = int(np.count_nonzero(registration.registered < 0))
    if count:
        in_wall = sum(one.frames["negative_samples"].sum() for one in slices if one.wall)
        where = f", {in_wall} of them in the wall" if any(one.wall for one in slices) else ""
        context.note(
            f"{count} samples are below zero after resampling{where}: a cubic spline overshoots beside sharp edges. "
            "They stay in registered.nii.gz, and fits of the log signal take them as 0.1% of the voxel's largest."
        )
    return count
