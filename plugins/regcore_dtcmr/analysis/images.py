"""The viewer's images of diffusion: each frame, the wall, and the maps over the mean image."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from regcore import Array, Picture, Registration
from regcore_dtcmr.analysis.editing import WALL_LINES, tools_of
from regcore_dtcmr.analysis.measuring import Columns, MeasuredSlice
from regcore_dtcmr.analysis.slices import RegisteredSlice
from regcore_dtcmr.analysis.wall import SliceWall
from regcore_heart.display import SEGMENT_TITLES, axes_like_bullseye, square_box
from regcore_standard.numerics.boxes import bounding_box
from regcore_standard.plotting import ColourScale, grey, side_by_side, tile
from regcore_standard.viewer import Map, Outlines, Tile, View, mask_paths, mesh_paths, thumbnail
from regcore_standard.viewer.paths import parted

MEAN = "mean image"
_MARGIN_MM = 24.0
_MESH_MM, _MOST_MESH_LINES = 8.0, 12
_TISSUE_SHARE = 0.14  # of the brightest: without labels, darker voxels would fill the maps with noise
_MOST_BYTES = 1_500_000  # for all the series of a study
_LINES_PX = 252
_MAPS = {
    "helix": (1, ColourScale(-90, 90, "helix angle, °")),
    "md": (1e3, ColourScale(0, 2, "mean diffusivity, 10⁻³ mm²/s", "viridis")),
    "fa": (1, ColourScale(0, 1, "fractional anisotropy", "viridis")),
    "e2a": (1, ColourScale(0, 90, "|E2A|, °", "viridis")),
    "transverse": (1, ColourScale(-90, 90, "transverse angle, °")),
    "mode": (1, ColourScale(-1, 1, "tensor mode")),
    "negative_eigenvalues": (1, ColourScale(0, 2, "negative eigenvalues", "viridis")),
}

_Lines = dict[tuple[int | None, int], Array]


class SeriesImages:
    """Gathered as each slice of a series is measured, so that its fields need not be kept."""

    def __init__(self, name: str, registration: Registration) -> None:
        self._name, self._registration, self._walls = name, registration, list[SliceWall]()
        self._motion_mm = np.zeros(len(registration.series))
        self._numbers: list[int] = []
        self._notes: dict[tuple[int, int], str] = {}
        self._rejected: list[tuple[int, int]] = []
        self._regions: dict[str, _Lines] = {}
        self._masks: _Lines = {}
        self._needles: _Lines = {}
        self._nodes: _Lines = {}

    def add(self, part: RegisteredSlice, wall: SliceWall | None, measured: MeasuredSlice) -> None:
        index, table = len(self._numbers), measured.frames
        self._numbers.append(part.index)
        for frame, bvalue in enumerate(table["bvalue_s_mm2"]):
            words = [f"b = {bvalue:.0f}"] * bool(np.isfinite(bvalue)) + ["rejected"] * (not table["kept"][frame])
            self._notes[frame, index] = ", ".join(words)
        self._rejected += [(frame, index) for frame in np.flatnonzero(~table["kept"]).tolist()]
        self._motion_mm += table["motion_mm"] * table["kept"]
        if part.wall is not None:
            self._masks[None, index] = part.wall
        if wall is None or part.wall is None:
            return
        self._walls.append(wall)
        voxels = np.argwhere(part.wall)
        reach = (
            measured.maps["first_eigenvector"][part.wall] @ part.axes[:2].T * part.spacing_mm.min() / part.spacing_mm
        )
        self._needles[None, index] = parted(np.stack([voxels - 0.55 * reach, voxels + 0.55 * reach], axis=1))
        places = wall.places
        parts = (
            np.array(["", *SEGMENT_TITLES.values()])[places["segment"]] if places["segment"].any() else places["sector"]
        )
        for names in (parts, places["region"]):
            for name in filter(None, np.unique(names).tolist()):
                mask = self._regions.setdefault(name, {})[None, index] = np.zeros_like(part.wall)
                mask[part.wall] = names == name

    def add_mesh(self, part: RegisteredSlice) -> None:
        """For the slice that was added last. One for every slice would take more room than the images."""
        box = _box(part)
        steps = np.maximum(_MESH_MM / part.spacing_mm, [(side.stop - side.start) / _MOST_MESH_LINES for side in box])
        some = tuple(slice(side.start, side.stop, int(np.ceil(step))) for side, step in zip(box, steps, strict=True))
        nodes = np.moveaxis(np.mgrid[some], 0, -1) + part.shifts_mm[:, *some, :2] / part.spacing_mm
        self._nodes |= {(frame, len(self._numbers) - 1): own for frame, own in enumerate(nodes)}

    def view(self, maps: Columns, series_count: int) -> View:
        """`maps` are the series' volumes."""
        series, grid = self._registration.series, self._registration.series.grid
        wall, mean, axes = series.mask("wall"), maps["mean"], None
        inside, box = mean > _TISSUE_SHARE * np.percentile(mean, 99.9), grid.whole_box
        if wall is not None and wall.any():
            inside, box = wall, square_box(grid, grid.to_world(np.argwhere(wall)), _MARGIN_MM)
        if self._walls:
            radial = np.concatenate([own.radial for own in self._walls])
            axes = axes_like_bullseye(radial, np.concatenate([own.places["segment"] for own in self._walls]))
        first, last = self._numbers[0], self._numbers[-1]
        return View(
            title=f"Slice {first}" if first == last else f"Slices {min(first, last)}–{max(first, last)}",
            series=self._name,
            grid=grid,
            images={"as acquired": series.frames, "registered": self._registration.registered},
            still=(MEAN, mean),
            box=box,
            axes=axes,
            slices={index: f"slice {number}" for index, number in enumerate(self._numbers)},
            key_frames={int(self._motion_mm.argmax()): "moved most", series.reference: "reference"},
            notes=self._notes,
            flagged=self._rejected,
            outlines=[
                Outlines(WALL_LINES, mask_paths(self._masks)),
                Outlines("First eigenvectors", self._needles, "#ffffff", shown=False, width_px=1.25),
                Outlines("Motion mesh", mesh_paths(self._nodes), "#35d0ff", shown=False, width_px=0.75),
            ],
            regions={name: mask_paths(masks) for name, masks in self._regions.items()},
            maps=[
                Map(np.where(inside, unit * maps[name], np.nan), scale)
                for name, (unit, scale) in _MAPS.items()
                if name in maps
            ],
            tools=tools_of(self._notes, self._rejected),
            own_brightness=True,
            most_bytes=_MOST_BYTES // series_count,
        )


def thumbnail_of(view: View) -> Picture:
    shown = [own for name in ("md", "helix", "e2a") for own in view.maps if own.scale is _MAPS[name][1]]
    tiles = [Tile(view, view.middle_slice, 0, image=MEAN, map=own) for own in (None, *shown)]
    return thumbnail(tiles, "The mean image, mean diffusivity, helix angle and E2A")


def stacked_lines(part: RegisteredSlice, where: str) -> Sequence[Picture]:
    """A line along each voxel axis from every frame, as acquired and registered. `where` starts the captions."""
    box, weights = _box(part), part.wall
    if weights is None:
        weights = (part.shifts_mm.var(axis=0).sum(axis=-1) * np.abs(part.after).mean(axis=0, dtype=float)) ** 2 + 1e-60
    column, row = np.average(np.indices(weights.shape).reshape(2, -1), 1, weights.ravel()).round().astype(int)
    lines: Mapping[str, tuple[slice | int, ...]] = {"first": (box[0], row), "second": (column, box[1])}
    pictures = []
    for name, line in lines.items():
        both = [frames[:, *line] for frames in (part.before, part.after)]
        size = tuple(max(1, _LINES_PX // count) * count for count in both[0].shape[::-1])
        white = np.maximum(*both).max(axis=1, keepdims=True)
        pixels = side_by_side([tile(grey(own, (0 * white, white)), (size[0], size[1]), smooth=False) for own in both])
        picture = Picture.from_array(pixels[..., 0], f"{where}Along the {name} voxel axis")
        pictures.append(Picture(picture.data, picture.media_type, picture.caption, name=f"stacked-lines-{name}-axis"))
    return pictures


def _box(part: RegisteredSlice) -> tuple[slice, ...]:
    wall = np.zeros(part.after.shape[1:], bool) if part.wall is None else part.wall
    return bounding_box(wall, _MARGIN_MM / part.spacing_mm)
