"""A stack's images put right, where slices were stored out of order or triggered out of phase.

A series always stays as it was read. The segmenter records the order among its facts, and whoever measures the heart
asks for the series in that order.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar, cast

import attrs
import numpy as np

from regcore import Array, Series

PRESENCE = "slice_presence"
"""A segmenter's fact: (F, Z) how likely each slice is to be in the left ventricle."""
CERTAINTY = "outline_certainty"
"""A segmenter's fact: (F,) how sure it is of the wall, from 0 to 1."""

_SLICES, _LAGS = "scanned_slice", "slice_lag"

Frames = TypeVar("Frames", bound=Sequence[Array] | Array)


@attrs.frozen(eq=False)
class Ordering:
    slices: Array
    """(Z,) which of the stored slices belongs in each place."""
    lags: Array
    """(Z,) by how many frames the slice in each place lags behind the rest."""

    @classmethod
    def of(cls, series: Series) -> Ordering:
        count = series.grid.shape[series.grid.slice_axis]
        slices, lags = (series.facts.get(name, np.empty((1, 0)))[0] for name in (_SLICES, _LAGS))
        return cls(slices, lags) if len(slices) == count else cls(np.arange(count), np.zeros(count, int))

    def __bool__(self) -> bool:
        """Whether it changes anything."""
        return bool(self.lags.any() or (np.diff(self.slices) != 1).any())

    def facts(self, frame_count: int) -> dict[str, Array]:
        both = {_SLICES: self.slices, _LAGS: self.lags} if self else {}
        return {name: np.tile(values, (frame_count, 1)) for name, values in both.items()}

    def mended(self, frames: Frames, axis: int = 0) -> Frames:
        """F arrays, from those that were stored, whose slices lie along `axis`."""
        if not self:
            return frames
        return cast(Frames, np.stack([self.mended_frame(frames, frame, axis) for frame in range(len(frames))]))

    def mended_frame(self, frames: Sequence[Array] | Array, frame: int, axis: int) -> Array:
        places = zip((frame + self.lags) % len(frames), self.slices, strict=True)
        return np.stack([frames[own][(slice(None),) * axis + (index,)] for own, index in places], axis)

    @property
    def inverse(self) -> Ordering:
        """Its `mended` gives the images back in the order in which they were stored."""
        return Ordering(back := self.slices.argsort(), -self.lags[back])

    @property
    def notes(self) -> list[str]:
        (late,), notes = np.nonzero(self.lags), []
        if (np.diff(self.slices) != 1).any():
            notes.append(f"The slices are stored out of order, and are taken in the order {self.slices.tolist()}.")
        if len(late):
            each = ", ".join(f"{self.slices[index]} by {self.lags[index]:+d}" for index in late)
            notes.append(f"Slices that are out of phase with the rest are shifted by whole frames: slice {each}.")
        files = (
            "The report, the motion and registered.nii.gz show the slices put right; input/ and maps/labels.nii.gz "
            "keep them as they were stored. --set segmenter.reorder=false leaves them alone."
        )
        return [*notes, files] if notes else []


def presence_of(series: Series) -> Array:
    """(F, Z) the fact `PRESENCE`, and 1 where the series has none."""
    certain = np.ones((len(series), series.grid.shape[series.grid.slice_axis]))
    return own if (own := series.facts.get(PRESENCE, certain)).shape == certain.shape else certain


def mended(series: Series) -> Series:
    """The series in its `Ordering`, with its labels. A slice that was drawn in another phase has the segmenter's."""
    labels, found, axis = series.labels, series.segmentation, series.grid.slice_axis
    if not (ordering := Ordering.of(series)) or labels is None or found is None:
        return series
    numbers = np.zeros(256, labels.values.dtype)
    for name in labels.names.keys() & found.names.keys():
        numbers[found.names[name]] = labels.names[name]
    drawn = {series.reference: labels.values, **labels.other_frames}
    every = [drawn[frame] if frame in drawn else numbers[values] for frame, values in enumerate(found.values)]
    drawn = {frame: ordering.mended_frame(every, frame, axis) for frame in drawn}
    segments = None if labels.segments is None else labels.segments.take(ordering.slices, axis)
    spare = None if found.spare is None else ordering.mended(found.spare, axis)
    return attrs.evolve(
        series,
        frames=ordering.mended(series.frames, axis),
        labels=attrs.evolve(labels, values=drawn.pop(series.reference), other_frames=drawn, segments=segments),
        segmentation=attrs.evolve(found, values=ordering.mended(found.values, axis), spare=spare),
        facts={
            name: ordering.mended(values) if name == PRESENCE else values
            for name, values in series.facts.items()
            if name not in (_SLICES, _LAGS)
        },
    )
