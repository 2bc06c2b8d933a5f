"""The AHA's segments as a disc on matplotlib's axes."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
from matplotlib.axes import Axes

from regcore_heart.display import SEGMENT_TITLES, aha_bullseye, aha_rings
from regcore_standard.plotting import ColourScale
from regcore_standard.viewer.paper import draw_bullseye


def bullseye(
    axes: Axes, values: Mapping[int, float], scale: ColourScale, *, segments: int = 17, number_format: str = ".0f"
) -> None:
    """Draw values by segment number on plain (not polar) axes. A segment with none is grey.

    With 16 `segments` there is no apical cap. `scale.draw_bar` draws the colour bar.
    """
    disc = aha_bullseye({SEGMENT_TITLES[number]: value for number, value in values.items()}, scale)
    draw_bullseye(axes, attrs.evolve(disc, rings=aha_rings(segments)), number_format)
