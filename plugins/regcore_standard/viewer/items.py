"""What a viewer shows, as data. The browser draws it in the report, and matplotlib for a paper."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regcore import Array, Box, Grid, Picture, Table
from regcore_standard.plotting.colours import ColourScale
from regcore_standard.viewer.editing import Tool

Paths = Mapping[tuple[int | None, int], Array]
"""(N, 2) points by (frame, slice), where the frame None means all.

A point is a continuous index along the two voxel axes within the slice, in their stored order, so a voxel's centre
has whole numbers. A row of NaN parts two lines, and a closed line ends on its first point.
"""

PLANES = {"axial": ((-1, 0, 0), (0, -1, 0)), "coronal": ((-1, 0, 0), (0, 0, -1)), "sagittal": ((0, -1, 0), (0, 0, -1))}
"""The world directions to the right of and down a picture, as radiologists view each plane."""

_GREY_PERCENTILES = (0.2, 99.8)
_GREY_SAMPLES = 2**14


def nearest_plane(grid: Grid) -> str:
    """Which of `PLANES` a grid's slices lie nearest to."""
    return max(PLANES, key=lambda name: abs(np.cross(*PLANES[name]) @ grid.normal))


@attrs.frozen(eq=False)
class Outlines:
    """Lines of one colour over a view. Those of one `group` are switched on and off together."""

    name: str
    paths: Paths
    colour: str = "#ffc400"
    group: str = attrs.field(default=attrs.Factory(lambda self: self.name, takes_self=True), kw_only=True)
    shown: bool = attrs.field(default=True, kw_only=True)
    """Whether they are on at first, and in figures."""
    width_px: float = attrs.field(default=1.5, kw_only=True)


@attrs.frozen(eq=False)
class Map:
    """(X, Y, Z) values to colour over a view, which shows where they are NaN. The scale's label names them."""

    values: Array
    scale: ColourScale
    frame: int | None = None
    """The only frame that they fit, if they do not fit all."""


@attrs.frozen(eq=False, kw_only=True)
class View:
    """Slices and frames on one grid, with what is drawn over them."""

    title: str
    grid: Grid
    images: Mapping[str, Sequence[Array] | Array]
    """(F, X, Y, Z) by name. Of two, such as before and after, the second is shown, and a slider blends them."""
    still: tuple[str, Array] | None = None
    """A name and an (X, Y, Z) image to hold the frames against, such as the reference."""
    overlaid: bool = False
    """Whether it opens with the frames in green on the still in magenta."""
    series: str = ""
    """The result's series that it shows, for an editor."""
    box: Box = (slice(None),) * 3
    """The part of each slice to keep."""
    axes: Array | None = None
    """(2, 3) RAS directions that should point right and down; by default as radiologists view the nearest plane.

    The image is turned by right angles only, so that its pixels stay upright.
    """
    slices: Mapping[int, str] = attrs.field(
        default=attrs.Factory(
            lambda self: {n: f"slice {n}" for n in range(self.grid.shape[self.grid.slice_axis])}, takes_self=True
        )
    )
    """The names of the slices to show, by index and in order."""
    key_frames: Mapping[int, str] = attrs.field(factory=dict)
    """Names for a few frames, in which all slices are shown side by side. The view opens on the first."""
    times: ArrayLike | None = None
    """(F,) where the frames lie along the x axis of the `timed` charts; by default at their numbers."""
    notes: Mapping[tuple[int, int], str] = attrs.field(factory=dict)
    """A few words on an image, by (frame, slice)."""
    flagged: Collection[tuple[int, int]] = ()
    """The (frame, slice) of each image to mark in red."""
    outlines: Sequence[Outlines] = ()
    regions: Mapping[str, Paths] = attrs.field(factory=dict)
    """Closed lines round each of the viewer's regions. In the image, a region goes by its first word."""
    maps: Sequence[Map] = ()
    tools: Sequence[Tool] = ()
    """What a reader can correct here in `regcore review`, if the analysis `TakesEdits`."""
    greys: Mapping[str, ArrayLike] = attrs.field(factory=dict)
    """The values to show as black and white, by the name of the images or the still; by default from percentiles."""
    own_brightness: bool = False
    """Whether each image has a grey scale of its own, as frames of unlike contrast need."""
    most_bytes: int = 1_000_000
    """For its images in the page. To fit, they are compressed harder, and in the end made coarser."""

    @property
    def frame_count(self) -> int:
        return len(next(iter(self.images.values())))

    @property
    def first_frame(self) -> int:
        return next(iter(self.key_frames), 0)

    @cached_property
    def main_slices(self) -> list[int]:
        """Those that have an outline in the first frame or, if none has, all."""
        keys = {key for own in self.outlines if own.shown for key in own.paths}
        return [n for n in self.slices if {(self.first_frame, n), (None, n)} & keys] or list(self.slices)

    @property
    def middle_slice(self) -> int:
        return self.main_slices[len(self.main_slices) // 2]

    @cached_property
    def kept(self) -> tuple[range, range]:
        """The indices that `box` keeps along the two axes within a slice."""
        x, y = (range(self.grid.shape[axis])[self.box[axis]] for axis in self.grid.slices_first[1:])
        return x, y

    @cached_property
    def to_screen(self) -> Array:
        """(2, 2) from a step along those axes to millimetres to the right and down."""
        within = self.grid.slices_first[1:]
        axes = np.array(PLANES[nearest_plane(self.grid)]) if self.axes is None else self.axes
        cosines = axes @ self.grid.affine[:3, within] / self.grid.spacing[within]
        turns = [np.diag((x, y))[order, :] for order in ([0, 1], [1, 0]) for x in (1, -1) for y in (1, -1)]
        return np.asarray(max(turns, key=lambda turn: (turn * cosines).sum()) * self.grid.spacing[within])

    def plane(self, volume: Array, index: int) -> Array:
        """One slice of an (X, Y, Z) array within `box`. Its rows follow the second axis, and its columns the first."""
        x, y = self.kept
        return np.asarray(volume.transpose(self.grid.slices_first)[index, x.start : x.stop, y.start : y.stop].T)

    def volumes(self, name: str) -> Sequence[Array] | Array:
        """The images of that name, or the still as a lone frame."""
        return [self.still[1]] if self.still and name == self.still[0] else self.images[name]

    def levels(self, name: str, index: int, frames: slice = slice(None)) -> Array:
        """(F, rows, columns) uint8 grey levels of one slice of those `volumes`."""
        planes = np.stack([self.plane(volume, index) for volume in self.volumes(name)[frames]], dtype=np.float32)
        if self.own_brightness:
            black, white = _grey_limits(planes.reshape(len(planes), -1))[..., None, None]
        else:
            black, white = self._greys[name]
        planes -= black
        planes *= 255 / np.maximum(white - black, np.float32(1e-20))
        return np.asarray(planes.clip(0, 255, out=planes).astype(np.uint8))

    @cached_property
    def _greys(self) -> dict[str, Array]:
        def of(volume: Array) -> Array:
            return _grey_limits(np.ravel([self.plane(volume, index) for index in self.main_slices]))

        found = dict.fromkeys(self.images, of([*self.images.values()][-1][self.first_frame]))
        found |= {self.still[0]: of(self.still[1])} if self.still else {}
        return found | {name: np.asarray(own, np.float32) for name, own in self.greys.items()}


def _grey_limits(values: Array) -> Array:
    """(2, ...) black and white for (..., N) values. The step is odd, so that it follows no column of an image."""
    some = values[..., :: values.shape[-1] // _GREY_SAMPLES | 1]
    return np.asarray(np.percentile(some, _GREY_PERCENTILES, axis=-1), np.float32)


@attrs.frozen(eq=False)
class Curve:
    """(N,) points, joined by a line in which NaN leaves a gap."""

    name: str
    x: ArrayLike
    y: ArrayLike
    interval: tuple[float, float, float] | None = attrs.field(default=None, kw_only=True)
    """An error bar: its x, and its low and high ends."""
    dots: bool = attrs.field(default=False, kw_only=True)
    """Whether the points stand alone, in grey."""


@attrs.frozen(eq=False)
class Chart:
    """Curves on shared axes. The `title` also names the files of its figure."""

    title: str
    curves: Sequence[Curve]
    x_label: str
    y_label: str
    timed: bool = attrs.field(default=False, kw_only=True)
    """Whether x follows the views' `times`, so that a cursor shows the frame and a click chooses one."""
    by_region: bool = attrs.field(default=False, kw_only=True)
    """Whether all curves but the first are named after regions. They are faint until theirs is chosen."""


class Listing(Table):
    """A table, outside any viewer, that its reader can sort and filter."""


@attrs.frozen(kw_only=True)
class Plot(Picture):
    """A picture whose points each name something, and lead there."""

    names: Sequence[str] = ()
    links: Sequence[str] = ()
    """A relative path for each name."""
    points: Sequence[tuple[int, float, float]] = ()
    """Each one's place among the names, and the shares of the picture to its left and above it."""


class Sparkline(Chart):
    """A solver's loss, outside any viewer. The page shows it as a small line, and so needs no chart library for it."""


@attrs.frozen(eq=False, kw_only=True)
class Bullseye:
    """Values by region on a disc. The scale's label says which value it is, and names the files of its figure."""

    values: Mapping[str, float]
    scale: ColourScale
    rings: Sequence[Sequence[str]]
    """The regions from the middle outwards. A ring starts at the top and runs anticlockwise."""
    sides: Sequence[str] = ()
    """Words round the disc, likewise."""
    remarks: Mapping[str, str] = attrs.field(factory=dict)
    """What to say after a chosen region's value, such as its interval."""
    decimals: int = 0


@attrs.frozen(eq=False)
class Viewer:
    """Images beside the charts, bullseyes and tables that go with them: an item for a `Section`.

    A region is known by its name. Choosing it in a bullseye, a chart, the image, or a table row that starts with that
    name shows it in all the others.

    Examples:
        >>> from regcore import Findings, Section
        >>> from regcore_standard.viewer import mask_paths
        >>> grid, frames = Grid((32, 32, 3), np.diag([1, 1, 5, 1])), np.random.default_rng(0).random((4, 32, 32, 3))
        >>> bright = mask_paths({(None, 1): frames[0, :, :, 1] > 0.9})
        >>> view = View(title="Scan", grid=grid, images={"frames": frames}, outlines=[Outlines("bright", bright)])
        >>> chart = Chart("Mean", [Curve("all", range(4), frames.mean(axis=(1, 2, 3)))], "frame", "signal", timed=True)
        >>> findings = Findings(sections=[Section("Signal", [Viewer([view], {"Signal": [chart]})])])
    """

    views: Sequence[View] = ()
    panels: Mapping[str, Sequence[str | Chart | Bullseye | Table]] = attrs.field(factory=dict)
    """By the name of their tab. Of a panel's bullseyes one is shown at a time, at first the first."""
    caption: str = ""
