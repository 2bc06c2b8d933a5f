"""Line charts as SVG. Importing and running matplotlib would take longer than some registrations."""

from __future__ import annotations

import math
from collections.abc import Mapping
from html import escape
from itertools import cycle

import numpy as np
from numpy.typing import ArrayLike

from regcore.data.grid import Array
from regcore.results.findings import Picture

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")  # Okabe and Ito's
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 456, 12, 252
_LEGEND_COLUMNS = 3


def line_chart(
    curves: Mapping[str, tuple[ArrayLike, ArrayLike]], x_label: str, y_label: str, caption: str = ""
) -> Picture:
    """Named (x, y) curves on shared axes, with a legend if there are several. NaN leaves a gap."""
    data = [np.array(curve, dtype=float) for curve in curves.values()]
    x_ticks, y_ticks = (_ticks(np.concatenate([curve[axis] for curve in data])) for axis in (0, 1))

    def place(x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        return (
            np.interp(np.asarray(x), x_ticks[[0, -1]], (_LEFT, _RIGHT)),
            np.interp(np.asarray(y), y_ticks[[0, -1]], (_BOTTOM, _TOP)),
        )

    parts = []
    columns, rows = place(x_ticks, y_ticks)
    for tick, x in zip(x_ticks, columns, strict=True):
        parts.append(f'<path d="M{x:.1f} {_TOP}V{_BOTTOM}" stroke="#e6e6e6"/>')
        parts.append(_text(x, _BOTTOM + 16, f"{tick:g}", "middle"))
    for tick, y in zip(y_ticks, rows, strict=True):
        parts.append(f'<path d="M{_LEFT} {y:.1f}H{_RIGHT}" stroke="{"#999" if tick == 0 else "#e6e6e6"}"/>')
        parts.append(_text(_LEFT - 6, y + 4, f"{tick:g}", "end"))
    parts.append(_text((_LEFT + _RIGHT) / 2, _BOTTOM + 34, x_label, "middle"))
    parts.append(f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) / 2, 14, y_label, "middle")}</g>')
    height = _BOTTOM + 44
    for index, (name, curve, colour) in enumerate(zip(curves, data, cycle(_COLOURS))):
        pen = f'fill="none" stroke="{colour}" stroke-width="1.8" stroke-linejoin="round"'
        parts.append(f'<path d="{_path(*place(*curve))}" {pen}/>')
        if len(curves) > 1:
            x, y = 40 + 146 * (index % _LEGEND_COLUMNS), _BOTTOM + 54 + 16 * (index // _LEGEND_COLUMNS)
            parts += [f'<path d="M{x} {y - 4}h16" {pen}/>', _text(x + 20, y, name, "start")]
            height = y + 10
    head = f'xmlns="http://www.w3.org/2000/svg" width="480" height="{height}" font-family="sans-serif"'
    return Picture.from_svg(f'<svg {head} font-size="12">{"".join(parts)}</svg>', caption)


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _path(xs: Array, ys: Array) -> str:
    known = np.isfinite(xs + ys)
    joined = np.r_[False, known[:-1]]
    return "".join(f"{'L' if joined[i] else 'M'}{xs[i]:.1f} {ys[i]:.1f}" for i in np.flatnonzero(known))


def _ticks(values: Array) -> Array:
    """Round numbers that span the values."""
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
    if high - low < 1e-9:
        low, high = low - 1, high + 1
    power = 10.0 ** math.floor(math.log10((high - low) / 7))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 7)
    return np.asarray(np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step)
