"""Subseries: the parts of a DICOM series that have one contrast and one field of view."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from statistics import median
from typing import Literal

import attrs
import numpy as np

from regcore import Array

from .images import Contrast, FieldOfView, File, Image, grouped
from .preparations import is_mapping, named_as_mapping

Kind = Literal["cine", "diffusion", "mapping", "time series", "volume"]

LONGEST_BEAT_MS = 2500.0
TRIGGER_JITTER_MS = 15.0
SAME_CARDIAC_PHASE_MS = 150.0
TENSOR_DIRECTIONS = 6
FEWEST_MAPPING_TIMES = 3  # Two echoes are in and out of phase, and two inversion times a second try.
_SLOWEST_CINE_MS = 200.0  # from frame to frame; one image a beat is slower at any heart rate
_FEWEST_REAL_TIME_FRAMES = 8


def by_position(images: Sequence[Image], normal: Array) -> list[list[Image]]:
    """Group images into slices, in order along a normal."""
    depths = np.array([image.centre for image in images]) @ normal
    order = np.argsort(depths, kind="stable")
    apart = np.diff(depths[order]) > 0.1 * images[0].thickness
    return [[images[n] for n in group] for group in np.split(order, np.flatnonzero(apart) + 1)]


def without_pause(times_ms: Sequence[float] | Array) -> bool:
    """Whether many images follow one another at a cine's rate, as in real time."""
    steps = np.diff(np.sort(times_ms))
    if len(times_ms) < _FEWEST_REAL_TIME_FRAMES or steps.min() <= 0:
        return False
    return bool(np.median(steps) <= _SLOWEST_CINE_MS and steps.max() < 2.5 * np.median(steps))


@attrs.frozen(kw_only=True, eq=False)
class Subseries:
    study: str
    images: list[Image]
    coil: str = ""
    echo: int = 0
    """Counted from 1, where only the echo times tell the echoes apart."""

    @cached_property
    def contrast(self) -> Contrast:
        first, derived = self.images[0].contrast, all(image.contrast.derived for image in self.images)
        echo = self.echo or min(image.contrast.echo for image in self.images)
        return attrs.evolve(first, derived=derived, coil=self.coil, echo=echo)

    @property
    def file(self) -> File:
        return self.images[0].file

    @property
    def fov(self) -> FieldOfView:
        return self.images[0].fov

    @cached_property
    def slices(self) -> list[list[Image]]:
        return by_position(self.images, self.fov.axes[2])

    @cached_property
    def kind(self) -> Kind:
        if any(image.encoding and not image.encoding.trace for image in self.images):
            return "diffusion"
        if median(map(len, self.slices)) <= 1:
            return "volume"
        fullest = max(self.slices, key=len)
        if is_mapping(fullest):
            return "mapping"
        if len({image.phase_percent for image in fullest}) > 1:
            return "cine"
        triggers = [image.trigger_ms for image in fullest if image.trigger_ms is not None]
        clocks = [image.time_of_day_s for image in fullest]
        span_ms = float(np.ptp(triggers)) if triggers else 0.0
        # Perfusion and mapping take one image a beat, at nearly the same delay.
        beat_by_beat = span_ms < 100 and np.ptp(clocks) > LONGEST_BEAT_MS / 1000
        if TRIGGER_JITTER_MS < span_ms < LONGEST_BEAT_MS and not beat_by_beat:
            return "cine"
        runs_on = span_ms >= LONGEST_BEAT_MS and np.median(np.diff(np.unique(triggers))) <= _SLOWEST_CINE_MS
        real_time = runs_on or without_pause([1000 * clock for clock in clocks])
        return "cine" if real_time and fullest[0].contrast.modality == "MR" else "time series"

    @cached_property
    def steam(self) -> bool:
        return any(image.encoding and image.encoding.steam for image in self.images)

    @cached_property
    def trigger_ms(self) -> float:
        return median(image.trigger_ms or 0.0 for image in self.images)


def find_subseries(images: Sequence[Image]) -> list[Subseries]:
    study_of = _study_namer(images)
    # Some anonymisers give every file a series UID of its own, and then it tells nothing.
    files_of = Counter((file.series, file.series_uid) for file in {image.file for image in images})
    telling = {series for (series, _), count in files_of.items() if count > 1}
    found: dict[tuple[object, ...], list[Subseries]] = defaultdict(list)
    for image in images:
        file, contrast = image.file, attrs.evolve(image.contrast, echo=0)
        if image.encoding:  # A trace image stays with the frames that it was derived from.
            contrast = attrs.evolve(contrast, derived=False)
        uid = file.series_uid if file.series in telling else ""
        parts = found[study_of[file], file.series, uid, file.description, contrast]
        if part := next((part for part in parts if part.fov.matches(image.fov)), None):
            part.images.append(image)
        else:
            parts.append(Subseries(study=study_of[file], images=[image]))
    parts = [part for parts in found.values() for part in parts]
    for split in (_by_echo_number, _by_coil, _by_echo_time, _by_cardiac_phase):
        parts = [piece for part in parts for piece in split(part) or [part]]
    return parts


def _by_coil(part: Subseries) -> list[Subseries]:
    coils = _repeats(part.images, lambda image: image.coil)
    return [attrs.evolve(part, images=images, coil=images[0].coil or "unnamed") for images in coils]


def _one_for_each_echo(part: Subseries) -> bool:
    """As in a mapping series."""
    return all(len({image.echo_ms for image in one}) == len(one) for one in part.slices)


def _by_echo_number(part: Subseries) -> list[Subseries]:
    echoes = grouped(part.images, lambda image: image.contrast.echo)
    if len(echoes) >= FEWEST_MAPPING_TIMES and _one_for_each_echo(part):
        return []
    return [attrs.evolve(part, images=images) for images in echoes]


def _by_echo_time(part: Subseries) -> list[Subseries]:
    if _one_for_each_echo(part) or named_as_mapping(part.images[0]):
        return []
    echoes = sorted(_repeats(part.images, lambda image: round(image.echo_ms, 1)), key=lambda images: images[0].echo_ms)
    return [attrs.evolve(part, images=images, echo=number) for number, images in enumerate(echoes, 1)]


def _repeats(images: list[Image], key: Callable[[Image], Hashable]) -> list[list[Image]]:
    """The images by key, if each key has as many of every slice, to within a lost file; otherwise nothing."""
    groups = grouped(images, key)
    counts = Counter((image.origin, key(image)) for image in images)
    complete = len(counts) == len(groups) * len({image.origin for image in images})
    return groups if len(groups) > 1 and complete and np.ptp(list(counts.values())) <= 1 else []


def _by_cardiac_phase(part: Subseries) -> list[Subseries]:
    """Diffusion images by clusters of trigger times. A cluster that is too small for a tensor is a mis-trigger."""
    triggers = np.sort([image.trigger_ms or 0.0 for image in part.images])
    if part.kind != "diffusion" or triggers[-1] > LONGEST_BEAT_MS:
        return []
    clusters = np.split(triggers, np.flatnonzero(np.diff(triggers) >= SAME_CARDIAC_PHASE_MS) + 1)
    centres = [median(times) for times in clusters if len(times) >= TENSOR_DIRECTIONS * len(part.slices)]
    if len(centres) < 2:
        return []
    phases = grouped(part.images, lambda image: min(centres, key=lambda centre: abs(centre - image.phase)))
    return [attrs.evolve(part, images=images) for images in phases]


def _study_namer(images: Sequence[Image]) -> dict[File, str]:
    """Each file's study: by UID, or by date where an anonymiser has given every slice a UID of its own."""
    studies = grouped(images, lambda image: image.file.study_uid)
    scattered = len(studies) > 2 and all(
        len({image.file for image in study}) == 1 or len({image.origin for image in study}) == 1 for study in studies
    )
    return {image.file: image.file.date if scattered else image.file.study_uid for image in images}
