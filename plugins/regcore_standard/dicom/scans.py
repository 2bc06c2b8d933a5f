"""Sort planes into scans: the things that can be read as one series of frames.

A run is the part of one DICOM series that has one contrast and one lattice. A scan is one run, or
several that belong together: the slices of a stack, a slice's rescans, a diffusion scan's repetitions.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from statistics import median
from typing import Literal

import attrs
import numpy as np

from .plane import Array, Contrast, File, Lattice, Plane

Kind = Literal["cine", "diffusion", "time series", "volume"]

PARALLEL_DEGREES = 2.0
LONGEST_BEAT_MS = 2500.0
SAME_CARDIAC_PHASE_MS = 150.0
SAME_ECHO_MS = 0.5


def by_position(planes: Sequence[Plane], normal: Array) -> list[list[Plane]]:
    """Group planes into slices, in order along a normal."""
    depths = np.array([plane.origin + plane.lattice.to_centre for plane in planes]) @ normal
    order = np.argsort(depths, kind="stable")
    apart = np.diff(depths[order]) > 0.1 * planes[0].thickness
    return [[planes[n] for n in group] for group in np.split(order, np.flatnonzero(apart) + 1)]


@attrs.frozen(kw_only=True, eq=False)
class Run:
    study: str
    contrast: Contrast
    planes: list[Plane]

    @property
    def file(self) -> File:
        return self.planes[0].file

    @property
    def lattice(self) -> Lattice:
        return self.planes[0].lattice

    @cached_property
    def slices(self) -> list[list[Plane]]:
        return by_position(self.planes, self.lattice.axes[2])

    @cached_property
    def kind(self) -> Kind:
        if any(plane.encoding and not plane.encoding.trace for plane in self.planes):
            return "diffusion"
        if median(map(len, self.slices)) <= 1:
            return "volume"
        fullest = max(self.slices, key=len)
        triggers = [plane.trigger_ms for plane in fullest if plane.trigger_ms is not None]
        clocks = [plane.clock_s for plane in fullest]
        span_ms = float(np.ptp(triggers)) if triggers else 0.0
        # Perfusion and mapping take one image a beat, at nearly the same delay.
        beat_by_beat = span_ms < 100 and np.ptp(clocks) > LONGEST_BEAT_MS / 1000
        return "cine" if 0 < span_ms < LONGEST_BEAT_MS and not beat_by_beat else "time series"

    @cached_property
    def steam(self) -> bool:
        return any(plane.encoding and plane.encoding.steam for plane in self.planes)

    @cached_property
    def trigger_ms(self) -> float:
        return median(plane.trigger_ms or 0.0 for plane in self.planes)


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
    groups = join(_runs(planes))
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
    """Group the runs that make one scan."""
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
        parallel = run.lattice.degrees_from(main.lattice.axes[2]) < PARALLEL_DEGREES
        return same_lattice or (parallel and len(run.slices) == 1)
    return same_lattice and len(main.slices) == 1


def _tiebreak(run: Run) -> tuple[object, ...]:
    """An order for runs of one series number that owes nothing to file names."""
    first = min((plane.instance, plane.frame, plane.origin) for plane in run.planes)
    return run.study, run.contrast.component != "magnitude", first, str(run.contrast), run.file.series_uid


def _runs(planes: Sequence[Plane]) -> list[Run]:
    study_of = _study_namer(planes)
    # Some anonymisers give every file a series UID of its own, and then it tells nothing.
    files_of = Counter((file.series, file.series_uid) for file in {plane.file for plane in planes})
    telling = {series for (series, _), count in files_of.items() if count > 1}
    found: dict[tuple[object, ...], list[Run]] = defaultdict(list)
    for plane in planes:
        file, contrast = plane.file, plane.contrast
        if plane.encoding:  # A trace image stays with the frames that it was derived from.
            contrast = attrs.evolve(contrast, derived=False)
        uid = file.series_uid if file.series in telling else ""
        runs = found[study_of[file], file.series, uid, file.description, contrast]
        if run := next((run for run in runs if run.lattice.matches(plane.lattice)), None):
            run.planes.append(plane)
        else:
            runs.append(Run(study=study_of[file], contrast=contrast, planes=[plane]))
    return [run for runs in found.values() for run in runs]


def _study_namer(planes: Sequence[Plane]) -> dict[File, str]:
    """Each file's study: by UID, or by date where an anonymiser has given every slice a UID of its own."""
    studies: dict[str, list[Plane]] = defaultdict(list)
    for plane in planes:
        studies[plane.file.study_uid].append(plane)
    scattered = len(studies) > 2 and all(
        len({plane.file for plane in study}) == 1 or len({plane.origin for plane in study}) == 1
        for study in studies.values()
    )
    return {plane.file: plane.file.date if scattered else plane.file.study_uid for plane in planes}
