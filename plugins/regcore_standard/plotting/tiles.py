"""Images under lines and words. Pillow draws them, as a film has too many frames for matplotlib."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import attrs
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from regcore import Array, Film, Picture

GAP_PX = 4
_OVERSAMPLING = 2  # Pillow's lines are jagged unless they are drawn larger and reduced
_FONT = ImageFont.load_default(13)


@attrs.frozen(eq=False)
class Lines:
    """Paths of one colour and width, to draw over a tile."""

    paths: Sequence[Array] | Array
    """(N, 2) positions each, from 0 to 1 across and down a tile. NaN leaves a gap."""
    colour: str | tuple[int, ...] = "#ffc400"
    width_px: float = 1.5


def grey(values: Array, limits: ArrayLike | None = None) -> Array:
    """uint8 levels between the limits for black and white, by default the 0.5th and 99.5th percentiles."""
    black, white = np.percentile(values, (0.5, 99.5)) if limits is None else np.asarray(limits)
    return np.asarray(((values - black) * (255 / np.maximum(white - black, 1e-12))).clip(0, 255).astype(np.uint8))


def outline(mask: Array) -> list[Array]:
    """Paths for `Lines` round a (rows, columns) mask that fills a tile, or where shares from 0 to 1 cross a half."""
    from contourpy import contour_generator

    paths = contour_generator(z=np.pad(mask.astype(float), 1)).lines(0.5)
    return [(np.asarray(path) - 0.5) / mask.shape[::-1] for path in paths]


def tile(
    pixels: Array,
    size: tuple[int, int] | None = None,
    lines: Sequence[Lines] = (),
    words: Mapping[tuple[float, float], str] | None = None,
    *,
    smooth: bool = True,
) -> Array:
    """(height, width, 3) uint8: grey or RGB pixels stretched to a (width, height), under lines and words.

    Words are centred on their positions, from 0 to 1 across and down. Without `smooth`, pixels show as squares.
    """
    picture = Image.fromarray(pixels)
    size = size or picture.size
    picture = picture.resize(size, Image.Resampling.BICUBIC if smooth else Image.Resampling.NEAREST).convert("RGB")
    if lines:
        picture = picture.resize((_OVERSAMPLING * size[0], _OVERSAMPLING * size[1]), Image.Resampling.NEAREST)
        pen = ImageDraw.Draw(picture)
        for group in lines:
            for path in group.paths:
                for part in np.split(path, np.flatnonzero(np.isnan(path[:, 0]))):
                    ends = (part[np.isfinite(part[:, 0])] * picture.size).ravel().tolist()
                    pen.line(ends, group.colour, max(1, round(_OVERSAMPLING * group.width_px)))
        picture = picture.reduce(_OVERSAMPLING)
    pen = ImageDraw.Draw(picture)
    for (x, y), text in (words or {}).items():
        pen.text((x * size[0], y * size[1]), text, "white", _FONT, "mm", stroke_width=2, stroke_fill="black")
    return np.asarray(picture)


def side_by_side(tiles: Sequence[Array]) -> Array:
    """Tiles of one height in a row, with white between them."""
    gap = np.full_like(tiles[0][:, :1], 255).repeat(GAP_PX, axis=1)
    return np.hstack([part for own in tiles for part in (gap, own)][1:])


def film(frames: Mapping[int, Array], caption: str) -> Film:
    """From uint8 pictures by frame number."""
    return Film([Picture.from_array(pixels, f"frame {n}", lossy=True) for n, pixels in frames.items()], caption)
