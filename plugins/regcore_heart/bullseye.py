"""The AHA's segments as a disc: seen from the apex, with the anterior wall up and the septum on the left."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from regcore import Picture
from regcore_standard.plotting.colours import DPI, ColourScale, box_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.path import Path
    from matplotlib.transforms import BboxBase

_RINGS = ((17,), range(13, 17), range(7, 13), range(1, 7))  # from the middle outwards
_SIDES = {"anterior": 0, "septal": 90, "inferior": 180, "lateral": 270}  # degrees anticlockwise from the top
_UNKNOWN = (214, 214, 214)
_REACH = 1.16  # of the disc's radius, with the sides' names
_DISC_PX, _BELOW_PX = 300, 50


def bullseye(
    axes: Axes, values: Mapping[int, float], scale: ColourScale, *, segments: int = 17, number_format: str = ".0f"
) -> None:
    """Draw values by segment number on plain (not polar) axes. A segment with none is grey.

    With 16 `segments` there is no apical cap. `scale.draw_bar` draws the colour bar.
    """
    reach = _REACH * len(_RINGS[17 - segments :])
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axes.set_axis_off()
    _draw(axes, axes.bbox, values, scale, segments, number_format)


def bullseyes(
    discs: Sequence[tuple[Mapping[int, float], ColourScale]],
    caption: str = "",
    *,
    segments: int = 17,
    number_format: str = ".0f",
    name: str = "bullseyes",
) -> Picture:
    """A row of bullseyes, each above the bar of its scale."""
    from matplotlib.figure import Figure

    figure = Figure((_DISC_PX * len(discs) / DPI, (_DISC_PX + _BELOW_PX) / DPI), DPI)
    for index, (values, scale) in enumerate(discs):  # on the figure itself, as axes are slow to make
        _draw(
            figure,
            box_of(figure, index * _DISC_PX, _BELOW_PX, _DISC_PX, _DISC_PX),
            values,
            scale,
            segments,
            number_format,
        )
        scale.add_bar(figure, box_of(figure, (index + 0.15) * _DISC_PX, _BELOW_PX - 10, 0.7 * _DISC_PX, 9))
    return Picture.from_figure(figure, caption, name)


def _draw(
    parent: Axes | Figure, box: BboxBase, values: Mapping[int, float], scale: ColourScale, segments: int, style: str
) -> None:
    from matplotlib.collections import PathCollection
    from matplotlib.transforms import Affine2D, BboxTransformTo

    rings, wedges, colours = _RINGS[17 - segments :], [], []
    within = Affine2D().scale(0.5 / _REACH / len(rings)).translate(0.5, 0.5) + BboxTransformTo(box)

    def write(degrees: float, radius: float, text: str, ink: str, turn: float = 0) -> None:
        x, y = -radius * np.sin(np.radians(degrees)), radius * np.cos(np.radians(degrees))
        parent.text(x, y, text, transform=within, ha="center", va="center", fontsize=9, color=ink, rotation=turn)

    for inner, numbers in enumerate(rings):
        width = 360 / len(numbers)
        for place, number in enumerate(numbers):
            wedges.append(_wedge(inner, 90 + place * width, width))
            known = np.isfinite(value := values.get(number, np.nan))
            colours.append(np.divide(scale.colours(value) if known else _UNKNOWN, 255))
            if known:
                ink = "white" if colours[-1] @ (0.3, 0.6, 0.1) < 0.5 else "black"
                write(place * width, (inner + 0.55) * (number != 17), f"{value:z{style}}", ink)
    parent.add_artist(PathCollection(wedges, transform=within, facecolors=colours, edgecolors="white", linewidths=1.2))
    for side, degrees in _SIDES.items():
        write(degrees, 1.08 * len(rings), side, "#566170", degrees % 180)


@cache
def _wedge(inner: int, middle_deg: float, width_deg: float) -> Path:
    from matplotlib.patches import Wedge

    arc = middle_deg - width_deg / 2, middle_deg + width_deg / 2
    return Wedge((0, 0), inner + 1, *arc, width=1 if inner else None).get_path()
