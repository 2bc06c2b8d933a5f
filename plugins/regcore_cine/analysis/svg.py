"""The few SVG elements that the pictures are made of. Contours stay sharp in SVG, and cost almost nothing to draw."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Iterable
from html import escape

import attrs
import numpy as np
from PIL import Image

from regcore import Array, Picture

_DIVERGING = np.array([(24, 62, 140), (72, 160, 216), (246, 246, 242), (242, 146, 66), (160, 22, 34)])


@attrs.frozen
class Scale:
    """Colours from blue through white to red."""

    low: float
    high: float
    label: str

    def colours(self, values: Array) -> Array:
        """(..., 3) uint8."""
        stops = np.linspace(self.low, self.high, len(_DIVERGING))
        return np.stack([np.interp(values, stops, channel) for channel in _DIVERGING.T], axis=-1).astype(np.uint8)

    def bar(self, left: float, top: float, width: float) -> str:
        """42 pixels high, with its numbers and its label."""
        ticks = np.linspace(self.low, self.high, 5)
        return "".join(
            [
                image(self.colours(np.linspace(self.low, self.high, 128))[None], left, top, width, 9),
                *(text(left + width * index / 4, top + 22, f"{tick:g}") for index, tick in enumerate(ticks)),
                text(left + width / 2, top + 38, self.label),
            ]
        )


def picture(parts: Iterable[str], width: float, height: float, caption: str) -> Picture:
    size = f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}"'
    head = f'xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12"'
    return Picture.from_svg(f"<svg {head}>{''.join(parts)}</svg>", caption)


def text(x: float, y: float, words: str, colour: str = "#1c2430", anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" fill="{colour}" text-anchor="{anchor}">{escape(words)}</text>'


def label(y: float, words: str) -> str:
    """At the left edge of an image, legible on any grey."""
    halo = 'stroke="#000" stroke-opacity="0.7" stroke-width="3" stroke-linejoin="round" paint-order="stroke"'
    return f"<g {halo}>{text(8, y, words, '#fff', 'start')}</g>"


def image(pixels: Array, left: float, top: float, width: float, height: float) -> str:
    """uint8 rows of grey, RGB or RGBA, stretched over a box."""
    buffer, kind = io.BytesIO(), "jpeg" if pixels.ndim == 2 else "png"
    Image.fromarray(pixels).save(buffer, kind, quality=88, compress_level=1)
    box = f'x="{left:g}" y="{top:g}" width="{width:g}" height="{height:g}" preserveAspectRatio="none"'
    return f'<image {box} href="data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"/>'


def lines(polylines: Iterable[Array], colour: str, width: float = 1.6, fill: str = "none") -> str:
    """Through (N, 2) points each. NaN leaves a gap."""
    steps = []
    for line in polylines:
        command = "M"
        for x, y in line.tolist():
            known = math.isfinite(x)
            steps.append(f"{command}{x:.1f} {y:.1f}" if known else "")
            command = "L" if known else "M"
    return (
        f'<path d="{"".join(steps)}" fill="{fill}" stroke="{colour}" stroke-width="{width}" stroke-linejoin="round"/>'
    )
