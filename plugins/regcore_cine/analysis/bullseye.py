"""The AHA's 17 segments as a disc: seen from the apex, anterior up and the septum on the left."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from regcore import Array, Picture
from regcore_cine.analysis import svg

_WIDTH, _MIDDLE, _RING = 340, (170, 160), 34
_SIDES = {"anterior": (170, 16), "inferior": (170, 313), "sept.": (16, 164), "lat.": (322, 164)}


def bullseye(values: Mapping[int, float], scale: svg.Scale, caption: str) -> Picture:
    """Segments with no value are grey."""
    parts = []
    for segment in range(1, 18):
        ring, first, count = next(
            row for row in ((0, 17, 1), (1, 13, 4), (2, 7, 6), (3, 1, 6)) if segment >= row[1]
        )  # rings count outwards
        turn = (segment - first) / count
        arc = turn + np.linspace(-0.5, 0.5, 1 + 72 // count) / count
        edge = _at(arc, ring + 1) if count == 1 else np.vstack([_at(arc, ring + 1), _at(arc[::-1], ring)])
        known = segment in values
        colour = scale.colours(np.array(values[segment])) if known else np.full(3, 214, np.uint8)
        parts.append(svg.lines([np.vstack([edge, edge[:1]])], "#fff", 2, f"#{colour.tobytes().hex()}"))
        if known:
            x, y = _at(np.array(turn), ring + 0.5 if ring else 0)
            parts.append(svg.text(x, y + 4, str(round(values[segment])), "#fff" if colour.mean() < 125 else "#1c2430"))
    parts += [svg.text(x, y, side, "#566170") for side, (x, y) in _SIDES.items()]
    return svg.picture([*parts, scale.bar(50, 324, _WIDTH - 100)], _WIDTH, 368, caption)


def _at(turns: Array, radius: float) -> Array:
    """Anticlockwise from the top."""
    return np.asarray(_MIDDLE - _RING * radius * np.stack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)], -1))
