"""From several inputs to the series that they make. Converters write a file for each slice, phase or repeat."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import attrs
import numpy as np

from regcore import InputError, Series, Study, joined
from regcore_standard.formats.stacking import in_one_plane, with_slices_stacked
from regcore_standard.numerics.copies import has_noise

SCAN = "scan"
"""The fact that numbers the scans of which a diffusion series was joined. Each may have a gain of its own."""

_FEWEST_PHASES = 3  # two files are a pair, in the user's order


def assemble_study(parts: Sequence[Series]) -> Study:
    """What several inputs hold: one series, or one for each plane, named for its first input from `file-1` on.

    A series that is given twice is used once, single frames go by their trigger times, and parallel slices are stacked.
    """
    named, notes = _without_copies(_with_phases_gathered({f"file-{n}": part for n, part in enumerate(parts, 1)}))
    moving = {name: part for name, part in named.items() if len(part) > 1}
    if len(moving) > 1 and not _can_join(list(moving.values())):
        notes += [f"Left out {name}, which has one frame." for name in named if name not in moving]
        found = with_slices_stacked(moving)
        if len(found) > 1:
            return Study(series=found, main=next(iter(found)), notes=tuple(notes))
        named = found
    return Study.of(joined_scans(list(named.values())).with_notes(*notes))


def joined_scans(parts: Sequence[Series]) -> Series:
    """The parts' frames as one series. In diffusion, the fact `scan` tells whose each is."""
    if len(parts) == 1:
        return parts[0]
    numbered, first = [], 0
    for part in parts:
        scans = first + np.asarray(part.facts.get(SCAN, np.zeros(len(part))))
        numbered.append(attrs.evolve(part, facts={**part.facts, SCAN: scans}))
        first = scans.max() + 1
    return joined(numbered if all("bvalue" in part.facts for part in parts) else list(parts))


def are_phases(parts: Sequence[Series]) -> bool:
    """Whether they are single frames with trigger times, as dcm2niix writes a Philips cine."""
    timed = all(len(part) == 1 and "trigger_time_ms" in part.facts and "bvalue" not in part.facts for part in parts)
    return timed and len({_trigger_ms(part) for part in parts}) >= _FEWEST_PHASES


def _trigger_ms(part: Series) -> float:
    return float(part.facts["trigger_time_ms"][0])


def _with_phases_gathered(parts: dict[str, Series]) -> dict[str, Series]:
    if not are_phases(list(parts.values())):
        return parts
    groups: dict[str, list[Series]] = {}
    for name, part in parts.items():
        groups.setdefault(next((own for own in groups if parts[own].grid.matches(part.grid)), name), []).append(part)
    if any(len(set(map(_trigger_ms, group))) < len(group) for group in groups.values()) or len(groups) == len(parts):
        return parts
    gathered = {name: joined(sorted(group, key=_trigger_ms)) for name, group in groups.items()}
    note = "The files are in the order of their trigger times."
    return {
        name: attrs.evolve(series, times_s=series.facts["trigger_time_ms"] / 1000).with_notes(note)
        for name, series in gathered.items()
    }


def _without_copies(parts: dict[str, Series]) -> tuple[dict[str, Series], list[str]]:
    copies = {}
    for (first, one), (second, other) in combinations([item for item in parts.items() if len(item[1]) > 1], 2):
        if second in copies or len(one) != len(other) or not all(map(np.array_equal, one.frames, other.frames)):
            continue
        facts = one.facts.keys() & other.facts.keys()
        if one.grid.matches(other.grid):
            if all(np.array_equal(one.facts[name], other.facts[name], equal_nan=True) for name in facts):
                copies[second] = f"Left out {second}, which holds the same images as {first}."
        elif has_noise(one.frames[0]):
            raise InputError(
                f"{first} and {second} (counted as given) hold the same images at different positions, so one of "
                "them is misplaced. Convert them again"
            )
    return {name: part for name, part in parts.items() if name not in copies}, list(copies.values())


def _can_join(parts: Sequence[Series]) -> bool:
    first = parts[0].grids[0]
    grids = [part.grids[0] for part in parts]
    return all(grid.ndim == first.ndim and (grid.ndim == 3 or in_one_plane(first, grid)) for grid in grids)
