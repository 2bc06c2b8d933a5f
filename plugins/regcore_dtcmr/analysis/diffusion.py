"""The analysis of cardiac diffusion: from registered frames to tensors, angles and tables."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

import attrs
import numpy as np

from regcore import Array, Context, Findings, InputError, Registration, Series, Study, component, option
from regcore_dtcmr.analysis import checks, sections
from regcore_dtcmr.analysis.editing import frame_choice, with_new_wall
from regcore_dtcmr.analysis.gradient_axes import axes_of, gradient_table_check, helix_similarity, rearrangement_matrix
from regcore_dtcmr.analysis.gradients import gradients_of, lack_for_tensor
from regcore_dtcmr.analysis.images import SeriesImages, thumbnail_of
from regcore_dtcmr.analysis.meanings import MEANINGS, tensor_methods
from regcore_dtcmr.analysis.measuring import MeasuredSlice, measure
from regcore_dtcmr.analysis.phases import Phase, combined
from regcore_dtcmr.analysis.pooling import pooled_findings, stacked_maps
from regcore_dtcmr.analysis.rejection import reject_frames
from regcore_dtcmr.analysis.slices import RegisteredSlice, slice_of
from regcore_dtcmr.analysis.tensor import Fit
from regcore_dtcmr.analysis.wall import SliceWall, labelled_slices, own_regions, study_walls
from regcore_dtcmr.segmentation.checks import found_wall_checks
from regcore_dtcmr.study.gains import gain_check
from regcore_dtcmr.study.places import Place, places_of
from regcore_heart.wall import Level
from regcore_standard.viewer import Change, Edit

AS_READ = "x,y,z"
_REGION_NAME = re.compile(r"(?!global$|segment_\d+$)[^\W_][\w -]*")


@component
class Diffusion:
    """Reject frames with signal loss, fit tensors, and measure them in the wall of short-axis slices.

    Loss of signal is found by a robust fit to patches, and must lie six robust SDs below it. With no wall, the patch
    may lie in another organ, so it must lose 45% and lie twelve below. A lone b = 0 frame is held against the
    extrapolation of two further shells. With only one, it is flagged where a patch's diffusivity falls 25% short of the
    wall's upper quartile, or of 1.0 × 10⁻³ mm²/s if that is more, so a fixed heart may be flagged wrongly.

    The `robust` fit reweights by the Geman–McClure function. A b-value with no direction weighs all directions alike.
    Frames are refused if 5% of their summed magnitude lies below zero, and `negative_samples` also counts the cubic
    spline's overshoots.
    """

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
        factory=dict,
        help="As `reject`, by slice number: `{ 0 = [4, 9] }`, or at one phase `{ systole-0 = [4] }`. "
        "It outranks `keep`.",
    )
    keep_in_slice: dict[str, tuple[int, ...]] = option(
        factory=dict, help="As `keep`, by slice number. It outranks `reject`."
    )
    gradient_axes: str = option(
        default=AS_READ, help="Swap or reverse the directions' components along the image's axes, such as `y,-x,z`."
    )
    same_gain: bool = option(
        default=False, help="You know that the scans have one gain, so fit tensors whatever the check `gains` finds."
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
        self.check_study(Study.of(series))

    def check_study(self, study: Study) -> None:
        for name, series in study.items():
            with study.naming(name):
                _require_measurable(series)
        places = places_of(study)
        keys = {key for place in places.values() for number in place.slices for key in _keys(place, number)}
        if unknown := [key for key in (*self.reject_in_slice, *self.keep_in_slice) if key not in keys]:
            last = max(max(place.slices) for place in places.values())
            phases = sorted({place.phase for place in places.values()})
            raise InputError(
                f"there is no slice {unknown[0]!r} to reject or keep frames in: they are 0 to {last}"
                + f", at one phase as in {phases[0]}-0" * (len(phases) > 1)
            )
        study, _ = own_regions(study, self.regions)
        labelled = sorted({places[name].slices[index] for name in study for index in labelled_slices(study[name])})
        if labelled and len(self.levels) not in (0, len(labelled)):
            raise InputError(f"levels has {len(self.levels)} entries; give one for each labelled slice, {labelled}")
        for name, series in study.items():
            with study.naming(name):
                _require_sectors(series)
                for number in places[name].slices:
                    self._choices(series, places[name], number)

    def change_for(self, edit: Edit, study: Study) -> Change | None:
        if edit.tool not in ("wall", "reject", "keep"):
            return None
        if edit.lines:
            measured, _ = own_regions(study, self.regions)
            return Change(labels=with_new_wall(edit, study[edit.series], measured[edit.series]))
        place = places_of(study)[edit.series]
        key = _keys(place, place.slices[edit.slice])[-1]
        return Change(options=frame_choice(edit, key, {"reject": self.reject_in_slice, "keep": self.keep_in_slice}))

    def analyse(self, registration: Registration, context: Context) -> Findings:
        return self.analyse_study(Study.of(registration.series), {"main": registration}, context)

    def analyse_study(self, study: Study, registrations: Mapping[str, Registration], context: Context) -> Findings:
        study = study.with_series({name: self._rearranged(series, context) for name, series in study.items()})
        gains = {name: check for name, one in study.items() if not self.same_gain and (check := gain_check(one))}
        withheld = [name for name, check in gains.items() if not check.passed]
        study = study.with_series({name: _without_gradients(study[name]) for name in withheld})
        (study, regions), places = own_regions(study, self.regions), places_of(study)
        walls, rng = self._walls(study, places, regions, withheld, context), np.random.default_rng(context.seed)
        several = len({places[name].slices[index] for name in walls for index in walls[name]}) > 1
        by_phase = {
            place.phase: [name for name in places if places[name].phase == place.phase] for place in places.values()
        }
        phases, views, middle = [], {}, _middle_slice(study.main_series)
        maps, similarity, negative = {}, [], 0
        for phase, names in by_phase.items():
            slices, triggers_ms = {}, {}
            for name in names:
                series, place = study[name], places[name]
                registration = attrs.evolve(registrations[name], series=series)
                images = SeriesImages(name, registration)
                for index in context.steps(len(place.slices), "tensors"):
                    number, wall = place.slices[index], walls.get(name, {}).get(index)
                    part = attrs.evolve(slice_of(registration, index), index=number)
                    one = slices[number] = self.measure_slice(part, wall, self._choices(series, place, number), rng)
                    triggers_ms[number] = place.trigger_time_ms
                    images.add(part, wall, one)
                    if (name, index) == (study.main, middle):
                        images.add_mesh(part)
                        lines = sections.lines_section(
                            part, f"Slice {number}: " * (len(study) > 1 or series.grid.ndim > 2)
                        )
                    if wall:
                        first = one.maps["first_eigenvector"][part.wall]
                        similarity.append(helix_similarity(first, wall, series.grid, self.gradient_axes))
                maps[name] = stacked_maps([slices[number] for number in place.slices], series.grid)
                views[name] = images.view(maps[name], len(study))
                negative += int(np.count_nonzero(registration.registered < 0))
            mapped = any((labels := study[name].labels) and labels.segments is not None for name in names)
            found = sections.with_viewer(
                pooled_findings(list(slices.values()), several, mapped), [views[n] for n in names]
            )
            phases.append(Phase(name=phase, slices=slices, triggers_ms=triggers_ms, findings=found))

        found = combined(phases)
        measures, methods, frames = dict(found.measures), found.methods, found.tables["frames"]
        own = {name: [*checks.input_checks(one), *found_wall_checks(one)] for name, one in study.items()}
        own |= {name: [*own[name], check] for name, check in gains.items()}
        checked, shown = [*found.checks, *checks.merged(own)], [*found.sections, lines]
        if any("rejected_frames" in phase.findings.measures for phase in phases):
            shown.append(sections.rejection_section(frames, context.stage, len(study) > 1))
        if any(map(gradients_of, study.values())):
            methods = f"{tensor_methods(self.fit, self.reorient, study, frames['decision'])} {methods}"
            measures["negative_samples"] = negative
            _note_negative(negative, [one for phase in phases for one in phase.slices.values()], context)
        if similarity:
            mean = np.hstack(similarity).mean(axis=1)
            checked.append(gradient_table_check(mean, self.gradient_axes, study.main_series.grid, context.stage))
        return attrs.evolve(
            found,
            measures=measures,
            meanings={**found.meanings, "negative_samples": MEANINGS["negative_samples"]},
            checks=checked,
            maps=maps.pop(study.main),
            series_maps=maps,
            sections=shown,
            methods=methods,
            thumbnail=thumbnail_of(views[study.main]),
        )

    def measure_slice(
        self, part: RegisteredSlice, wall: SliceWall | None, choices: Array, rng: np.random.Generator
    ) -> MeasuredSlice:
        """One slice, from its own frames and b-values alone. `choices` has `kept`, or the user's word, for each."""
        loss, decisions = reject_frames(part, choices, self.max_signal_loss_percent)
        return measure(
            part, wall, loss, decisions, fit=self.fit, reorient=self.reorient, resamples=self.resamples, rng=rng
        )

    def _rearranged(self, series: Series, context: Context) -> Series:
        if self.gradient_axes == AS_READ or (gradients := gradients_of(series)) is None:
            return series
        context.note(f"As asked, the gradient directions' components along the image's axes are {self.gradient_axes}.")
        context.method(f"The gradient directions' components along the image's axes were read as {self.gradient_axes}.")
        directions = gradients[1] @ rearrangement_matrix(self.gradient_axes, series.grid).T
        return attrs.evolve(series, facts={**series.facts, "direction": directions})

    def _choices(self, series: Series, place: Place, index: int) -> Array:
        """What the user wants of each frame of the slice numbered `index`, in words that start `kept` or `rejected`."""
        decisions, wishes = np.full(len(series), "kept", "U32"), [(self.reject, self.keep)]
        wishes += [(self.reject_in_slice.get(key, ()), self.keep_in_slice.get(key, ())) for key in _keys(place, index)]
        for reject, keep in wishes:
            if wrong := [frame for frame in (*reject, *keep) if not 0 <= frame < len(series)]:
                raise InputError(f"there is no frame {wrong[0]} to reject or keep: they are 0 to {len(series) - 1}")
            decisions[list(reject)], decisions[list(keep)] = "rejected by the user", "kept by the user"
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

    def _walls(
        self,
        study: Study,
        places: Mapping[str, Place],
        regions: Mapping[str, Mapping[str, Array]],
        withheld: Collection[str],
        context: Context,
    ) -> dict[str, dict[int, SliceWall]]:
        """The walls, where angles can be measured. Either way the user is told what is measured and what is not."""
        labelled = {}
        for name, series in context.each(study):
            if name in withheld:
                context.note("No tensors are given, as the scans may differ in gain; see the check `gains`.")
            elif gradients_of(series) is None:
                context.note(
                    "The frames are registered, but tensors need gradients: put NAME.bval and NAME.bvec beside "
                    "NAME.nii.gz, or give the DICOM folder, and run again."
                )
            elif labelled_slices(series):
                labelled[name] = series
            else:
                others = " (or that in series/NAME)" * (len(study) > 1)
                context.note(
                    f"Angles and wall tables need labels: draw the wall on maps/mean.nii.gz{others}, "
                    "then run regcore analyze DIR --labels FILE."
                )
        if not labelled:
            return {}
        walls, notes = study_walls(labelled, {name: places[name].slices for name in labelled}, self.levels, regions)
        if regions:
            notes.append(f"Your regions are measured as part of the wall: {', '.join(self.regions)}.")
        for note in notes:
            context.note(note)
        return walls


def _middle_slice(series: Series) -> int:
    slices = labelled_slices(series) or range(series.grid.shape[series.grid.slice_axis])
    return slices[len(slices) // 2]


def _without_gradients(series: Series) -> Series:
    return attrs.evolve(series, facts={name: values for name, values in series.facts.items() if name != "bvalue"})


def _keys(place: Place, number: int) -> list[str]:
    """By which the options name a slice, the more particular last."""
    return [str(number), *[f"{place.phase}-{number}"] * bool(place.phase)]


def _require_measurable(series: Series) -> None:
    if not series.shares_grid or series.grid.ndim < 2:
        raise InputError("the diffusion analysis needs slices with every frame on the same grid")
    if series.labels is not None and series.mask("wall") is None:
        raise InputError('the labels name no wall; add labels = { use = "heart" } to the spec')
    if (gradients := gradients_of(series)) and (lack := lack_for_tensor(*gradients)):
        raise InputError(
            f"the frames have {lack}; give the whole acquisition, "
            "or only register it with --set analyses.diffusion=false"
        )
    if gradients:
        checks.require_magnitudes(series)


def _require_sectors(series: Series) -> None:
    if series.labels is not None and series.labels.segments is not None:
        in_wall = series.labels.segments[series.mask("wall")]
        if len(np.unique(in_wall[in_wall > 0])) < 2:
            raise InputError(
                "the segment map does not divide the wall; give it two or more sectors there, "
                "or name its values with the option `regions`"
            )


def _note_negative(count: int, slices: list[MeasuredSlice], context: Context) -> None:
    if count:
        in_wall = sum(one.frames["negative_samples"].sum() for one in slices if one.wall)
        where = f", {in_wall} of them in the wall" if any(one.wall for one in slices) else ""
        context.note(
            f"{count} samples are below zero after resampling{where}: a cubic spline overshoots beside sharp edges. "
            "They stay in registered.nii.gz, and fits of the log signal take them as 0.1% of the voxel's largest."
        )
