"""The scans that make a study with the chosen one: its other cine views, or its other diffusion slices and phases."""

import re

import attrs

from regcore import InputError

from .arrangement import Arrangement, arrange, require_undamaged
from .bvalues import SequenceOptions
from .choice import Choice, processing
from .folder import Folder
from .scans import SAME_ECHO_MS, Scan
from .slices import ordered_slices

_SAME_SEQUENCE_ECHO_RATIO = 1.4
"""Balanced cine has echo times of 1.1 to 1.7 ms, and a flow scan's magnitude images over 2."""


def companions(scans: list[Scan], chosen: Scan) -> list[Scan]:
    """The other scans of its examination that have its kind of contrast."""

    def alike(scan: Scan) -> bool:
        echo_ms, own_ms = scan.images[0].echo_ms, chosen.images[0].echo_ms
        if scan.kind == "diffusion":
            return scan.main.steam == chosen.main.steam and abs(echo_ms - own_ms) < SAME_ECHO_MS
        return scan.kind == "cine" and (not own_ms or echo_ms <= _SAME_SEQUENCE_ECHO_RATIO * own_ms)

    same = (chosen.kind, chosen.main.study, processing(chosen))
    return [s for s in scans if s is not chosen and (s.kind, s.main.study, processing(s)) == same and alike(s)]


def as_series(folder: Folder, choice: Choice, options: SequenceOptions) -> dict[str, tuple[Choice, Arrangement]]:
    """A scan as one series by name or, if its diffusion slices share no frames, b-values or spacing, as one each."""
    name = "scan-" + re.sub(r"[.,]", "_", choice.scan.key)[:40]
    try:
        return {name: (choice, arrange(folder, choice, options))}
    except InputError:
        slices = ordered_slices(choice.scan, choice.slices)
        if choice.scan.kind != "diffusion" or len(slices) == 1:
            raise
    require_undamaged(folder, choice.scan, slices, whole=choice.slices is None)
    each = {one.index: attrs.evolve(choice, slices=range(one.index, one.index + 1)) for one in slices}
    return {f"{name}-slice-{index}": (own, arrange(folder, own, options)) for index, own in each.items()}
