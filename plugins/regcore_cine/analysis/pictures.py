"""The images in a row of panels: playing under tracked lines, or under a coloured map."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from regcore import Array, Film, Series
from regcore_cine.analysis.counting import FrameLabels
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.analysis.panels import Panel
from regcore_heart.structures import CAVITY, RIGHT_VENTRICLE, WALL
from regcore_heart.wall.geometry import values_at
from regcore_standard.plotting import ColourScale, Lines, film, grey, outline, side_by_side, tile
from regcore_standard.plotting.tiles import GAP_PX

SPOKES, _ENDOCARDIUM, _EPICARDIUM, RIGHT = "#ffe082", "#ff7043", "#4dd0e1", "#9ccc65"
_REGIONS = {RIGHT: (RIGHT_VENTRICLE,), _EPICARDIUM: (WALL, CAVITY), _ENDOCARDIUM: (CAVITY,)}

_ROW_PX, _LONE_PX = 1072, 460
_MOST_SAMPLES, _OUTLINE_SAMPLES = 256, 64
_MOST_FRAMES = 60
_SPOKE_EVERY = 6

Overlay = Callable[[Panel, int], Sequence[Lines]]
"""What to draw on a panel in a frame."""


class Strip:
    """Panels side by side, with one grey scale for all frames."""

    def __init__(self, series: Series, panels: Sequence[Panel], side_px: int | None = None) -> None:
        self.series, self.panels = series, panels
        self.side = side_px or min(_LONE_PX, _ROW_PX // len(panels) - GAP_PX)
        count = min(_MOST_SAMPLES, self.side, round(1.3 * panels[0].size_mm[0] / series.grid.spacing.min()))
        self.points = np.stack([panel.points(count) for panel in panels])
        seen = values_at(series.frames[series.reference], series.grid, self.points)[series.grid.contains(self.points)]
        self.limits = np.percentile(seen, (0.5, 99.5))

    def still(self, frame: int, overlay: Overlay, name: str = "") -> Array:
        """(rows, columns, 3) uint8."""
        tiles: list[Array] = []
        for panel, pixels in zip(self.panels, self._greys(frame, self.points), strict=True):
            words = {(0.5, 11 / self.side): panel.title, (0.5, 1 - 11 / self.side): "" if tiles else name}
            tiles.append(tile(pixels, (self.side, self.side), overlay(panel, frame), words))
        return side_by_side(tiles)

    def film(self, overlay: Overlay, names: Mapping[int, str], caption: str) -> Film:
        count = len(self.series)
        frames = sorted({*range(0, count, -(-count // _MOST_FRAMES)), *names})
        return film({frame: self.still(frame, overlay, names.get(frame, "")) for frame in frames}, caption)

    def coloured(self, maps: Sequence[tuple[Array, ColourScale]], wall: Array) -> list[tuple[Array, ColourScale]]:
        """(X, Y, Z) maps that are 0 outside the `wall` mask, over the reference frame."""
        grid, points = self.series.grid, np.stack([panel.points(self.side) for panel in self.panels])
        under, weight = self._greys(self.series.reference, points), values_at(wall, grid, points)
        inside, values, pictures = weight > 0.5, np.full(weight.shape, np.nan), []
        for voxels, scale in maps:
            values[inside] = values_at(voxels, grid, points[inside]) / weight[inside] if inside.any() else 0
            pictures.append((side_by_side(list(scale.over(under, values))), scale))
        return pictures

    def _greys(self, frame: int, points: Array) -> Array:
        return grey(values_at(self.series.frames[frame], self.series.grids[frame], points), self.limits)


def tracked_wall(deformation: Deformation, *, spokes: bool = True) -> Overlay:
    """The two contours, spokes that show how the wall turns or slides, and each frame's own right ventricle."""
    beat = deformation.beat
    has_right = np.isfinite(beat.labels.counts(RIGHT_VENTRICLE)[beat.shown]).all()
    right = labelled_outlines(beat.labels, {RIGHT: (RIGHT_VENTRICLE,)} if has_right else {})

    def overlay(panel: Panel, frame: int) -> list[Lines]:
        contours = panel.project(panel.contours(beat.outlines[frame], deformation.wall))
        across = contours.swapaxes(0, 1)[: None if spokes else 0 : 1 if panel.cuts == "lengthwise" else _SPOKE_EVERY]
        lines = [Lines(across, SPOKES, 0.5), Lines(contours[:1], _ENDOCARDIUM), Lines(contours[1:], _EPICARDIUM)]
        return [*right(panel, frame), *lines] if beat.shown[frame] else []

    return overlay


def labelled_outlines(labels: FrameLabels, regions: Mapping[str, tuple[int, ...]] = _REGIONS) -> Overlay:
    """Round each frame's own labels: for each colour, the values that it encloses."""

    def overlay(panel: Panel, frame: int) -> list[Lines]:
        (values, grid), points = labels.in_frame(frame), panel.points(_OUTLINE_SAMPLES)
        masks = {colour: np.isin(values, own) for colour, own in regions.items()}
        return [Lines(outline(values_at(mask, grid, points)), colour, 1) for colour, mask in masks.items()]

    return overlay
