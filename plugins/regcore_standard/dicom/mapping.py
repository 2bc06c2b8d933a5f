"""The frames of a mapping scan, and the times that a map is fitted to."""

from collections.abc import Sequence

import numpy as np

from regcore import Array, InputError

from .images import Image
from .preparations import INVERSION, in_trigger_times, varying_times
from .scans import Scan
from .slices import ScanSlice, chronological
from .wording import counted, listed

_ACQUISITION = "acquisition_time_ms"


def arrange_preparations(scan: Scan, slices: Sequence[ScanSlice]) -> tuple[list[ScanSlice], list[str]]:
    """Slices whose frames are in the order in which the scanner numbered them, which a user's own list follows."""
    fullest = max(slices, key=lambda one: len(one.images))
    for one in slices:
        if len(one.images) < len(fullest.images):
            raise InputError(
                f"{one} of scan {scan.key} has {counted(len(one.images), 'frame')}, and {fullest} has "
                f"{len(fullest.images)}. Export it again, or read one slice at a time, as with "
                f"--series {scan.key}:{fullest.index}"
            )
    when = chronological(scan.images)
    ordered = [
        ScanSlice(one.index, sorted(one.images, key=lambda p: (p.file.series, p.instance, p.frame, when(p))))
        for one in slices
    ]
    return ordered, ["The frames are in the order of their instance numbers."]


def preparation_table(scan: Scan, slices: Sequence[ScanSlice]) -> tuple[dict[str, Array], list[str]]:
    """The facts that `DicomReader` lists, (F,) or where the slices differ (F, Z), and notes that give them."""
    own = [_times_of(scan, one.images) for one in slices]
    facts, notes = {}, []
    for fact in dict.fromkeys(fact for times in own for fact in times):
        table = np.column_stack([times.get(fact, np.full(len(slices[0].images), np.nan)) for times in own])
        alike = np.allclose(table, table[:, :1], rtol=0, atol=0.005, equal_nan=True)
        facts[fact] = table[:, 0] if alike else table
        if fact != _ACQUISITION:
            words = fact.removesuffix("_ms").replace("_", " ").replace("t2", "T2")
            times = ", ".join("none" if np.isnan(ms) else f"{ms:g}" for ms in table[:, 0])
            whose = "" if alike else f" differ from slice to slice, and in slice {slices[0].index}"
            notes.append(f"The frames' {words}s{whose} are {times} ms.")
    if borrowed := [one.index for one in slices if in_trigger_times(one.images)]:
        which = f" of slice {listed(borrowed)}" if len(borrowed) < len(slices) else ""
        notes.append(f"The inversion times{which} are the trigger times (0018,1060), as no other element has them.")
    if not notes:
        notes.append(
            "The headers state no inversion, preparation or echo time that differs between the frames. Take the "
            "times from the protocol, or export the series again with its private elements and comments."
        )
    return facts, notes


def _times_of(scan: Scan, images: Sequence[Image]) -> dict[str, Array]:
    times = varying_times(images)
    if (borrowed := in_trigger_times(images)) or scan.kind == "cine":
        times[INVERSION if borrowed else "trigger_time_ms"] = np.array([image.trigger_ms or 0.0 for image in images])
    when = chronological(scan.images)
    clocks_s = np.array([when(image)[0] for image in images])
    return times | ({_ACQUISITION: (1000 * (clocks_s - clocks_s.min())).round(3)} if np.ptp(clocks_s) else {})
