"""The report's sections on cardiac diffusion."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regcore import Array, Film, Picture, Section, Table, line_chart
from regcore_dtcmr.analysis.drawing import DIVERGING, SEQUENTIAL, SIDE, View, side_by_side
from regcore_dtcmr.analysis.slices import Slice

_FILM_FRAMES = 100
_REJECTED_SHOWN = 12
_FIELDS_SHOWN = 4
_MAPS = {
    "md": ("Mean diffusivity, 10⁻³ mm²/s", 1e3, (0, 2.5), SEQUENTIAL),
    "fa": ("Fractional anisotropy", 1, (0, 1), SEQUENTIAL),
    "helix": ("Helix angle, degrees", 1, (-90, 90), DIVERGING),
    "transverse": ("Transverse angle, degrees", 1, (-90, 90), DIVERGING),
    "e2a": ("|E2A|, degrees", 1, (0, 90), SEQUENTIAL),
    "negative_eigenvalues": ("Negative eigenvalues", 1, (0, 2), SEQUENTIAL),
}


def motion_sections(part: Slice, motion_mm: Array, where: str) -> list[Section]:
    """Frames, stacked lines and fields of one slice. `where` names the slice in captions, or is empty."""
    view = View.of(part)
    both = (part.before, part.after)
    shown = range(0, len(part.after), -(-len(part.after) // _FILM_FRAMES))
    film = [
        Picture.from_array(side_by_side([view.grey(frames[f]) for frames in both]), f"frame {f}", lossy=True)
        for f in shown
    ]
    means = side_by_side([view.grey(frames.mean(axis=0)) for frames in both])
    furthest = np.argsort(-motion_mm)[:_FIELDS_SHOWN]
    return [
        Section(
            "Frames",
            [
                Film(film, f"{where}As acquired (left) and registered (right), each at its own brightness"),
                Picture.from_array(means, f"{where}Their means"),
            ],
        ),
        Section(
            "Stacked lines",
            [
                "One line through the middle of the picture above from every frame, first frame on top: as acquired "
                "(left) and registered (right). Edges that are registered run straight down.",
                *_stacked_lines(view, both, where),
            ],
        ),
        Section(
            "Fields",
            [
                "The frames that moved most, under a mesh that is square on the reference frame.",
                *(Picture.from_array(view.meshed(part, f), f"{where}Frame {f}") for f in furthest),
                line_chart(
                    {"motion": (np.arange(len(motion_mm)), motion_mm)},
                    "frame",
                    "mm",
                    f"{where}Mean displacement of the {'image' if part.wall is None else 'wall'}",
                ),
            ],
        ),
    ]


def _stacked_lines(view: View, both: Sequence[Array], where: str) -> list[Picture]:
    row, column = view.rows[len(view.rows) // 2], view.columns[len(view.columns) // 2]
    levels = [view.levels(frames) for frames in both]
    stacks = {
        "Horizontal": [frames[:, view.columns, row] for frames in levels],
        "Vertical": [frames[:, column, view.rows] for frames in levels],
    }
    return [
        Picture.from_array(side_by_side(pair).repeat(max(1, SIDE // len(pair[0])), axis=0), f"{where}{name} line")
        for name, pair in stacks.items()
    ]


def map_pictures(part: Slice, maps: Mapping[str, Array], where: str) -> list[Picture]:
    """Of those (X, Y) maps that there are, within the wall if it is labelled."""
    view = View.of(part)
    inside = np.where(True if part.wall is None else part.wall, 1, np.nan)
    return [
        Picture.from_array(view.coloured(maps[name] * inside * unit, maps["mean"], limits, colours), where + caption)
        for name, (caption, unit, limits, colours) in _MAPS.items()
        if name in maps
    ]


def rejected_pictures(part: Slice, rejected: Array, where: str) -> list[Picture]:
    view = View.of(part)
    return [
        Picture.from_array(view.grey(part.after[frame]), f"{where}Frame {frame}")
        for frame in np.flatnonzero(rejected)[:_REJECTED_SHOWN]
    ]


def rejection_section(frames: Mapping[str, Array], pictures: Sequence[Picture], name: str) -> Section:
    """`name` is the analysis's table in the spec."""
    listed = frames["decision"] != "kept"
    columns = ("slice", "frame", "bvalue_s_mm2", "signal_loss_percent", "decision")
    table = Table({column: frames[column][listed].tolist() for column in columns})
    override = (
        f"To decide otherwise: regcore analyze DIR --set 'analyses.{name}.keep=[4, 9]' "
        f"--set 'analyses.{name}.reject=[12]', with your own frame numbers, counted from 0."
    )
    return Section("Rejected frames", [table if listed.any() else "No frame was rejected.", *pictures, override])


def wall_sections(regions: Mapping[str, Sequence[Any]], depths: Mapping[str, Array], profiles: Table) -> list[Section]:
    curves = {
        name.removesuffix("_deg").replace("_", " "): (depths["depth_percent"], depths[name])
        for name in ("median_deg", "lower_quartile_deg", "upper_quartile_deg")
    }
    chart = line_chart(curves, "depth from the endocardium, %", "helix angle, degrees", "Over the whole wall")
    rows = [row for row, index in enumerate(regions["slice"]) if index == "all"]
    pooled = {name: [column[row] for row in rows] for name, column in regions.items() if name != "slice"}
    return [
        Section("Helix profiles", [chart, profiles]),
        Section("Regions", [Table(pooled, "Medians over all slices; tables/regions.csv also has each slice")]),
    ]
