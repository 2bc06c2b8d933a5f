"""The report's sections on cardiac diffusion."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regcore import Array, Picture, Section, Table, line_chart
from regcore_dtcmr.analysis.drawing import SIDE_PX, SliceDrawing
from regcore_dtcmr.analysis.profiles import LEAST_R2
from regcore_dtcmr.analysis.slices import RegisteredSlice
from regcore_dtcmr.analysis.summary import LAYERS
from regcore_heart.wall import SECTORS
from regcore_standard.plotting import ColourScale, film, side_by_side, tile, with_colour_bars

_FILM_FRAMES = 100
_REJECTED_SHOWN = 12
_FIELDS_SHOWN = 4
_PROFILES_SHOWN = 24
_TISSUE_LEVEL = 35  # of 255: without labels, darker voxels would fill the maps with noise
_PROFILE_COLUMNS = {
    "helix_profiles": ("profiles", ".0f"),
    "helix_profiles_kept_percent": ("kept (%)", ".0f"),
    "helix_slope_deg_per_percent": ("slope (°/%)", ".2f"),
    "helix_slope_deg_per_mm": ("slope (°/mm)", ".1f"),
    "helix_r2": ("R²", ".3f"),
    "helix_rmse_deg": ("RMSE (°)", ".1f"),
}
_REGION_COLUMNS = {
    "voxels": ("voxels", 1, ".0f"),
    "mean_diffusivity_mm2_s": ("MD (10⁻³ mm²/s)", 1e3, ".2f"),
    "fractional_anisotropy": ("FA", 1, ".2f"),
    "negative_eigenvalue_percent": ("λ < 0 (%)", 1, ".1f"),
    "e2a_deg": ("|E2A| (°)", 1, ".0f"),
    "transverse_deg": ("transverse (°)", 1, ".0f"),
}
_MAPS = {
    "md": (1e3, ColourScale(0, 2, "Mean diffusivity, 10⁻³ mm²/s", "viridis")),
    "fa": (1, ColourScale(0, 1, "Fractional anisotropy", "viridis")),
    "helix": (1, ColourScale(-90, 90, "Helix angle, degrees")),
    "transverse": (1, ColourScale(-90, 90, "Transverse angle, degrees")),
    "e2a": (1, ColourScale(0, 90, "|E2A|, degrees", "viridis")),
    "negative_eigenvalues": (1, ColourScale(0, 2, "Negative eigenvalues", "viridis")),
}


def motion_sections(part: RegisteredSlice, motion_mm: Array, where: str) -> list[Section]:
    """Frames, stacked lines and fields of one slice. `where` names the slice in captions, or is empty."""
    view = SliceDrawing(part)
    both = (part.before, part.after)
    shown = range(0, len(part.after), -(-len(part.after) // _FILM_FRAMES))
    tiles = {f: side_by_side([view.outlined(frames[f]) for frames in both]) for f in shown}
    means = side_by_side([view.outlined(frames.mean(axis=0)) for frames in both])
    furthest = np.argsort(-motion_mm)[:_FIELDS_SHOWN]
    return [
        Section(
            "Frames",
            [
                film(tiles, f"{where}As acquired (left) and registered (right), each at its own brightness"),
                Picture.from_array(means, f"{where}Their means"),
            ],
        ),
        Section(
            "Stacked lines",
            [
                f"One line through {'what moves most' if part.wall is None else 'the ventricle'} from every frame, "
                "first frame on top: as acquired (left) and registered (right). Registered edges run straight down.",
                *_stacked_lines(view, part, where),
            ],
        ),
        Section(
            "Fields",
            [
                "The frames that moved most, under a mesh that is square on the reference frame.",
                *(Picture.from_array(view.meshed(f), f"{where}Frame {f}") for f in furthest),
                line_chart(
                    {"motion": (np.arange(len(motion_mm)), motion_mm)},
                    "frame",
                    "mm",
                    f"{where}Mean displacement of the {'image' if part.wall is None else 'wall'}",
                ),
            ],
        ),
    ]


def _stacked_lines(view: SliceDrawing, part: RegisteredSlice, where: str) -> list[Picture]:
    weights = part.wall
    if weights is None:
        weights = (part.shifts_mm.var(axis=0).sum(axis=-1) * np.abs(part.after).mean(axis=0, dtype=float)) ** 2 + 1e-60
    column, row = np.average(np.indices(weights.shape).reshape(2, -1), 1, weights.ravel()).round().astype(int)
    levels = [np.stack([view.levels(frame) for frame in frames]) for frames in (part.before, part.after)]
    size = SIDE_PX, max(1, SIDE_PX // len(part.after)) * len(part.after)
    return [
        Picture.from_array(
            side_by_side([tile(frames[:, *line], size, smooth=False) for frames in levels]), where + name
        )
        for name, line in {"Horizontal line": (view.box[0], row), "Vertical line": (column, view.box[1])}.items()
    ]


def map_pictures(part: RegisteredSlice, maps: Mapping[str, Array], where: str) -> list[Picture]:
    """Of those (X, Y) maps that there are, within the wall if it is labelled."""
    view, mean = SliceDrawing(part), maps["mean"]
    inside = np.where(view.levels(mean) > _TISSUE_LEVEL if part.wall is None else part.wall, 1, np.nan)
    panels = [
        (view.coloured(maps[name] * inside * unit, mean, scale), scale)
        for name, (unit, scale) in _MAPS.items()
        if name in maps
    ]
    plain = {"The mean image": view.outlined(mean)}
    if "helix" in maps:
        scale = ColourScale(-90, 90, "First eigenvectors, by helix angle")
        panels.append((view.needles(maps["first_eigenvector"] @ part.axes[:2].T, maps["helix"], mean, scale), scale))
        if maps["sectors"].any():
            plain["Sectors"] = view.numbered(maps["sectors"], mean)
    figures = [with_colour_bars(panels, where + "Maps of the tensor")] if panels else []
    return figures + [Picture.from_array(pixels, where + caption) for caption, pixels in plain.items()]


def rejected_pictures(part: RegisteredSlice, rejected: Array, where: str) -> list[Picture]:
    view = SliceDrawing(part)
    return [
        Picture.from_array(view.outlined(part.after[frame]), f"{where}Frame {frame}")
        for frame in np.flatnonzero(rejected)[:_REJECTED_SHOWN]
    ]


def rejection_section(frames: Mapping[str, Array], pictures: Sequence[Picture], name: str) -> Section:
    """`name` is the analysis's table in the spec."""
    listed = frames["decision"] != "kept"
    numbers = {"slice": "slice", "frame": "frame", "bvalue_s_mm2": "b (s/mm²)", "signal_loss_percent": "loss (%)"}
    columns = {title: [_cell(value, ".0f") for value in frames[column][listed]] for column, title in numbers.items()}
    table = Table(columns | {"decision": frames["decision"][listed].tolist()})
    override = (
        f"To decide otherwise: regcore analyze DIR --set 'analyses.{name}.keep=[4, 9]' "
        f"--set 'analyses.{name}.reject=[12]', with your own frame numbers, counted from 0."
    )
    return Section("Rejected frames", [table if listed.any() else "No frame was rejected.", *pictures, override])


def profile_section(lines: Sequence[Array], depths: Mapping[str, Array], means: Mapping[str, float]) -> Section:
    """`lines` has the (n, 2) depths and helix angles of each kept profile."""
    axes = ("depth from the endocardium, %", "helix angle, degrees")
    quartiles = {
        name.removesuffix("_deg").replace("_", " "): (depths["depth_percent"], depths[name])
        for name in ("median_deg", "lower_quartile_deg", "upper_quartile_deg")
    }
    charts = [line_chart(quartiles, *axes, "All voxels of the wall")]
    if shown := lines[:: len(lines) // _PROFILES_SHOWN + 1]:
        depth, angle = np.vstack([np.vstack([line[line[:, 0].argsort()], [np.nan] * 2]) for line in shown]).T
        charts.append(line_chart({"": (depth, angle)}, *axes, f"{len(shown)} of the {len(lines)} kept profiles"))
    columns = {title: [_cell(means[name], style)] for name, (title, style) in _PROFILE_COLUMNS.items()}
    about = f"Straight lines fitted along radii. Means of those kept: they fall, with R² above {LEAST_R2}."
    return Section("Helix profiles", [*charts, Table(columns, about)])


def region_section(regions: Mapping[str, Sequence[Any]]) -> Section:
    """The table of regions, split by one of sector, layer and slice at a time."""
    keys = ("slice", "sector", "layer")
    rows = {place: row for row, place in enumerate(zip(*(regions[key] for key in keys), strict=True))}
    tables = []
    for key in ("layer", "sector", "slice"):
        places = [place for place in rows if all(p == "all" for k, p in zip(keys, place, strict=True) if k != key)]
        if len(places) == 1:
            continue
        columns = {key: [_region_name(place[keys.index(key)]) for place in places]}
        for name, (title, unit, style) in _REGION_COLUMNS.items():
            columns[title] = [_cell(unit * regions[name][rows[place]], style) for place in places]
        for layer in LAYERS if key != "layer" else ():
            parts = [rows.get((*place[:2], layer)) for place in places]
            angles = [np.nan if row is None else regions["helix_deg"][row] for row in parts]
            columns[f"helix, {layer.removesuffix('cardial').removesuffix('dle')} (°)"] = [
                _cell(a, ".0f") for a in angles
            ]
        if key == "layer":
            columns["helix (°)"] = [_cell(regions["helix_deg"][rows[place]], ".0f") for place in places]
        tables.append(Table(columns, f"Medians by {key}"))
    return Section("Regions", [*tables, "tables/regions.csv has every combination of slice, sector and layer."])


def _region_name(name: Any) -> str:
    return f"{SECTORS.index(name) + 1} {name}" if name in SECTORS else str(name)


def _cell(value: float, style: str) -> str:
    return format(value, f"z{style}") if np.isfinite(value) else "–"
