"""What is registered: frames on grids, with what is known about them. Never ground truth."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regcore.data.grid import Array, Box, Grid
from regcore.errors import InputError

MAX_VOXELS = 500_000_000
MAX_FRAMES = 2_000


def check_size(name: str, shape: Sequence[int], frames: int) -> None:
    """Refuse an image past the size limit. Readers call this on the header, before they load voxels."""
    voxels = math.prod(int(size) for size in shape) * int(frames)
    if voxels > MAX_VOXELS or frames > MAX_FRAMES:
        raise InputError(
            f"{name} is too large: {voxels:,} voxels in {frames:,} frames, and the limit is "
            f"{MAX_VOXELS:,} voxels in {MAX_FRAMES:,} frames. Crop it or split it."
        )


def facts_for_json(series: Series, names: Iterable[str]) -> dict[str, list[Any]]:
    """The named facts as lists, with None for NaN. They go under `RegcoreFacts` in the `.json` beside an image."""
    facts = {name: np.asarray(series.facts[name]) for name in names}
    return {name: np.where(np.isnan(values), np.array(None), values).tolist() for name, values in facts.items()}


@attrs.frozen(eq=False)
class Labels:
    """(X, Y, Z) integer labels on the reference frame's grid, 0 for background."""

    values: Array
    names: Mapping[str, int] = attrs.field(factory=dict)
    """The value of each structure that is known by name, such as `wall`."""
    segments: Array | None = None
    """Regions to report by, such as numbered sectors, on the same grid."""
    other_frames: Mapping[int, Array] = attrs.field(factory=dict)
    """The user's labels of further frames, numbered like `values`."""
    automatic: bool = False
    """Whether `values` are a segmenter's, and not the user's."""


@attrs.frozen(eq=False, kw_only=True)
class Segmentation:
    """What a segmenter found in every frame. It stays as found, so that the user's labels can be held against it."""

    values: Array
    """(F, X, Y, Z) uint8 on the reference frame's grid, 0 for background."""
    names: Mapping[str, int]
    probabilities: Array | None = None
    """(F, S, ...) from 0 to 1 for the S structures in `names`, within `box`. They guide solvers, and are not stored."""
    box: Box = (slice(None),) * 3
    spare: Array | None = None
    """(F, ...) labels within `box` that it doubts and leaves out of `values`, for the user to take up."""
    facts: Mapping[str, Array] = attrs.field(factory=dict)
    """What it adds to the series' facts, such as how sure it is."""


def _as_frames(frames: Any) -> tuple[Array, ...]:
    return tuple(np.atleast_3d(np.asarray(frame, dtype=np.float32)) for frame in frames)


@attrs.frozen(eq=False, kw_only=True)
class Series:
    """Frames to bring onto one of them, the reference. A pair is a series of two.

    Examples:
        >>> labels = Labels(np.eye(4, dtype=int)[..., None], names={"wall": 1})
        >>> series = Series.on_grid(np.zeros((3, 4, 4, 1)), Grid((4, 4), np.eye(4)), labels=labels)
        >>> len(series), series.frames[0].shape, int(series.mask("wall").sum())
        (3, (4, 4, 1), 4)
    """

    frames: tuple[Array, ...] = attrs.field(converter=_as_frames)
    """float32 (X, Y, Z) arrays."""
    grids: tuple[Grid, ...]
    """One for each frame."""
    reference: int = 0
    times_s: Array | None = None
    """(F,), where they are known."""
    labels: Labels | None = None
    segmentation: Segmentation | None = None
    facts: Mapping[str, Array] = attrs.field(factory=dict)
    """Numbers with the frames on their first axis: `bvalue` (F,) in s/mm², `direction` (F, 3) in RAS."""
    notes: tuple[str, ...] = ()
    """What was chosen or corrected while reading. Notes are published, so they hold no identifier."""

    @classmethod
    def on_grid(cls, frames: Any, grid: Grid, **known: Any) -> Series:
        """A series whose (F, X, Y, Z) frames share one grid."""
        return cls(frames=frames, grids=(grid,) * len(frames), **known)

    def __attrs_post_init__(self) -> None:
        if [frame.shape for frame in self.frames] != [grid.shape for grid in self.grids]:
            raise InputError("each frame needs a grid of its own shape")
        for name, values in {"time": self.times_s, **self.facts}.items():
            if values is not None and len(values) != len(self):
                raise InputError(f"there are {len(self)} frames but {len(values)} values of {name}")

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def grid(self) -> Grid:
        """The reference frame's grid."""
        return self.grids[self.reference]

    @property
    def shares_grid(self) -> bool:
        return all(grid is self.grid or grid.matches(self.grid) for grid in self.grids)

    def mask(self, name: str | None = None, frame: int | None = None) -> Array | None:
        """(X, Y, Z) booleans: the voxels of a named structure, or with no name of every label; None where unknown.

        They are the reference frame's, unless another is asked for: that has the user's labels, else the segmenter's.
        """
        labels, found = self.labels, self.segmentation
        if frame is None or frame == self.reference:
            values, names = (labels.values, labels.names) if labels else (None, {})
        elif labels and frame in labels.other_frames:
            values, names = labels.other_frames[frame], labels.names
        else:
            values, names = (found.values[frame], found.names) if found else (None, {})
        if values is None or (name is not None and name not in names):
            return None
        return np.asarray(values != 0 if name is None else values == names[name])

    def stack(self) -> Array:
        """A (F, X, Y, Z) copy of the frames."""
        self._require_one_grid()
        return np.stack(self.frames)

    def crop(self, box: Box) -> Series:
        """The same series within a box of voxels, without copying. Of a segmentation, only the labels are kept."""
        self._require_one_grid()
        labels, found = self.labels, self.segmentation
        if labels is not None:
            segments = None if labels.segments is None else labels.segments[box]
            others = {frame: values[box] for frame, values in labels.other_frames.items()}
            labels = Labels(labels.values[box], labels.names, segments, others, labels.automatic)
        return attrs.evolve(
            self,
            frames=[frame[box] for frame in self.frames],
            grids=(self.grid.crop(box),) * len(self),
            labels=labels,
            segmentation=found and Segmentation(values=found.values[:, *box], names=found.names),
        )

    def with_frames(self, frames: Any) -> Series:
        """The same series with other intensities."""
        return attrs.evolve(self, frames=frames)

    def with_registered(self, frames: Any) -> Series:
        """The same series with (F, X, Y, Z) frames that all lie on the reference frame's grid."""
        return attrs.evolve(self, frames=frames, grids=(self.grid,) * len(self))

    def with_notes(self, *notes: str) -> Series:
        return attrs.evolve(self, notes=(*self.notes, *notes))

    def _require_one_grid(self) -> None:
        if not self.shares_grid:
            raise InputError("this pipeline needs every frame on the same grid, and these differ in shape or position")
