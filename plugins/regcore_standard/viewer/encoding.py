"""A viewer's items as compact JSON, which `static/types.js` describes."""

from __future__ import annotations

import base64
import io
import math
from typing import Any

import attrs
import numpy as np
from isal import isal_zlib
from numpy.typing import ArrayLike
from PIL import Image

from regcore import Array
from regcore_standard.plotting.colours import CURVE_COLOURS, ColourScale
from regcore_standard.viewer.items import Bullseye, Chart, Map, Paths, View

Json = dict[str, Any]

_STEPS_IN_A_VOXEL = 16
_JPEG_BLOCK, _SHEET_PIXELS = 8, 2**20
_QUALITIES = (92, 85, 75, 60, 45)  # below the last, blocks show, and coarser pixels look better
_MOST_MAP_VALUES = 150_000
_MOST_CURVE_POINTS = 3000


def packed(values: Array) -> str:
    """An array's bytes, deflated, in base 64."""
    return base64.b64encode(isal_zlib.compress(values.tobytes(), 2)).decode()


def view_json(view: View) -> Json:
    x, y = view.kept
    step, quality = _compression(view)
    cell = [_cell(len(side), step) // step for side in (x, y)]

    def sheets(name: str) -> Json:
        """A browser opens a few large pictures much faster than many small ones."""
        frames, slices = len(view.volumes(name)), list(view.slices)
        count = min(len(slices), max(1, _SHEET_PIXELS // (frames * math.prod(cell))))
        columns = math.ceil(math.sqrt(count * frames))
        parts = (slices[start : start + count] for start in range(0, len(slices), count))
        jpegs = (_jpeg(np.concatenate([view.levels(name, n) for n in own]), columns, step, quality) for own in parts)
        texts = [base64.b64encode(own).decode() for own in jpegs]
        return {"name": name, "frames": frames, "slices": count, "columns": columns, "sheets": texts}

    return {
        "title": view.title,
        "series": view.series,
        "axes": view.grid.slices_first,
        "corner": [x.start, y.start],
        "size": [len(x), len(y)],
        "toScreen": view.to_screen.T.ravel().tolist(),
        "step": step,
        "cell": cell,
        "images": list(map(sheets, view.images)),
        "still": view.still and sheets(view.still[0]),
        "overlaid": view.overlaid,
        "slices": [{"index": int(index), "name": name} for index, name in view.slices.items()],
        "middleSlice": int(view.middle_slice),
        "times": _numbers(np.arange(view.frame_count) if view.times is None else view.times),
        "keyFrames": [{"frame": int(frame), "name": name} for frame, name in view.key_frames.items()],
        "notes": {f"{frame} {index}": text for (frame, index), text in view.notes.items()},
        "flagged": [f"{frame} {index}" for frame, index in view.flagged],
        "outlines": [
            {"name": own.name, "group": own.group, "colour": own.colour, "shown": own.shown, "width": own.width_px}
            | {"paths": _paths(own.paths)}
            for own in view.outlines
            if own.paths
        ],
        "regions": [{"name": name, "paths": _paths(paths)} for name, paths in view.regions.items() if paths],
        "maps": [_map(view, own) for own in view.maps],
        "tools": [attrs.asdict(own) for own in view.tools if own.places],
    }


def _compression(view: View) -> tuple[int, int]:
    """The fewest voxels to a pixel's side, and then the best quality, that the middle slice says will fit."""
    sample = view.levels([*view.images][-1], view.middle_slice)
    like = len(view.slices) * (len(view.images) + bool(view.still) / view.frame_count)

    def fits(step: int, quality: int) -> bool:
        return like * len(_jpeg(sample, math.ceil(math.sqrt(len(sample))), step, quality)) <= view.most_bytes

    steps = range(1, max(2, min(sample.shape[1:]) // _JPEG_BLOCK))
    step = next((step for step in steps if fits(step, _QUALITIES[-1])), steps[-1])
    return step, next((quality for quality in _QUALITIES if fits(step, quality)), _QUALITIES[-1])


def _cell(voxels: int, step: int) -> int:
    """Whole blocks for each frame of a sheet, so that none bleeds into the next."""
    return -(-voxels // (_JPEG_BLOCK * step)) * _JPEG_BLOCK * step


def _jpeg(levels: Array, across: int, step: int, quality: int) -> bytes:
    """(N, rows, columns) images, row by row on one sheet."""
    count, (height, width) = len(levels), (_cell(side, step) for side in levels.shape[1:])
    cells = np.pad(levels, ((0, 0), (0, height - levels.shape[1]), (0, width - levels.shape[2])), "edge")
    cells = np.pad(cells, ((0, -count % across), (0, 0), (0, 0)))
    sheet, buffer = cells.reshape(-1, across, height, width).swapaxes(1, 2).reshape(-1, across * width), io.BytesIO()
    Image.fromarray(sheet).reduce(step).save(buffer, "JPEG", quality=quality, optimize=True)
    return buffer.getvalue()


def _paths(paths: Paths) -> Json:
    """The frame, slice and length of each line, and the steps from point to point, which are small."""
    points = np.concatenate(list(paths.values()))
    lengths = [len(own) for own in paths.values()]
    owners = np.repeat(np.arange(len(paths)), lengths)
    drawn = np.isfinite(points).all(axis=1)
    starts = drawn & ((np.diff(owners, prepend=-1) > 0) | ~np.roll(drawn, 1))
    keys = np.array([(-1 if frame is None else frame, index) for frame, index in paths])[owners[starts]]
    counts = np.diff(np.flatnonzero(starts[drawn]), append=drawn.sum())
    steps = np.diff(np.rint(points[drawn] * _STEPS_IN_A_VOXEL), axis=0, prepend=0).astype("<i4")
    return {
        "lines": packed(np.column_stack([keys, counts]).astype("<i4")),
        # Byte by byte, and with the sign in the lowest bit, all but the first quarter is zeros.
        "steps": packed(((steps << 1) ^ (steps >> 31)).ravel().view(np.uint8).reshape(-1, 4).T),
        "unit": 1 / _STEPS_IN_A_VOXEL,
    }


def _map(view: View, own: Map) -> Json:
    """Levels from 1 to 255 along the scale, and 0 where there is no value."""
    planes = [view.plane(own.values, index) for index in view.slices]
    step = math.ceil(math.sqrt(max(1, sum(np.isfinite(plane).sum() for plane in planes)) / _MOST_MAP_VALUES))
    rows, columns = (np.minimum(np.arange(0, side, step) + step // 2, side - 1) for side in planes[0].shape)
    shares = (np.array([plane[rows][:, columns] for plane in planes]) - own.scale.low) / (
        own.scale.high - own.scale.low
    )
    levels = np.nan_to_num(1 + np.rint(254 * shares.clip(0, 1))).astype(np.uint8)
    return {"scale": _scale(own.scale), "frame": own.frame, "step": step, "levels": packed(levels)}


def _scale(scale: ColourScale) -> Json:
    colours = scale.colours(np.linspace(scale.low, scale.high, 255))
    return {
        "low": scale.low,
        "high": scale.high,
        "label": scale.label,
        "colours": base64.b64encode(colours.tobytes()).decode(),
    }


def chart_json(chart: Chart) -> Json:
    curves = []
    for number, curve in enumerate(chart.curves):
        some = slice(None, None, 1 + np.size(curve.x) // _MOST_CURVE_POINTS)
        x, y = (_numbers(np.asarray(values)[some]) for values in (curve.x, curve.y))
        interval = _numbers(curve.interval) if curve.interval and np.isfinite(curve.interval).all() else None
        colour = CURVE_COLOURS[number % len(CURVE_COLOURS)]
        curves.append({"name": curve.name, "x": x, "y": y, "interval": interval, "dots": curve.dots, "colour": colour})
    labels = {"title": chart.title, "xLabel": chart.x_label, "yLabel": chart.y_label}
    return labels | {"timed": chart.timed, "byRegion": chart.by_region, "curves": curves}


def bullseye_json(disc: Bullseye) -> Json:
    known = {name: value for name, value in disc.values.items() if np.isfinite(value)}
    return {
        "scale": _scale(disc.scale),
        "rings": [list(ring) for ring in disc.rings],
        "sides": list(disc.sides),
        "values": dict(zip(known, _numbers(list(known.values())), strict=True)),
        "remarks": dict(disc.remarks),
        "decimals": disc.decimals,
    }


def _numbers(values: ArrayLike) -> list[float | None]:
    return [float(f"{value:.5g}") if math.isfinite(value) else None for value in np.asarray(values, float).tolist()]
