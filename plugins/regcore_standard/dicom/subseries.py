"""Subseries: the parts of a DICOM series that have one contrast and one field of view."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from statistics import median
from typing import Literal

import attrs
import numpy as np

from regcore import Array

from .images import Contrast, FieldOfView, File, Image, grouped

Kind = Literal["cine", "diffusion", "time series", "volume"]

LONGEST_BEAT_MS = 2500.0


def by_position(images: Sequence[Image], normal: Array) -> list[list[Image]]:
    """Group images into slices, in order along a normal."""
    depths = np.array([image.centre for image in images]) @ normal
    order = np.argsort(depths, kind="stable")
    apart = np.diff(depths[order]) > 0.1 * images[0].thickness
    return [[images[n] for n in group] for group in np.split(order, np.flatnonzero(apart) + 1)]


@attrs.frozen(kw_only=True, eq=False)
class Subseries:
    study: str
    images: list[Image]

    @cached_property
    def contrast(self) -> Contrast:
        return attrs.evolve(self.images[0].contrast, derived=all(image.contrast.derived for image in self.images))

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
        triggers = [image.trigger_ms for image in fullest if image.trigger_ms is not None]
        clocks = [image.time_of_day_s for image in fullest]
        span_ms = float(np.ptp(triggers)) if triggers else 0.0
        # Perfusion and mapping take one image a beat, at nearly the same delay.
        beat_by_beat = span_ms < 100 and np.ptp(clocks) > LONGEST_BEAT_MS / 1000
        return "cine" if 0 < span_ms < LONGEST_BEAT_MS and not beat_by_beat else "time series"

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
        file, contrast = image.file, image.contrast
        if image.encoding:  # A trace image stays with the frames that it was derived from.
            contrast = attrs.evolve(contrast, derived=False)
        uid = file.series_uid if file.series in telling else ""
        parts = found[study_of[file], file.series, uid, file.description, contrast]
        if part := next((part for part in parts if part.fov.matches(image.fov)), None):
            part.images.append(image)
        else:
            parts.append(Subseries(study=study_of[file], images=[image]))
    return [part for parts in found.values() for part in parts]


def _study_namer(images: Sequence[Image]) -> dict[File, str]:
    """Each file's study: by UID, or by date where an anonymiser has given every slice a UID of its own."""
    studies = grouped(images, lambda image: image.file.study_uid)
    scattered = len(studies) > 2 and all(
        len({image.file for image in study}) == 1 or len({image.origin for image in study}) == 1 for study in studies
    )
    return {image.file: image.file.date if scattered else image.file.study_uid for image in images}
