"""Line charts."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from regcore.results.findings import Picture
from regcore.runtime import figure_style

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")  # Okabe and Ito's
_WIDTH_INCHES, _HEIGHT_INCHES, _LEGEND_ROW_INCHES = 4.8, 3.0, 0.2
_LEGEND_COLUMNS = 3


@figure_style()
def line_chart(
    curves: Mapping[str, tuple[ArrayLike, ArrayLike]], x_label: str, y_label: str, caption: str = "", name: str = ""
) -> Picture:
    """Named (x, y) curves on shared axes, with a legend if there are several. NaN leaves a gap."""
    from matplotlib.figure import Figure  # late, as in `figure_style`

    rows = -(-len(curves) // _LEGEND_COLUMNS) if len(curves) > 1 else 0
    height = _HEIGHT_INCHES + rows * _LEGEND_ROW_INCHES
    figure = Figure((_WIDTH_INCHES, height), dpi=100)
    # Fixed margins, as a layout engine draws everything twice.
    axes = figure.add_axes((0.16, 1 - 2.48 / height, 0.8, 2.28 / height))
    axes.set_prop_cycle(color=_COLOURS)
    lines = [axes.plot(np.asarray(x, float), np.asarray(y, float))[0] for x, y in curves.values()]
    axes.set_xlabel(x_label, parse_math=False)
    axes.set_ylabel(y_label, parse_math=False)
    axes.ticklabel_format(scilimits=(-3, 5), useOffset=False)
    axes.locator_params("x", integer=all(np.array_equal(x, np.round(np.asarray(x))) for x, _ in curves.values()))
    axes.grid(color="#e6e6e6")
    axes.spines[["top", "right"]].set_visible(False)
    if rows:
        legend = figure.legend(
            lines, curves, loc="lower center", ncols=_LEGEND_COLUMNS, frameon=False, fontsize=8, borderaxespad=0
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return Picture.from_figure(figure, caption, name)
