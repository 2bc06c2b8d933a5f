"""A viewer's charts, bullseyes and images as matplotlib figures. A run never imports this."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Wedge
from numpy.typing import ArrayLike

from regcore import Picture, figure_style
from regcore_standard.plotting.colours import CURVE_COLOURS, DPI
from regcore_standard.viewer.figures import Sheet
from regcore_standard.viewer.items import Bullseye, Chart, Curve

_CHART_INCHES, _LEGEND_ROW_INCHES, _LEGEND_COLUMNS = (4.8, 3.0), 0.17, 3
_PAGE_INCHES, _LARGEST_TILE_INCHES, _GAP_INCHES, _LABEL_INCHES, _BAR_INCHES = 7.2, 3.4, 0.04, 0.2, 0.55
_DISC_INCHES, _LETTERS_AN_INCH = 3.2, 14
_REACH = 1.16  # of the disc's radius, with the sides' names
_UNKNOWN, _QUIET = (214, 214, 214), "#566170"


@figure_style()
def line_chart(
    curves: Mapping[str, tuple[ArrayLike, ArrayLike]], x_label: str, y_label: str, caption: str = "", name: str = ""
) -> Picture:
    """Named (x, y) curves as a fixed picture, with a legend if there are several. NaN leaves a gap.

    A `Chart` in a `Viewer` is quicker, and can be explored.
    """
    chart = Chart(name, [Curve(key, x, y) for key, (x, y) in curves.items()], x_label, y_label)
    return Picture.from_figure(chart_figure(chart), caption, name)


def chart_figure(chart: Chart) -> Figure:
    curves = chart.curves
    rows = -(-len(curves) // _LEGEND_COLUMNS) if len(curves) > 1 else 0
    height = _CHART_INCHES[1] + rows * _LEGEND_ROW_INCHES
    figure = Figure((_CHART_INCHES[0], height), dpi=DPI)
    # Fixed margins, as a layout engine draws everything twice.
    axes = figure.add_axes((0.16, 1 - 2.48 / height, 0.8, 2.28 / height))
    colours = CURVE_COLOURS if len(curves) <= len(CURVE_COLOURS) else colormaps["tab20"](range(20)).tolist()
    axes.set_prop_cycle(color=colours)
    lines = []
    for curve in curves:
        x, y = np.asarray(curve.x, float), np.asarray(curve.y, float)
        (line,) = axes.plot(x, y, linewidth=1 if chart.by_region else 1.5)
        if curve.dots:
            line.set(linestyle="", marker=".", markersize=2, color=_QUIET)
        elif chart.by_region and curve is curves[0]:
            line.set(color="black", linewidth=2.2, zorder=3)
        if curve.interval and (curve is curves[0] or not chart.by_region):
            axes.plot([curve.interval[0]] * 2, curve.interval[1:], "_-", color=line.get_color(), linewidth=1, zorder=3)
        lines.append(line)
    axes.set_xlabel(chart.x_label, parse_math=False)
    axes.set_ylabel(chart.y_label, parse_math=False)
    axes.ticklabel_format(scilimits=(-3, 5), useOffset=False)
    axes.locator_params("x", integer=all(np.array_equal(own.x, np.round(np.asarray(own.x))) for own in curves))
    axes.grid(color="#e6e6e6")
    axes.spines[["top", "right"]].set_visible(False)
    if rows:
        names, size = [curve.name for curve in curves], 8 if rows < 3 else 7
        legend = figure.legend(lines, names, loc="lower center", ncols=_LEGEND_COLUMNS, frameon=False, fontsize=size)
        legend.borderaxespad = 0
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def draw_bullseye(axes: Axes, disc: Bullseye, number_format: str = "") -> None:
    """On plain (not polar) axes. A region with no value is grey. `scale.draw_bar` draws the colour bar."""
    reach = _REACH * len(disc.rings)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axes.set_axis_off()

    def write(degrees: float, radius: float, text: str, ink: str, turn: float = 0) -> None:
        x, y = -radius * np.sin(np.radians(degrees)), radius * np.cos(np.radians(degrees))
        axes.text(x, y, text, ha="center", va="center", fontsize=9, color=ink, rotation=turn, parse_math=False)

    for inner, names in enumerate(disc.rings):
        width = 360 / len(names)
        for place, name in enumerate(names):
            known = np.isfinite(value := disc.values.get(name, np.nan))
            colour = np.divide(disc.scale.colours(value) if known else _UNKNOWN, 255)
            arc = 90 + (place - 0.5) * width, 90 + (place + 0.5) * width
            axes.add_artist(Wedge((0, 0), inner + 1, *arc, width=1 if inner else None, fc=colour, ec="white", lw=1.2))
            if known:
                ink = "white" if colour @ (0.3, 0.6, 0.1) < 0.5 else "black"
                text = format(value, f"z{number_format or f'.{disc.decimals}f'}")
                write(place * width, (inner + 0.55) * (inner > 0 or len(names) > 1), text, ink)
    for place, side in enumerate(disc.sides):
        degrees = 360 * place / len(disc.sides)
        write(degrees, 1.08 * len(disc.rings), side, _QUIET, degrees % 180)


def bullseye_figure(disc: Bullseye) -> Figure:
    height = _DISC_INCHES + _BAR_INCHES
    figure = Figure((_DISC_INCHES, height), DPI)
    draw_bullseye(figure.add_axes((0, _BAR_INCHES / height, 1, _DISC_INCHES / height)), disc)
    disc.scale.draw_bar(figure.add_axes((0.15, (_BAR_INCHES - 0.12) / height, 0.7, 0.09 / height)))
    return figure


def sheet_figure(sheet: Sheet) -> Figure:
    """The images keep their own voxels, and outlines and words are vectors, so any resolution is as good."""
    tiles, columns = sheet.tiles, sheet.columns
    mapped, shape = any(own.map for own in tiles), tiles[0].size_mm
    inches = shape * min(_PAGE_INCHES / columns / shape[0], _LARGEST_TILE_INCHES / shape.max())
    below = _BAR_INCHES + _LABEL_INCHES if mapped else 0
    cell = inches + np.array([_GAP_INCHES, _LABEL_INCHES + below])
    size = cell * (columns, -(-len(tiles) // columns))
    figure = Figure(tuple(size), DPI)
    for place, own in enumerate(tiles):
        corner = np.array([place % columns * cell[0] + _GAP_INCHES / 2, size[1] - (place // columns + 1) * cell[1]])
        axes = figure.add_axes((*(corner + np.array([0, below])) / size, *inches / size))
        smooth = "nearest" if own.map else "bicubic"
        axes.imshow(own.pixels(), extent=(0, 1, 1, 0), aspect="auto", interpolation=smooth)
        for group, path in own.lines():
            axes.plot(*path.T, color=group.colour, linewidth=0.3 * group.width_px * inches.max() ** 0.6)
        axes.set(xlim=(0, 1), ylim=(1, 0))
        axes.set_axis_off()
        axes.set_title(own.label, fontsize=7, pad=2, parse_math=False)
        if own.map and own is (sharing := [other for other in tiles if other.map is own.map])[0]:
            room = len(sharing) * cell[0]
            width = min(2.6, 0.76 * room)
            box = np.array([corner[0] + (room - width) / 2, corner[1] + below - 0.14, width, 0.08]) / np.tile(size, 2)
            label = own.map.scale.label
            label = label.replace(", ", ",\n") if len(label) > _LETTERS_AN_INCH * room else label
            attrs.evolve(own.map.scale, label=label).draw_bar(figure.add_axes(tuple(box)))
    return figure
