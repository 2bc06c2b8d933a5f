"""From diffusion series as they were read to one for each slice and phase."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Series, Study, component
from regcore_dtcmr.analysis.gradients import gradients_of, lack_for_tensor
from regcore_dtcmr.study.copies import copied_frames
from regcore_dtcmr.study.gains import with_one_gain
from regcore_dtcmr.study.places import Place, places_of, trigger_times_ms
from regcore_standard.dicom.subseries import SAME_CARDIAC_PHASE_MS
from regcore_standard.dicom.wording import listed
from regcore_standard.formats.assembly import joined_scans

_MOST_TILT_DEG = 30.0  # short-axis slices that were planned one by one differ by less


@component
class DiffusionSlices:
    """Part the cardiac phases by trigger time, join the repeats of a slice, and leave out what gives no tensor.

    Copies of frames are left out, and scans of different gain are scaled to one.
    Series are named for their phase and slices: `systole-0`, `diastole-0-2`, or with one phase `slice-1`.
    The middle slice of the first phase is the main one.

    Gains are matched where frames with one encoding step in brightness by over 5% and four standard errors. Scans that
    were joined into one file need seven frames on each side of the step. Scans that share no encoding are compared by
    their background, which masked images lack. The same images under two gradient tables are refused.
    """

    def arrange(self, study: Study) -> Study:
        parts = {(name, n): part for name, series in study.items() for n, part in enumerate(_by_phase(series))}
        if len(parts) == 1:
            return study.with_each(lambda _, series: _as_true_repeats(series))
        series = _with_repeats_joined({f"{name}, part {n + 1}" if n else name: one for (name, n), one in parts.items()})
        series, notes = _usable(series)
        places = places_of(series)
        phased = len({place.phase for place in places.values()}) > 1
        names = {name: _name(place, phased) for name, place in places.items()}
        first = [name for name, place in places.items() if place.phase == next(iter(places.values())).phase]
        return Study(
            series={new: series[old] for old, new in names.items()},
            main=names[first[len(first) // 2]],
            notes=(*study.notes, *notes),
        ).with_each(lambda _, series: _as_true_repeats(series))


def _as_true_repeats(series: Series) -> Series:
    if copies := copied_frames(series):
        series = _frames_of(series, [frame for frame in range(len(series)) if frame not in copies]).with_notes(
            f"Left out frames {listed(copies, 6)}, which are copies of frames {listed(copies.values(), 6)} and not "
            f"repeats. The other {len(series) - len(copies)} are counted anew from 0."
        )
    return with_one_gain(series)


def _name(place: Place, phased: bool) -> str:
    ends = dict.fromkeys([min(place.slices), max(place.slices)])
    return "-".join([place.phase if phased else "slice", *map(str, ends)])


def _lack(series: Series) -> str | None:
    return lack_for_tensor(*gradients) if (gradients := gradients_of(series)) else "no gradient table"


def _by_phase(series: Series) -> list[Series]:
    """By clusters of trigger times. One that is too small for a tensor is a mis-trigger, and joins the nearest."""
    times = trigger_times_ms(series)
    order = np.argsort(times, kind="stable")
    clusters = np.split(order, np.flatnonzero(np.diff(times[order]) >= SAME_CARDIAC_PHASE_MS) + 1)
    centres = [np.median(times[frames]) for frames in clusters if not _lack(_frames_of(series, frames.tolist()))]
    if len(centres) < 2:
        return [series]
    nearest = np.abs(times[:, None] - centres).argmin(axis=1)
    return [_frames_of(series, np.flatnonzero(nearest == phase).tolist()) for phase in range(len(centres))]


def _frames_of(series: Series, frames: list[int]) -> Series:
    return attrs.evolve(
        series,
        frames=[series.frames[frame] for frame in frames],
        grids=tuple(series.grids[frame] for frame in frames),
        facts={name: np.asarray(values)[frames] for name, values in series.facts.items()},
        reference=frames.index(series.reference) if series.reference in frames else 0,
        times_s=None,
        segmentation=None,
    )


def _with_repeats_joined(series: dict[str, Series]) -> dict[str, Series]:
    places, groups = places_of(series), dict[str, list[Series]]()
    for name, one in series.items():
        alike = (other for other in groups if places[other].phase == places[name].phase)
        groups.setdefault(next((other for other in alike if series[other].grid.matches(one.grid)), name), []).append(
            one
        )
    return {name: joined_scans(group) for name, group in groups.items()}


def _usable(series: dict[str, Series]) -> tuple[dict[str, Series], list[str]]:
    """Those that belong with the one that has the most images, and why the others do not."""

    def merit(name: str) -> tuple[bool, int]:
        return not _lack(series[name]), len(series[name]) * series[name].grid.shape[series[name].grid.slice_axis]

    ranked, reasons = sorted(series, key=merit, reverse=True), {}
    best = series[ranked[0]]
    for name, one in series.items():
        if abs(one.grid.normal @ best.grid.normal) < np.cos(np.radians(_MOST_TILT_DEG)):
            reasons[name] = "it lies across the other slices"
        elif (lack := _lack(one)) and not _lack(best):
            reasons[name] = f"its frames have {lack}"
    places, taken = places_of({name: one for name, one in series.items() if name not in reasons}), set[object]()
    for name in (name for name in ranked if name in places):
        if taken & (own := {(places[name].phase, number) for number in places[name].slices}):
            reasons[name] = "a scan with more images has the same slice and phase"
        else:
            taken |= own
    notes = [f"Left out {name}, as {reason}." for name, reason in reasons.items()]
    return {name: one for name, one in series.items() if name not in reasons}, notes
