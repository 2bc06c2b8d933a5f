"""The viewer's bullseyes, charts and tables of the wall, over all slices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from regcore import Findings, Table
from regcore_dtcmr.analysis.profiles import LEAST_R2
from regcore_dtcmr.analysis.regions import BOUNDS, CONFIDENCE_PERCENT, LAYERS, Row
from regcore_heart.display import SEGMENT_TITLES, WHOLE_WALL, aha_bullseye
from regcore_standard.plotting import ColourScale
from regcore_standard.viewer import Bullseye, Chart, Curve, Viewer

Panel = list[str | Chart | Bullseye | Table]

_PROFILE_COLUMNS = {
    "helix_profiles": ("profiles", ".0f"),
    "helix_profiles_kept_percent": ("kept (%)", ".0f"),
    "helix_r2": ("R²", ".3f"),
    "helix_rmse_deg": ("RMSE (°)", ".1f"),
}
# Title, factor and format
_FIGURES = {
    "mean_diffusivity_mm2_s": ("MD (10⁻³ mm²/s)", 1e3, ".2f"),
    "axial_diffusivity_mm2_s": ("axial diffusivity (10⁻³ mm²/s)", 1e3, ".2f"),
    "radial_diffusivity_mm2_s": ("radial diffusivity (10⁻³ mm²/s)", 1e3, ".2f"),
    "fractional_anisotropy": ("FA", 1, ".2f"),
    "mode": ("mode", 1, ".2f"),
    "e2a_deg": ("|E2A| (°)", 1, ".0f"),
    "helix_deg": ("helix (°)", 1, ".0f"),
    "transverse_deg": ("transverse (°)", 1, ".0f"),
    "helix_slope_deg_per_percent": ("helix slope (°/%)", 1, ".2f"),
    "helix_slope_deg_per_mm": ("helix slope (°/mm)", 1, ".1f"),
    "helix_range_deg": ("helix range (°)", 1, ".0f"),
    "snr": ("SNR", 1, ".0f"),
}
_MAIN = ("mean_diffusivity_mm2_s", "fractional_anisotropy", "e2a_deg")
_BY_LAYER = (*_MAIN, "helix_deg", "transverse_deg", "snr")
_OF_HELIX = ("helix_slope_deg_per_percent", "helix_slope_deg_per_mm", "helix_range_deg")
_LIMITS = {
    "mean_diffusivity_mm2_s": (0, 2),
    "fractional_anisotropy": (0, 1),
    "e2a_deg": (0, 90),
    "helix_slope_deg_per_percent": (-2, 0),
    "helix_slope_deg_per_mm": (-20, 0),
    "helix_range_deg": (0, 150),
}
_TITLES = {"global": WHOLE_WALL} | {f"segment_{number}": title for number, title in SEGMENT_TITLES.items()}
_LAYER_DEPTHS_PERCENT = (100 / 6, 50, 500 / 6)
_HELIX_AXES = "depth from the endocardium, %", "helix angle, °"


def wall_panels(found: Findings) -> dict[str, Panel]:
    """From one phase's tables."""
    sectors, segments = (
        [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
        for table in (found.tables["regions"], found.tables["segments"])
    )

    def by(key: str) -> dict[str, Row]:
        others = {"slice", "sector", "layer"} - {key}
        return {str(row[key]): row for row in sectors if row[key] != "all" and all(row[k] == "all" for k in others)}

    layers: dict[str, dict[str, Row]] = {layer: {} for layer in ("all", *LAYERS)}
    for row in segments:
        layers[row["layer"]][_TITLES.get(row["region"], row["region"])] = row
    if not (numbered := bool(layers["all"].keys() & SEGMENT_TITLES.values())):
        for row in (row for row in sectors if row["slice"] == "all" and row["sector"] != "all"):
            layers[row["layer"]][str(row["sector"])] = row
    through = layers.pop("all")
    about = (
        f"Each ± gives a {CONFIDENCE_PERCENT}% interval from the scatter between repeats. It does not hold bias, such "
        "as that of partial volume. tables/segments.csv and tables/regions.csv have every figure, with its quartiles."
    )
    if np.isnan(through[WHOLE_WALL][f"{BOUNDS[-1]}_mode"]):
        about = "There are no intervals: they need repeats or spare directions in every slice, and `resamples` above 1."
    discs = [_bullseye(through, name) for name in _MAIN] if numbered else []
    apart = [Table(_columns(key, rows, _BY_LAYER), f"By {key}") for key in ("layer", "slice") if (rows := by(key))]
    panels: dict[str, Panel] = {
        "Helix angle": [*_helix(through, layers, numbered), about],
        "Tensor": [*discs, Table(_columns("region", through, (*_MAIN, "snr")), "Medians through the wall"), about],
        "Whole wall": [_whole_wall(through[WHOLE_WALL]), *apart],
    }
    return panels | {"Profiles": _profiles(found)}


def _helix(through: Mapping[str, Row], layers: Mapping[str, Mapping[str, Row]], numbered: bool) -> Panel:
    """By region and layer."""
    angles = {name: [rows.get(name, {}).get("helix_deg", np.nan) for rows in layers.values()] for name in through}
    curves = [Curve(name, _LAYER_DEPTHS_PERCENT, own) for name, own in angles.items()]
    columns = {"region": list(through)}
    for layer, rows in layers.items():
        columns[f"{layer} (°)"] = [_with_reach(rows[name], "helix_deg") if name in rows else "–" for name in through]
    columns |= {_FIGURES[name][0]: [_with_reach(row, name) for row in through.values()] for name in _OF_HELIX}
    discs = [_bullseye(rows, "helix_deg", f"median {layer} helix angle, °") for layer, rows in layers.items()]
    return [
        *(
            [_bullseye(through, _OF_HELIX[0]), *discs, *(_bullseye(through, n) for n in _OF_HELIX[1:])]
            if numbered
            else []
        ),
        Chart("Helix angle by region and layer", curves, *_HELIX_AXES, by_region=True),
        Table(columns, "The median helix angle in each third of the wall's depth, and means of the kept profiles"),
    ]


def _profiles(found: Findings) -> Panel:
    voxels, depths = found.tables["wall_voxels"], found.tables["helix_by_depth"]
    lines = {"median": "median_deg", "lower quartile": "lower_quartile_deg", "upper quartile": "upper_quartile_deg"}
    curves = [Curve(name, depths["depth_percent"], depths[column]) for name, column in lines.items()]
    curves.append(Curve("voxels", voxels["depth_percent"], voxels["helix_deg"], dots=True))
    columns = {title: [cell(found.measures[name], style)] for name, (title, style) in _PROFILE_COLUMNS.items()}
    about = f"Straight lines fitted along radii. Means of those kept: they fall, with R² above {LEAST_R2}."
    return [Chart("Helix angle across the wall", curves, *_HELIX_AXES), Table(columns, about)]


def mobility_viewer(values: Sequence[float], highs: Sequence[float], regions: Sequence[str]) -> Viewer:
    """A bullseye and a table, from each region's E2A mobility and the upper end of its interval."""
    names = [_TITLES.get(name, name.replace("_", " ")) for name in regions]
    cells = [cell(v, ".0f") + (f" ± {h - v:.0f}" if np.isfinite(h) else "") for v, h in zip(values, highs, strict=True)]
    disc = aha_bullseye(dict(zip(names, values, strict=True)), ColourScale(0, 60, "E2A mobility, °", "viridis"))
    table = Table({"region": names, "E2A mobility (°)": cells}, "|E2A| in systole less that in diastole")
    discs: Panel = [disc] if set(names) & {*SEGMENT_TITLES.values()} else []
    return Viewer(panels={"E2A mobility": [*discs, table]})


def _whole_wall(row: Row) -> Table:
    shown = {name: figure for name, figure in _FIGURES.items() if name != "helix_deg"}

    def spans(bounds: Sequence[str]) -> list[str]:
        ends = [[unit * row.get(f"{b}_{name}", np.nan) for b in bounds] for name, (_, unit, _) in shown.items()]
        styles = [style for _, _, style in shown.values()]
        return [
            " to ".join(cell(end, style) for end in pair) if np.isfinite(pair).all() else "–"
            for pair, style in zip(ends, styles, strict=True)
        ]

    columns = {
        "measure": [title for title, _, _ in shown.values()],
        "value": [cell(unit * row[name], style) for name, (_, unit, style) in shown.items()],
        "quartiles": spans(BOUNDS[:2]),
        f"{CONFIDENCE_PERCENT}% interval": spans(BOUNDS[2:]),
    }
    return Table(columns, f"The whole wall: medians of {row['voxels']} voxels, and means of the kept profiles")


def _columns(key: str, rows: Mapping[str, Row], names: Sequence[str]) -> dict[str, list[str]]:
    columns = {key: list(rows), "voxels": [str(row["voxels"]) for row in rows.values()]}
    return columns | {_FIGURES[name][0]: [_with_reach(row, name) for row in rows.values()] for name in names}


def _with_reach(row: Row, name: str) -> str:
    _, unit, style = _FIGURES[name]
    reach = unit * (row.get(f"{BOUNDS[-1]}_{name}", np.nan) - row[name])
    return cell(unit * row[name], style) + (f" ± {reach:{style}}" if np.isfinite(reach) else "")


def _bullseye(rows: Mapping[str, Row], name: str, label: str = "") -> Bullseye:
    title, unit, style = _FIGURES[name]
    label = label or f"{'mean' if name in _OF_HELIX else 'median'} {title.replace(' (', ', ').removesuffix(')')}"
    label = label.replace(", °/mm", " per mm, °/mm")  # so that its figure has a name of its own
    scale = ColourScale(*_LIMITS[name], label, "viridis") if name in _LIMITS else ColourScale(-90, 90, label)
    ends = {region: [unit * row[f"{bound}_{name}"] for bound in BOUNDS[2:]] for region, row in rows.items()}
    remarks = {
        region: f"{CONFIDENCE_PERCENT}% interval {low:z{style}} to {high:z{style}}"
        for region, (low, high) in ends.items()
        if np.isfinite(low)
    }
    return aha_bullseye({region: unit * row[name] for region, row in rows.items()}, scale, remarks, int(style[1]))


def cell(value: float, style: str) -> str:
    return format(value, f"z{style}") if np.isfinite(value) else "–"
