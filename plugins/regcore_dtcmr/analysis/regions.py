"""Statistics of the wall by region, pooled over any number of measured slices."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import NormalDist
from typing import Any

import attrs
import numpy as np

from regcore import Array
from regcore_dtcmr.analysis.measuring import Columns, WallMeasures

Row = dict[str, Any]

LAYERS = ("endocardial", "middle", "epicardial")
CONFIDENCE_PERCENT = 90
BOUNDS = ("lower_quartile", "upper_quartile", "interval_low", "interval_high")
"""What goes before a measure's name in the columns of its spread."""
OF_VOXELS = (
    *("mean_diffusivity_mm2_s", "fractional_anisotropy", "helix_deg", "transverse_deg", "e2a_deg"),
    *("axial_diffusivity_mm2_s", "radial_diffusivity_mm2_s", "mode"),
)
OF_PROFILES = ("helix_slope_deg_per_percent", "helix_slope_deg_per_mm", "helix_range_deg")

_DEPTH_WINDOW_PERCENT = 10
_SDS = NormalDist().inv_cdf(0.5 + CONFIDENCE_PERCENT / 200)


def joined(tables: Sequence[Mapping[str, Array]]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables], axis=-1) for name in tables[0]}


def pooled(walls: Sequence[WallMeasures]) -> WallMeasures:
    """Several slices as one wall. It has resamples only if all of them have."""
    count = min(len(wall.resampled_voxels["mode"]) for wall in walls)

    def resamples(tables: Iterable[Columns]) -> Columns:
        return joined([{name: values[:count] for name, values in t.items() if values.ndim == 2} for t in tables])

    return WallMeasures(
        voxels=joined([wall.voxels for wall in walls]),
        profiles=joined([wall.profiles for wall in walls]),
        resampled_voxels=resamples(wall.resampled_voxels for wall in walls),
        resampled_profiles=resamples(wall.resampled_profiles for wall in walls),
    )


def sector_rows(wall: WallMeasures, several: bool = False) -> list[Row]:
    """By slice, sector and third of the wall's depth, each also taken as a whole.

    A lone slice has no rows of its own, unless it is one of `several` in its study.
    """
    slices = np.unique(wall.voxels["slice"]).tolist()
    numbers, first = np.unique(wall.voxels["sector_number"], return_index=True)
    return [
        {"slice": index, "sector": sector} | row
        for index, in_slice in _parts(wall, "slice", slices if len(slices) > 1 or several else [])
        for sector, in_sector in _parts(in_slice, "sector", wall.voxels["sector"][first[numbers > 0]].tolist())
        for row in _layer_rows(in_sector)
    ]


def by_region(wall: WallMeasures) -> dict[str, WallMeasures]:
    """The whole wall as `global`, the AHA's `segment_1` onwards, and the user's regions by name."""
    numbers, names = (np.unique(wall.voxels[column]).tolist() for column in ("segment", "region"))
    parts = {"global": wall} | {f"segment_{n}": _where(wall, "segment", n) for n in numbers if n}
    return parts | {name: _where(wall, "region", name) for name in names if name}


def segment_rows(wall: WallMeasures) -> list[Row]:
    """By region and layer."""
    return [{"region": name} | row for name, part in by_region(wall).items() for row in _layer_rows(part)]


def compact_rows(rows: Sequence[Row]) -> list[Row]:
    """From `segment_rows`, one for each region, with its main figures and each layer's helix angle."""
    helix = {(row["region"], row["layer"]): row["helix_deg"] for row in rows}
    return [
        {name: row[name] for name in ("region", "voxels", "mean_diffusivity_mm2_s", "fractional_anisotropy", "e2a_deg")}
        | {f"{layer}_helix_deg": helix.get((row["region"], layer), np.nan) for layer in LAYERS}
        | {"helix_slope_deg_per_percent": row["helix_slope_deg_per_percent"]}
        for row in rows
        if row["layer"] == "all"
    ]


def interval_half_width(resampled: Array) -> Array:
    """How far the intervals of figures reach to either side, from their (..., B) resamples."""
    if resampled.shape[-1] < 2:
        return np.full(resampled.shape[:-1], np.nan)
    return np.asarray(_SDS * resampled.std(axis=-1, ddof=1))


def as_columns(rows: Sequence[Row]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in rows[0]}


def depth_table(voxels: Columns) -> Columns:
    """The helix angle's quartiles in overlapping windows of depth."""
    depths = np.arange(10, 95, 5)
    windows = np.abs(voxels["depth_percent"] - depths[:, None]) <= _DEPTH_WINDOW_PERCENT
    lower, median, upper = np.transpose([_percentiles(voxels["helix_deg"][w], (25, 50, 75)) for w in windows])
    return {"depth_percent": depths, "lower_quartile_deg": lower, "median_deg": median, "upper_quartile_deg": upper}


def _parts(wall: WallMeasures, column: str, values: Sequence[Any]) -> Iterator[tuple[Any, WallMeasures]]:
    yield "all", wall
    yield from ((value, _where(wall, column, value)) for value in values)


def _where(wall: WallMeasures, column: str, value: Any) -> WallMeasures:
    return _within(wall, wall.voxels[column] == value, wall.profiles[column] == value)


def _within(wall: WallMeasures, voxels: Array, profiles: Array) -> WallMeasures:
    return WallMeasures(
        **{
            field: {name: values[..., voxels if "voxels" in field else profiles] for name, values in table.items()}
            for field, table in attrs.asdict(wall, recurse=False).items()
        }
    )


def _layer_rows(wall: WallMeasures) -> list[Row]:
    """A profile crosses all layers, so a layer has none."""
    thirds, none = np.minimum(wall.voxels["depth_percent"] * 3 // 100, 2), np.zeros_like(wall.profiles["kept"])
    parts = {"all": wall} | {layer: _within(wall, thirds == third, none) for third, layer in enumerate(LAYERS)}
    return [{"layer": layer} | _statistics(part) for layer, part in parts.items() if len(part.voxels["slice"])]


def _statistics(wall: WallMeasures) -> Row:
    """Medians over the voxels, means over the kept profiles, their quartiles, and value ± z · SD of its resamples."""
    voxels, kept, kept_again = wall.voxels, wall.profiles["kept"], wall.resampled_profiles["kept"]
    lower, medians, upper = _percentiles(np.stack([voxels[name] for name in OF_VOXELS]), (25, 50, 75))
    # Sorting is vectorised, and leaves the median little to do.
    again = np.median(np.sort([wall.resampled_voxels[name] for name in OF_VOXELS]), axis=-1)
    figures = dict(zip(OF_VOXELS, zip(medians, lower, upper, interval_half_width(again), strict=True), strict=True))
    counts = kept_again.sum(axis=1)
    for name in OF_PROFILES:
        values, again = (table[name.removeprefix("helix_")] for table in (wall.profiles, wall.resampled_profiles))
        means = (again * kept_again).sum(axis=1)[counts > 0] / counts[counts > 0]
        lower, upper = _percentiles(values[kept], (25, 75))
        figures[name] = values[kept].mean() if kept.any() else np.nan, lower, upper, interval_half_width(means)
    row: Row = {"voxels": len(voxels["slice"])} | {name: value for name, (value, *_) in figures.items()}
    row["negative_eigenvalue_percent"] = 100 * np.mean(voxels["eigenvalue_3_mm2_s"] < 0)
    row["helix_profiles_kept_percent"] = 100 * kept.mean() if len(kept) else np.nan
    row |= {name: np.median(voxels[name]) for name in ("snr", "snr_highest_b")}
    for name, (value, *quartiles, reach) in figures.items():
        bounds = *quartiles, value - reach, value + reach
        row |= {f"{bound}_{name}": limit for bound, limit in zip(BOUNDS, bounds, strict=True)}
    return row


def _percentiles(values: Array, shares: Sequence[int]) -> Array:
    return np.asarray(np.percentile(values, shares, axis=-1)) if len(values) else np.full(len(shares), np.nan)
