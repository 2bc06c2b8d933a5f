"""Fixed colour scales, and maps with their colour bars. matplotlib is imported late, as it loads slowly.

Pictures and bars lie on the figure itself: axes, with their ticks, would take most of the time.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regcore import Array, Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure
    from matplotlib.transforms import BboxBase

DPI = 100
CURVE_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")  # Okabe and Ito's
_STOPS = {
    "RdBu_r": "053061 2166ac 4393c3 92c5de d1e5f0 f7f7f7 fddbc7 f4a582 d6604d b2182b 67001f",
    "viridis": "440154 481769 472a7a 433d84 3d4e8a 355e8d 2e6d8e 297b8e 23898e "
    "1f978b 21a585 2eb37c 46c06f 65cb5e 89d548 b0dd2f d8e219 fde725",
}
"""Evenly spaced colours of Brewer's and of Smith and van der Walt's maps, so that a run needs no matplotlib."""
_BAR_LINES = np.array([(0, -0.3), (0, 1), (1, 1), (1, -0.3), (1, 0), (0, 0), (0.5, 0), (0.5, -0.3)])  # frame and ticks
_BAR_PX, _BELOW_PX, _MARGIN_PX, _WIDEST_BAR_PX = 9, 54, 8, 280


@attrs.frozen
class ColourScale:
    """Colours for the values from `low` to `high`, and the label of their bar."""

    low: float
    high: float
    label: str = ""
    colour_map: str = "RdBu_r"
    """By its name in matplotlib."""

    def colours(self, values: ArrayLike) -> Array:
        """(..., 3) uint8. Values beyond an end take its colour."""
        shares = (np.asarray(values, float) - self.low) / (self.high - self.low)
        if self.colour_map in _STOPS:
            stops = np.frombuffer(bytes.fromhex(_STOPS[self.colour_map]), np.uint8).reshape(-1, 3)
            channels = [np.interp(np.nan_to_num(shares), np.linspace(0, 1, len(stops)), own) for own in stops.T]
            return np.asarray(np.stack(channels, axis=-1).round().astype(np.uint8))
        from matplotlib import colormaps

        return np.asarray(colormaps[self.colour_map](shares, bytes=True))[..., :3]

    def over(self, under: Array, values: Array) -> Array:
        """(rows, columns, 3) uint8: a map over uint8 grey levels, which show where it is NaN."""
        return np.where(np.isfinite(values)[..., None], self.colours(values), under[..., None])

    def draw_bar(self, axes: Axes) -> None:
        """Fill the axes with a horizontal colour bar."""
        axes.set_axis_off()
        self.add_bar(axes.figure, axes.bbox)

    def add_bar(self, figure: Figure | SubFigure, box: BboxBase) -> None:
        """Fill a box in display coordinates with a horizontal colour bar, whose numbers and label go below it."""
        from matplotlib.lines import Line2D
        from matplotlib.transforms import BboxTransformTo, ScaledTranslation

        within = BboxTransformTo(box)
        _add_picture(figure, box, self.colours(np.linspace(self.low, self.high, 256))[None])
        figure.add_artist(Line2D(*_BAR_LINES.T, transform=within, color="black", linewidth=0.8))
        words = [(share, 5.5, f"{self.low + share * (self.high - self.low):g}", 8) for share in (0, 0.5, 1)]
        for share, below_pt, text, size_pt in [*words, (0.5, 14.5, self.label, 9)]:
            place = within + ScaledTranslation(0, -below_pt / 72, figure.dpi_scale_trans)
            figure.text(share, 0, text, transform=place, ha="center", va="top", fontsize=size_pt, parse_math=False)


def box_of(figure: Figure, *bounds_px: float) -> BboxBase:
    """The box with a left, bottom, width and height in pixels. It keeps its share of a figure that is resized."""
    from matplotlib.transforms import Bbox, TransformedBbox

    return TransformedBbox(Bbox.from_bounds(*bounds_px / np.tile(figure.bbox.size, 2)), figure.transFigure)


def _add_picture(figure: Figure | SubFigure, box: BboxBase, pixels: Array) -> None:
    from matplotlib.image import BboxImage

    image = BboxImage(box, interpolation="nearest")
    image.set_data(np.pad(pixels, ((0, 0), (0, 0), (0, 1)), constant_values=255))  # RGB is resampled in float64
    figure.add_artist(image)


def with_colour_bars(maps: Sequence[tuple[Array, ColourScale]], caption: str = "", columns: int = 4) -> Picture:
    """One figure of (rows, columns, 3) uint8 pictures, pixel for pixel, each above the bar of its scale."""
    from matplotlib.figure import Figure

    columns = min(columns, len(maps))
    cell = np.max([pixels.shape[1::-1] for pixels, _ in maps], axis=0) + np.array([_MARGIN_PX, _BELOW_PX])
    size = cell * (columns, -(-len(maps) // columns))
    figure = Figure(tuple(size / DPI), DPI)
    for index, (pixels, scale) in enumerate(maps):
        middle, bottom = cell[0] * (index % columns + 0.5), size[1] - cell[1] * (index // columns + 1) + _BELOW_PX
        _add_picture(figure, box_of(figure, int(middle - pixels.shape[1] / 2), bottom, *pixels.shape[1::-1]), pixels)
        width = min(_WIDEST_BAR_PX, 0.8 * cell[0])
        scale.add_bar(figure, box_of(figure, middle - width / 2, bottom - _BAR_PX - 4, width, _BAR_PX))
    return Picture.from_figure(figure, caption)
