"""The frames of a diffusion scan, with the b-value and direction of each."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from regcore import Array, InputError

from .images import UNWEIGHTED_S_MM2, Encoding, Image
from .scans import Scan
from .slices import LPS_TO_RAS, ScanSlice, chronological
from .wording import counted

PulseSequence = Literal["auto", "steam", "spin-echo"]

ASSUMED_RR_MS = 1000.0
PLAUSIBLE_RR_MS = (200.0, 3000.0)
NOMINAL_ZERO_S_MM2 = 1.0
_UNSTATED = Encoding(bvalue=None, direction=None, trace=False, steam=False, spoiler=None)


def arrange_encodings(scan: Scan, slices: Sequence[ScanSlice]) -> tuple[list[ScanSlice], list[str]]:
    """Slices whose frames have the same encodings in the same order, without derived images."""
    when = chronological(scan.images)
    kept = [ScanSlice(one.index, sorted((p for p in one.images if not _encoding(p).trace), key=when)) for one in slices]
    dropped = sum(len(one.images) for one in slices) - sum(len(one.images) for one in kept)
    fullest = max(kept, key=lambda one: len(one.images))
    _require_gradients(scan, fullest.images, dropped)
    matched = [_matched(scan, one, fullest) for one in kept]
    notes = [f"Left out {counted(dropped, 'derived image')} (trace or ADC), which have no gradient direction."]
    return matched, notes if dropped else []


def gradient_table(
    scan: Scan, slices: Sequence[ScanSlice], sequence: PulseSequence, spoiler_s_mm2: float | None
) -> tuple[dict[str, Array], list[str]]:
    """The facts `bvalue` (F,) in s/mm² and `direction` (F, 3) in RAS, and notes on what was applied."""
    table = _nominal(slices[0].images)
    bvalues, directions = table[:, 0], table[:, 1:]
    shown = scan.main.steam
    if sequence == "steam" or (sequence == "auto" and shown):
        per_slice = [_steam_bvalues(scan, one.images, spoiler_s_mm2) for one in slices]
        stacked = np.array([values for values, _ in per_slice])
        if (np.ptp(stacked, axis=0) > 0.01 * stacked.max(axis=0)).any():
            raise InputError(
                f"the {len(slices)} slices of STEAM scan {scan.key} were taken at different R–R intervals, so "
                f"they share no b-values. Read one at a time, from --series {scan.key}:{slices[0].index} "
                f"to --series {scan.key}:{slices[-1].index}"
            )
        bvalues = stacked.mean(axis=0)
        notes = [f"STEAM, as {'the headers show' if shown else 'stated by option'}: {'; '.join(per_slice[0][1])}."]
        # The spoiler plays on all three axes at once, and scanners give it no direction.
        spoiled = (table[:, 0] < NOMINAL_ZERO_S_MM2) & (bvalues > 0) & ~directions.any(axis=1)
        if spoiled.any():
            diagonal = slices[0].images[0].fov.axes.sum(axis=0)
            directions[spoiled] = diagonal / np.linalg.norm(diagonal)
            notes.append("The spoiler's direction is taken as the diagonal of the image axes.")
    elif sequence == "spin-echo":
        notes = [f"Spin echo, as stated by option{' against the headers' * shown}: b-values are used as stored."]
    else:
        notes = ["Nothing in the headers shows STEAM, so b-values are used as stored. If it is, add --sequence steam."]
    directions[bvalues == 0] = 0
    return {"bvalue": bvalues, "direction": directions @ LPS_TO_RAS}, notes


def _encoding(image: Image) -> Encoding:
    return image.encoding or _UNSTATED  # Canon leaves every diffusion element out of its b = 0 images.


def _nominal(images: Sequence[Image]) -> Array:
    """(F, 4): the stored b-value and the LPS direction."""
    rows = [(e.bvalue or 0.0, *(e.direction or (0, 0, 0))) for e in map(_encoding, images)]
    return np.array(rows, dtype=float).reshape(-1, 4)


def _require_gradients(scan: Scan, images: Sequence[Image], dropped: int) -> None:
    remedy = "Anonymisers often remove the private tags that hold them: export it again with those kept"
    encodings = [_encoding(image) for image in images]
    if any(e.bvalue is None and e.direction for e in encodings) or all(e.bvalue is None for e in encodings):
        raise InputError(f"diffusion scan {scan.key} has images that state no b-value. {remedy}")
    if dropped and not any((e.bvalue or 0) > UNWEIGHTED_S_MM2 for e in encodings):
        raise InputError(f"the weighted images of diffusion scan {scan.key} state no gradient direction. {remedy}")


def _matched(scan: Scan, one: ScanSlice, fullest: ScanSlice) -> ScanSlice:
    """One slice's images in the order of another's encodings; repetitions keep their own order."""
    table = _nominal(one.images)
    free = np.ones(len(table), dtype=bool)
    order = []
    for frame, (bvalue, *direction) in enumerate(_nominal(fullest.images)):
        fits = free & np.isclose(table[:, 0], bvalue, rtol=1e-3, atol=1e-4)
        if bvalue > 0:
            fits &= np.abs(table[:, 1:] - direction).max(axis=1) < 5e-3
        if not fits.any():
            raise InputError(
                f"{one} of scan {scan.key} is missing frame {frame} (b = {bvalue:g} s/mm²) of {fullest}: it has "
                f"{len(table)} frames, against {len(fullest.images)}. Export it again, or read one slice "
                f"at a time, as with --series {scan.key}:{one.index}"
            )
        order.append(int(fits.argmax()))
        free[order[-1]] = False
    return ScanSlice(one.index, [one.images[n] for n in order])


def _steam_bvalues(scan: Scan, images: Sequence[Image], spoiler_s_mm2: float | None) -> tuple[Array, list[str]]:
    """A stimulated echo diffuses for one heartbeat, so its b-value is proportional to the R–R interval."""
    rr = np.array([image.rr_ms or 0.0 for image in images])
    known = (rr >= PLAUSIBLE_RR_MS[0]) & (rr <= PLAUSIBLE_RR_MS[1])
    if not known.any():
        raise InputError(
            f"scan {scan.key} is STEAM, whose b-values depend on the R–R interval, and its headers state "
            "none in (0018,1062). To use the b-values as stored, as for a phantom, add --sequence spin-echo"
        )
    rr[~known] = np.median(rr[known])
    assumed = np.array([_encoding(image).assumed_rr_ms or ASSUMED_RR_MS for image in images])
    applied = [f"every b-value is scaled by its R–R interval ({_span(rr)} ms) over the assumed {_span(assumed)} ms"]
    if not known.all():
        applied.append(f"the median interval stands in for {counted(int((~known).sum()), 'frame')} without one")
    bvalues = _nominal(images)[:, 0]
    zero = bvalues < NOMINAL_ZERO_S_MM2
    stated = [value for image in images if (value := _encoding(image).spoiler) is not None]
    if spoiler_s_mm2 is not None:
        bvalues[zero] = spoiler_s_mm2
    elif stated:
        own = np.array([_encoding(image).spoiler for image in images], dtype=float)
        bvalues[zero] = np.nan_to_num(own, nan=float(np.median(stated)))[zero]
    if zero.any() and (stated or spoiler_s_mm2 is not None):
        applied.append(f"the nominal b = 0 carries the spoiler's {np.median(bvalues[zero]):g} s/mm²")
    elif zero.any():
        applied.append("no spoiler weighting is stated, so b = 0 stays 0 (the option spoiler_s_mm2 sets one)")
    return bvalues * rr / assumed, applied


def _span(values: Array) -> str:
    return " to ".join(dict.fromkeys([f"{values.min():.0f}", f"{values.max():.0f}"]))
