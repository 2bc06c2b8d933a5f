"""A cohort's mean bullseyes."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from regcore import Picture, component, title_of
from regcore_heart.bullseye import bullseye
from regcore_standard.plotting.colours import DPI, ColourScale

_SEGMENTS = {f"segment_{number}": number for number in range(1, 18)}
_DISC_INCHES, _BAR_INCHES = 2.7, 0.65
_DISCS_IN_A_ROW = 3
_TITLE_CHARACTERS = 30


@component
class MeanBullseyes:
    """For each measure that has AHA segments, a bullseye for each group, all on one colour scale."""

    def draw(self, means: Mapping[str, Mapping[str, Mapping[str, float]]]) -> list[Picture]:
        pictures = []
        for measure, groups in means.items():
            discs = {
                group: {number: regions[name] for name, number in _SEGMENTS.items() if name in regions}
                for group, regions in groups.items()
            }
            if any(discs.values()):
                caption = f"Mean {title_of(measure)}, over the subjects that have each segment."
                figure = _figure(discs, textwrap.fill(title_of(measure), 48))
                pictures.append(
                    Picture.from_figure(figure, caption, name=f"bullseye-{measure.removesuffix('_percent')}")
                )
        return pictures


def _figure(discs: Mapping[str, Mapping[int, float]], label: str) -> Figure:
    values = np.array([value for disc in discs.values() for value in disc.values()])
    reach = float(MaxNLocator(4).tick_values(0, np.abs(values).max() or 1)[-1])
    scale = ColourScale(-reach, reach, label) if values.min() < 0 else ColourScale(0, reach, label, "viridis")
    decimals = max(0, 1 - math.floor(math.log10(reach / 1.9)))  # 14.2 and 24, so that three digits fit a segment
    segments = 17 if any(17 in disc for disc in discs.values()) else 16
    across, down = min(len(discs), _DISCS_IN_A_ROW), math.ceil(len(discs) / _DISCS_IN_A_ROW)
    cell = np.array([_DISC_INCHES, 1.1 * _DISC_INCHES])
    size = cell * (across, down) + (0.4, _BAR_INCHES + 0.1)
    figure = Figure(tuple(size), DPI)
    for place, (group, disc) in enumerate(discs.items()):
        corner = cell * (place % across, down - 1 - place // across) + (0.2, _BAR_INCHES + 0.1)
        axes = figure.add_axes((*(corner / size), *(_DISC_INCHES / size)))
        bullseye(axes, disc, scale, segments=segments, number_format=f".{decimals}f" if decimals < 4 else ".1e")
        axes.set_title(group[:_TITLE_CHARACTERS], pad=2, fontsize=10, parse_math=False)
    bar = np.array([size[0] / 2 - 1.1, _BAR_INCHES - 0.08, 2.2, 0.09])
    scale.draw_bar(figure.add_axes(tuple(bar / np.tile(size, 2))))
    return figure
