"""Scans: the things that can be read as one series of frames.

A scan is one run, or several that belong together: the slices of a stack, a slice's rescans, a
diffusion scan's repetitions.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import attrs
import numpy as np

from .plane import Plane
from .runs import Kind, Run, by_position, find_runs
from .stacks import separate_stacks

PARALLEL_DEGREES = 2.0
SAME_CARDIAC_PHASE_MS = 150.0
SAME_ECHO_MS = 0.5


@attrs.frozen(kw_only=True, eq=False)
class Scan:
    key: str
    """What `inspect` prints and the `series` option takes."""
    runs: list[Run]

    @property
    def main(self) -> Run:
        """The run that the others were matched to."""
        return self.runs[0]

    @property
    def kind(self) -> Kind:
        return self.main.kind

    @cached_property
    def planes(self) -> list[Plane]:
        return [plane for run in self.runs for plane in run.planes]

    @cached_property
    def numbers(self) -> list[int]:
        return sorted({run.file.series for run in self.runs})

    @cached_property
    def slices(self) -> list[list[Plane]]:
        return by_position(self.planes, self.main.lattice.axes[2])


def find_scans(planes: Sequence[Plane]) -> list[Scan]:
    """The scans among some planes, in order of series number, each with a key of its own."""
    groups = [
        stack
        for runs in join(find_runs(planes))
        for stack in (separate_stacks(runs) if runs[0].kind == "cine" else [runs])
    ]
    groups.sort(key=lambda runs: (min(run.file.series for run in runs), _tiebreak(runs[0])))
    stems = [_key_for(runs) for runs in groups]
    total, so_far = Counter(stems), Counter[str]()
    scans = []
    for stem, runs in zip(stems, groups, strict=True):
        so_far[stem] += 1
        scans.append(Scan(key=stem if total[stem] == 1 else f"{stem}.{so_far[stem]}", runs=runs))
    return scans


def _key_for(runs: Sequence[Run]) -> str:
    numbers = [run.file.series for run in runs]
    return f"{min(numbers)}" if min(numbers) == max(numbers) else f"{min(numbers)}-{max(numbers)}"


def join(runs: Iterable[Run]) -> list[list[Run]]:
    """Group the runs that could make one scan."""
    families: dict[tuple[object, ...], list[list[Run]]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (-len(run.slices), run.file.series, _tiebreak(run))):
        named = run.file.description if run.kind in {"volume", "time series"} else ""
        groups = families[run.study, run.contrast, run.kind, named]
        if group := next((group for group in groups if _belongs(run, group[0])), None):
            group.append(run)
        else:
            groups.append([run])
    # A cine slice that has lost all its frames but one must be missed, not taken for a still image.
    return [
        group
        for groups in families.values()
        for group in groups
        if not _adopted(group, families.get((group[0].study, group[0].contrast, "cine", ""), []))
    ]


def _adopted(still: list[Run], cines: list[list[Run]]) -> bool:
    """Add single gated images to the cine scan whose lattice they share, if there is one."""
    main = still[0]
    if main.kind != "volume" or len(main.planes) > 1 or main.planes[0].trigger_ms is None:
        return False
    for cine in cines:
        if main.lattice.matches(cine[0].lattice):
            cine.extend(still)
            return True
    return False


def _belongs(run: Run, main: Run) -> bool:
    same_lattice = run.lattice.matches(main.lattice)
    if run.kind == "diffusion":
        shift = main.lattice.axes[:2] @ np.subtract(run.planes[0].origin, main.planes[0].origin)
        return (
            same_lattice
            and (len(main.slices) == 1 or np.abs(shift).max() < min(main.lattice.spacing))
            and run.steam == main.steam
            and abs(run.planes[0].echo_ms - main.planes[0].echo_ms) < SAME_ECHO_MS
            and abs(run.trigger_ms - main.trigger_ms) < SAME_CARDIAC_PHASE_MS
        )
    if run.kind == "cine":
        # An operator may widen the field of view of one slice, or swap its phase direction.
        return run.lattice.degrees_from(main.lattice.axes[2]) < PARALLEL_DEGREES
    return same_lattice and len(main.slices) == 1


def _tiebreak(run: Run) -> tuple[object, ...]:
    """An order for runs of one series number that owes nothing to file names."""
    first = min((plane.instance, plane.frame, plane.origin) for plane in run.planes)
    return run.study, run.contrast.component != "magnitude", first, str(run.contrast), run.file.series_uid
