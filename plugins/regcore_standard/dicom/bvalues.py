"""The gradient table of a diffusion scan, with the corrections that a stimulated echo (STEAM) needs.

STEAM diffuses for one heartbeat, so b = nominal b × R–R interval / assumed interval.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import attrs
import numpy as np

from regcore import Array, InputError

from .diffusion import encoding_of, nominal_table
from .images import Image, grouped
from .scans import Scan
from .slices import LPS_TO_RAS, ScanSlice
from .wording import counted

PulseSequence = Literal["auto", "steam", "spin-echo"]

ASSUMED_RR_MS = 1000.0
PLAUSIBLE_RR_MS = (200.0, 3000.0)
NOMINAL_ZERO_S_MM2 = 1.0
BEATS_PER_STEAM_IMAGE = 2
STEADY_RHYTHM = (0.7, 1.35)
"""Of the usual gap between images. A missed trigger makes it 1.5, and a pause for breath more."""


@attrs.frozen(kw_only=True)
class SequenceOptions:
    """What the user says of the sequence, in place of the headers."""

    sequence: PulseSequence = "auto"
    spoiler_s_mm2: float | None = None
    assumed_rr_ms: float | None = None


def gradient_table(
    scan: Scan, slices: Sequence[ScanSlice], options: SequenceOptions, study: Sequence[Image]
) -> tuple[dict[str, Array], list[str]]:
    """The facts that `DicomReader` lists, and notes on what was applied. `study` has all the folder's images."""
    table = nominal_table(slices[0].images)
    bvalues, directions = table[:, 0], table[:, 1:]
    shown, images = scan.main.steam, [image for one in slices for image in one.images]
    steam = options.sequence == "steam" or (options.sequence == "auto" and shown)
    unknown = options.sequence == "auto" and not shown and not any(encoding_of(p).spin_echo for p in images)
    if not steam and (options.spoiler_s_mm2 is not None or options.assumed_rr_ms is not None):
        raise InputError(
            f"the spoiler and the assumed R–R interval apply to STEAM, and scan {scan.key} is not read as such. "
            "Add --sequence steam, or leave them out"
        )
    facts = {}
    numbers, scans = np.unique([image.file.series for image in slices[0].images], return_inverse=True)
    if len(numbers) > 1:
        facts["scan"] = scans.astype(float)
    if gated := all(image.trigger_ms is not None for image in images):
        facts["trigger_time_ms"] = np.mean([[image.phase for image in one.images] for one in slices], axis=0)
    timed = _intervals_from_times(scan, study) if steam or (unknown and gated) else {}
    intervals = [_intervals_ms(one.images, timed) for one in slices]
    known = all(rr.all() for rr, _ in intervals)
    if known and (steam or not any(guessed for _, guessed in intervals)):
        facts["rr_interval_ms"] = np.mean([rr for rr, _ in intervals], axis=0)
    per_slice = [_steam_bvalues(one.images, rr, options) for one, (rr, _) in zip(slices, intervals, strict=True)]
    corrected = np.array([values for values, _ in per_slice])
    if steam:
        _require_one_table(scan, slices, corrected, known=known)
        bvalues, applied = corrected.mean(axis=0), per_slice[0][1] + intervals[0][1]
        notes = [f"STEAM, as {'the headers show' if shown else 'stated by option'}: {'; '.join(applied)}."]
        # The spoiler plays on all three axes at once, and scanners give it no direction.
        spoiled = (table[:, 0] < NOMINAL_ZERO_S_MM2) & (bvalues > 0) & ~directions.any(axis=1)
        if spoiled.any():
            diagonal = images[0].fov.axes.sum(axis=0)
            directions[spoiled] = diagonal / np.linalg.norm(diagonal)
            notes.append("The spoiler's direction is taken as the diagonal of the image axes.")
    elif unknown:
        notes = ["Nothing in the headers shows STEAM, so b-values are used as stored. If it is, add --sequence steam."]
        facts |= {"bvalue_if_steam": corrected.mean(axis=0)} if known else {}
    else:
        how = "the headers show" if options.sequence == "auto" else f"stated by option{' against the headers' * shown}"
        notes = [f"Spin echo, as {how}: b-values are used as stored."]
    directions[bvalues == 0] = 0
    return {"bvalue": bvalues, "direction": directions @ LPS_TO_RAS, **facts}, notes


def _require_one_table(scan: Scan, slices: Sequence[ScanSlice], bvalues: Array, *, known: bool) -> None:
    if not known:
        raise InputError(
            f"scan {scan.key} is STEAM, whose b-values depend on the R–R interval, and its headers state none in "
            "(0018,1062), nor acquisition times that give it. To use the b-values as stored, as for a phantom, "
            "add --sequence spin-echo"
        )
    if (np.ptp(bvalues, axis=0) > 0.01 * bvalues.max(axis=0)).any():
        raise InputError(
            f"the {len(slices)} slices of STEAM scan {scan.key} were taken at different R–R intervals, so "
            f"they share no b-values. Read one at a time, from --series {scan.key}:{slices[0].index} "
            f"to --series {scan.key}:{slices[-1].index}"
        )


def _plausible(rr_ms: float | None) -> bool:
    return rr_ms is not None and PLAUSIBLE_RR_MS[0] <= rr_ms <= PLAUSIBLE_RR_MS[1]


def _intervals_from_times(scan: Scan, study: Sequence[Image]) -> dict[Image, float]:
    """Half the time since the image before, in ms, whichever slice or phase of the series that was of."""
    halves: dict[Image, float] = {}
    ours = (image for image in study if image.file.series in scan.numbers and not encoding_of(image).trace)
    for series in grouped(ours, lambda image: (image.file.study_uid, image.file.series)):
        moments = grouped(sorted(series, key=lambda image: image.time_of_day_s), lambda image: image.time_of_day_s)
        # Slices or frames that share a time are stamped by the volume or the series, which tells no interval.
        if all(len({(image.origin, image.encoding) for image in moment}) == 1 for moment in moments):
            for before, after in pairwise(moments):
                gap_ms = 1000 * (after[0].time_of_day_s - before[0].time_of_day_s)
                halves |= dict.fromkeys(after, gap_ms / BEATS_PER_STEAM_IMAGE)
    return {image: rr for image, rr in halves.items() if _plausible(rr)}


def _intervals_ms(images: Sequence[Image], timed: dict[Image, float]) -> tuple[Array, list[str]]:
    """(F,) R–R intervals, all 0 if none is known, and how the missing ones were found."""
    rr = np.array([image.rr_ms if _plausible(image.rr_ms) else np.nan for image in images], dtype=float)
    guesses = np.array([timed.get(image, np.nan) for image in images])
    evidence = guesses if np.isnan(rr).all() else rr
    if np.isnan(evidence).all():
        return np.zeros(len(images)), []
    usual = np.nanmedian(evidence)
    estimated = np.isnan(rr) & (guesses > STEADY_RHYTHM[0] * usual) & (guesses < STEADY_RHYTHM[1] * usual)
    rr[estimated] = guesses[estimated]
    unknown = np.isnan(rr)
    rr[unknown] = usual
    ways = {
        "half the time since the image before stands in for {} without an interval": estimated.sum(),
        "the median interval stands in for {} without one": unknown.sum(),
    }
    return rr, [way.format(counted(int(count), "frame")) for way, count in ways.items() if count]


def _steam_bvalues(images: Sequence[Image], rr: Array, options: SequenceOptions) -> tuple[Array, list[str]]:
    stated = [encoding_of(image).assumed_rr_ms for image in images]
    assumed = np.array([options.assumed_rr_ms or (ms if _plausible(ms) else ASSUMED_RR_MS) for ms in stated])
    applied = [f"every b-value is scaled by its R–R interval ({_span(rr)} ms) over the assumed {_span(assumed)} ms"]
    bvalues = nominal_table(images)[:, 0]
    zero = bvalues < NOMINAL_ZERO_S_MM2
    spoilers = np.array([encoding_of(image).spoiler for image in images], dtype=float)
    if options.spoiler_s_mm2 is not None:
        spoilers[:] = options.spoiler_s_mm2
    if zero.any() and np.isnan(spoilers).all():
        applied.append("no spoiler weighting is stated, so b = 0 stays 0 (the option spoiler_s_mm2 sets one)")
    elif zero.any():
        bvalues[zero] = np.nan_to_num(spoilers, nan=float(np.nanmedian(spoilers)))[zero]
        applied.append(f"the nominal b = 0 carries the spoiler's {np.median(bvalues[zero]):g} s/mm²")
    return bvalues * rr / assumed, applied


def _span(values: Array) -> str:
    return " to ".join(dict.fromkeys([f"{values.min():.0f}", f"{values.max():.0f}"]))
