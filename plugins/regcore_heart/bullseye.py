"""The AHA's segments as a disc: seen from the apex, with the anterior wall up and the septum on the left."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from regcore import Picture
from regcore_standard.plotting.colours import DPI, ColourScale

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RINGS = ((17,), range(13, 17), range(7, 13), range(1, 7))  # from the middle outwards
_SIDES = {"anterior": 0, "septal": 90, "inferior": 180, "lateral": 270}  # degrees anticlockwise from the top
_UNKNOWN = (214, 214, 214)


def bullseye(
    axes: Axes, values: Mapping[int, float], scale: ColourScale, *, segments: int = 17, number_format: str = ".0f"
) -> None:
    """Draw values by segment number on plain (not polar) axes. A segment with none is grey.

    With 16 `segments` there is no apical cap. `scale.draw_bar` draws the colour bar.
    """
    from matplotlib.collections import PatchCollection
    from matplotlib.patches import Wedge

    def write(degrees: float, radius: float, text: str, **style: object) -> None:
        x, y = -radius * np.sin(np.radians(degrees)), radius * np.cos(np.radians(degrees))
        axes.text(x, y, text, ha="center", va="center", fontsize=9).set(**style)

    rings, wedges, colours = _RINGS[17 - segments :], [], []
    for inner, numbers in enumerate(rings):
        width = 360 / len(numbers)
        for place, number in enumerate(numbers):
            arc = 90 + (place - 0.5) * width, 90 + (place + 0.5) * width
            wedges.append(Wedge((0, 0), inner + 1, *arc, width=1 if inner else None))
            known = np.isfinite(value := values.get(number, np.nan))
            colours.append(np.divide(scale.colours(value) if known else _UNKNOWN, 255))
            if known:
                ink = "white" if colours[-1] @ (0.3, 0.6, 0.1) < 0.5 else "black"
                write(place * width, (inner + 0.55) * (number != 17), f"{value:z{number_format}}", color=ink)
    axes.add_collection(PatchCollection(wedges, facecolors=colours, edgecolors="white", linewidths=1.2))
    for side, degrees in _SIDES.items():
        write(degrees, 1.08 * len(rings), side, color="#566170", rotation=degrees % 180)
    reach = 1.16 * len(rings)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axes.set_axis_off()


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

    figure, width = Figure((3.0 * len(discs), 3.5), DPI), 1 / len(discs)
    for index, (values, scale) in enumerate(discs):
        axes = figure.add_axes((index * width, 0.15, width, 0.85))
        bullseye(axes, values, scale, segments=segments, number_format=number_format)
        scale.draw_bar(figure.add_axes(((index + 0.15) * width, 0.115, 0.7 * width, 0.026)))
    return Picture.from_figure(figure, caption, name)
