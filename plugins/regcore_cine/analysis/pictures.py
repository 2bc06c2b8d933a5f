"""The images in a row of panels: playing under tracked lines, or under a coloured map."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from regcore import Array, Film, Picture, Series
from regcore_cine.analysis import svg
from regcore_cine.analysis.deformation import Deformation
from regcore_cine.analysis.panels import Panel
from regcore_cine.analysis.shapes import values_at

ENDOCARDIUM, EPICARDIUM, SPOKES = "#ff7043", "#4dd0e1", "#ffe082"

_ROW_PX, _LONE_PX, _MAP_PX, _GAP_PX = 1072, 500, 340, 4
_MOST_SAMPLES = 256
_MAP_SAMPLES = 200
_MOST_FRAMES = 60
_SPOKE_EVERY = 4

Overlay = Callable[[Panel, int], Sequence[tuple[Array, str, float]]]
"""For a panel and a frame: (L, N, 3) polylines, each set with its colour and width."""


class Strip:
    """Panels side by side, with one grey scale for all frames."""

    def __init__(self, series: Series, panels: Sequence[Panel]) -> None:
        self.series, self.panels = series, panels
        self.side = min(_LONE_PX, _ROW_PX // len(panels) - _GAP_PX)
        self.width = len(panels) * (self.side + _GAP_PX) - _GAP_PX
        count = min(_MOST_SAMPLES, round(1.3 * panels[0].side_mm / series.grid.spacing.min()))
        self.points = np.stack([panel.points(count) for panel in panels]).astype(np.float32)
        self.seen = series.grid.contains(self.points)
        self.black, self.white = np.percentile(self._values(series.reference)[self.seen], (0.5, 99.5))

    def film(self, overlay: Overlay, names: Mapping[int, str], caption: str) -> Film:
        count = len(self.series)
        pictures = []
        for frame in sorted({*range(0, count, -(-count // _MOST_FRAMES)), *names}):
            parts = self._frame(frame, overlay, [""] * len(self.panels), self.side)
            parts.append(svg.label(self.side - 8, names.get(frame, "")))
            pictures.append(svg.picture(parts, self.width, self.side, f"frame {frame}"))
        return Film(pictures, caption)

    def still(self, frame: int, overlay: Overlay, caption: str) -> Picture:
        return svg.picture(
            self._frame(frame, overlay, [""] * len(self.panels), self.side), self.width, self.side, caption
        )

    def coloured(self, values: Array, wall: Array, scale: svg.Scale, caption: str) -> Picture:
        """An (X, Y, Z) map that is 0 outside the `wall` mask, over the reference frame."""
        side = min(self.side, _MAP_PX)
        layers = []
        for panel in self.panels:
            points = panel.points(_MAP_SAMPLES)
            weight = values_at(wall, self.series.grid, points) * self.series.grid.contains(points)
            inside = weight > 0.4
            pixels = np.zeros((*weight.shape, 4), np.uint8)
            if inside.any():
                pixels[inside, :3] = scale.colours(values_at(values, self.series.grid, points[inside]) / weight[inside])
            pixels[..., 3] = (weight * 5 - 2).clip(0, 1) * 255
            layers.append(svg.image(pixels, 0, 0, side, side))
        width = len(self.panels) * (side + _GAP_PX) - _GAP_PX
        parts = self._frame(self.series.reference, lambda *_: [], layers, side)
        return svg.picture([*parts, scale.bar(width / 2 - 140, side + 8, 280)], width, side + 52, caption)

    def _values(self, frame: int) -> Array:
        return values_at(self.series.frames[frame], self.series.grids[frame], self.points)

    def _frame(self, frame: int, overlay: Overlay, layers: Sequence[str], side: int) -> list[str]:
        shares = (self._values(frame) - self.black) / max(self.white - self.black, 1e-12)
        greys = (255 * shares.clip(0, 1) ** 0.85 * self.seen).astype(np.uint8)
        parts = []
        for index, (panel, grey, layer) in enumerate(zip(self.panels, greys, layers, strict=True)):
            parts += [f'<svg x="{index * (side + _GAP_PX)}" width="{side}" height="{side}">']
            parts += [svg.image(grey, 0, 0, side, side), layer]
            parts += [svg.lines(side * panel.project(at), colour, width) for at, colour, width in overlay(panel, frame)]
            parts += [svg.label(17, panel.title), "</svg>"]
        return parts


def tracked_wall(deformation: Deformation) -> Overlay:
    """The two contours, and spokes between them that show how the wall turns or slides."""

    def overlay(panel: Panel, frame: int) -> list[tuple[Array, str, float]]:
        contours = panel.contours(deformation.beat.outlines[frame], deformation.wall)
        spokes = contours.swapaxes(0, 1)[:: 1 if panel.cuts == "lengthwise" else _SPOKE_EVERY]
        return [(spokes, SPOKES, 0.8), (contours[:1], ENDOCARDIUM, 1.6), (contours[1:], EPICARDIUM, 1.6)]

    return overlay
