"""The report's sections on the wall, over all slices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from regcore import Picture, Section, Table
from regcore_dtcmr.analysis.measuring import Columns
from regcore_dtcmr.analysis.profiles import LEAST_R2
from regcore_dtcmr.analysis.regions import BOUNDS, CONFIDENCE_PERCENT, Row
from regcore_dtcmr.analysis.sections import cell
from regcore_heart.bullseye import bullseyes
from regcore_heart.wall import NAMES
from regcore_standard.plotting import ColourScale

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
_BY_REGION = (*_MAIN, "helix_slope_deg_per_percent", "helix_slope_deg_per_mm", "helix_range_deg", "snr")
# A picture for each number format, with the limits of each disc
_BULLSEYES = {
    ".2f": {"mean_diffusivity_mm2_s": (0, 2), "fractional_anisotropy": (0, 1), "helix_slope_deg_per_percent": (-2, 0)},
    ".0f": {"e2a_deg": (0, 90), "helix_range_deg": (0, 150), "helix_slope_deg_per_mm": (-20, 0)},
}
_BULLSEYE_CAPTION = "The AHA's segments, seen from the apex. Grey ones were not measured."
_AHA = {f"segment_{number}": f"{number} {name}" for number, name in enumerate(NAMES, 1)}


def region_section(sectors: Sequence[Row], segments: Sequence[Row]) -> Section:
    """From the rows of tables/regions.csv and tables/segments.csv."""
    through = {row["region"]: row for row in segments if row["layer"] == "all"}
    whole, aha = through.pop("global"), {name: through.pop(name) for name in _AHA if name in through}

    def by(key: str) -> dict[str, Row]:
        others = {"slice", "sector", "layer"} - {key}
        return {str(row[key]): row for row in sectors if row[key] != "all" and all(row[k] == "all" for k in others)}

    groups = {"your region": through, "segment": aha, "sector": {} if aha else by("sector")}
    groups |= {"slice": by("slice"), "layer": by("layer")}
    about = (
        f"Each ± gives a {CONFIDENCE_PERCENT}% interval from the scatter between repeats. It does not hold bias, such "
        "as that of partial volume. tables/segments.csv and tables/regions.csv have every figure, with its quartiles."
    )
    if np.isnan(whole[f"{BOUNDS[-1]}_mode"]):
        about = "There are no intervals: they need repeats or spare directions in every slice, and `resamples` above 1."
    tables = [_by_region(key, rows) for key, rows in groups.items() if rows]
    return Section("Regions", [_whole_wall(whole), *(_bullseyes(aha) if aha else []), *tables, about])


def profile_section(voxels: Columns, depths: Columns, means: Mapping[str, float]) -> Section:
    figure = Figure((5.2, 3.2), 100)
    axes = figure.add_axes((0.13, 0.15, 0.84, 0.82), xlim=(0, 100), ylim=(-90, 90), yticks=range(-90, 91, 45))
    axes.plot(voxels["depth_percent"], voxels["helix_deg"], ".", color="#566170", markersize=2)
    axes.fill_between(depths["depth_percent"], depths["lower_quartile_deg"], depths["upper_quartile_deg"], alpha=0.3)
    axes.plot(depths["depth_percent"], depths["median_deg"])
    axes.set(xlabel="depth from the endocardium, %", ylabel="helix angle, degrees")
    chart = Picture.from_figure(figure, "The wall's voxels, with their median and quartiles")
    columns = {title: [cell(means[name], style)] for name, (title, style) in _PROFILE_COLUMNS.items()}
    about = f"Straight lines fitted along radii. Means of those kept: they fall, with R² above {LEAST_R2}."
    return Section("Helix profiles", [chart, Table(columns, about)])


def mobility_items(values: Sequence[float], highs: Sequence[float], regions: Sequence[str]) -> list[Picture | Table]:
    """A bullseye and a table, from each region's E2A mobility and the upper end of its interval."""
    title = "E2A mobility (°)"
    aha = {
        int(name.removeprefix("segment_")): value for name, value in zip(regions, values, strict=True) if name in _AHA
    }
    disc = aha, ColourScale(0, 60, title, "viridis")
    cells = [cell(v, ".0f") + (f" ± {h - v:.0f}" if np.isfinite(h) else "") for v, h in zip(values, highs, strict=True)]
    names = [_AHA.get(name, name.replace("_", " ")) for name in regions]
    pictures = [bullseyes([disc], _BULLSEYE_CAPTION, segments=16, number_format=".0f")] if aha else []
    return [*pictures, Table({"region": names, title: cells}, "|E2A| in systole less that in diastole")]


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


def _by_region(key: str, rows: Mapping[str, Row]) -> Table:
    columns = {key: [_AHA.get(name, name) for name in rows], "voxels": [row["voxels"] for row in rows.values()]}
    for name in _BY_LAYER if key == "layer" else _BY_REGION:
        title, unit, style = _FIGURES[name]
        reaches = [unit * (row.get(f"{BOUNDS[-1]}_{name}", np.nan) - row[name]) for row in rows.values()]
        columns[title] = [
            cell(unit * row[name], style) + (f" ± {reach:{style}}" if np.isfinite(reach) else "")
            for row, reach in zip(rows.values(), reaches, strict=True)
        ]
    return Table(columns, f"By {key}")


def _bullseyes(rows: Mapping[str, Row]) -> list[Picture]:
    def disc(name: str, limits: tuple[int, int]) -> tuple[dict[int, float], ColourScale]:
        title, unit, _ = _FIGURES[name]
        values = {int(region.removeprefix("segment_")): unit * row[name] for region, row in rows.items()}
        return values, ColourScale(*limits, title, "viridis")

    return [
        bullseyes([disc(*item) for item in discs.items()], _BULLSEYE_CAPTION, segments=16, number_format=style)
        for style, discs in _BULLSEYES.items()
    ]
