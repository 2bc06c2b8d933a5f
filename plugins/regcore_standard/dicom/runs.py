"""Runs: the parts of a DICOM series that have one contrast and one lattice."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from statistics import median
from typing import Literal

import attrs
import numpy as np

from .plane import Array, Contrast, File, Lattice, Plane

Kind = Literal["cine", "diffusion", "time series", "volume"]

LONGEST_BEAT_MS = 2500.0


def by_position(planes: Sequence[Plane], normal: Array) -> list[list[Plane]]:
    """Group planes into slices, in order along a normal."""
    depths = np.array([plane.centre for plane in planes]) @ normal
    order = np.argsort(depths, kind="stable")
    apart = np.diff(depths[order]) > 0.1 * planes[0].thickness
    return [[planes[n] for n in group] for group in np.split(order, np.flatnonzero(apart) + 1)]


@attrs.frozen(kw_only=True, eq=False)
class Run:
    study: str
    planes: list[Plane]

    @cached_property
    def contrast(self) -> Contrast:
        return attrs.evolve(self.planes[0].contrast, derived=all(plane.contrast.derived for plane in self.planes))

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


def find_runs(planes: Sequence[Plane]) -> list[Run]:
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
            runs.append(Run(study=study_of[file], planes=[plane]))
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
