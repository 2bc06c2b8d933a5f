"""The findings of each cardiac phase side by side, and the change of the sheet angle between them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from regcore import Array, Findings, Section, Table, readable, title_of
from regcore_dtcmr.analysis import regions
from regcore_dtcmr.analysis.meanings import MEANINGS
from regcore_dtcmr.analysis.measuring import MeasuredSlice, WallMeasures
from regcore_dtcmr.analysis.wall_sections import mobility_viewer

_MOBILITY = "e2a_mobility_deg"
_HEADLINE = (
    *("trigger_time_ms", "mean_diffusivity_mm2_s", "fractional_anisotropy", "helix_slope_deg_per_percent", "e2a_deg"),
    *("negative_eigenvalue_percent", "rejected_frame_count", "mean_motion_mm"),
)
_MOBILITY_METHODS = "E2A mobility is the median absolute E2A in systole less that in diastole, in the slices of both."


@attrs.frozen(eq=False, kw_only=True)
class Phase:
    name: str
    slices: Mapping[int, MeasuredSlice]
    triggers_ms: Mapping[int, float]
    """Of each slice."""
    findings: Findings

    @cached_property
    def trigger_time_ms(self) -> float:
        return float(np.median(list(self.triggers_ms.values())))


def combined(phases: Sequence[Phase]) -> Findings:
    """A lone phase's findings keep their names. Those of several have their phase in front, and share the tables."""
    each = [_timed(phase) for phase in phases]
    if len(each) == 1:
        return each[0]
    named = [found.of_series(phase.name) for phase, found in zip(phases, each, strict=True)]
    mobility = _mobility(phases)

    def merged(part: str) -> dict[str, Any]:
        return {key: value for found in (*named, mobility) for key, value in getattr(found, part).items()}

    tables = {name: [found.tables[name] for found in each if name in found.tables] for f in each for name in f.tables}
    headline = [f"{phase.name}_{name}" for name in _HEADLINE for phase in phases]
    return Findings(
        measures=merged("measures"),
        headline=[name for name in (*mobility.headline, *headline) if name in merged("measures")],
        titles={_MOBILITY: "E2A mobility"}
        | {key: merged("titles")[key] for key in headline if key in merged("titles")},
        checks=[check for found in named for check in found.checks],
        tables={name: _stacked(parts) for name, parts in tables.items()} | dict(mobility.tables),
        regional=merged("regional"),
        meanings=merged("meanings"),
        sections=[*(section for found in named for section in found.sections), _overview(phases, each, mobility)],
        methods=f"{max((found.methods for found in each), key=len)} Each cardiac phase was registered and fitted "
        f"by itself. {mobility.methods}",
    )


def _timed(phase: Phase) -> Findings:
    found, tables = phase.findings, {}
    for name, table in found.tables.items():
        count = len(next(iter(table.values())))
        triggers = [phase.triggers_ms.get(n, phase.trigger_time_ms) for n in table.get("slice", ["all"] * count)]
        tables[name] = {**table, "phase": [phase.name] * count, "trigger_time_ms": triggers}
    if np.isnan(phase.trigger_time_ms):
        return attrs.evolve(found, tables=tables)
    return attrs.evolve(
        found,
        tables=tables,
        measures={**found.measures, "phase": phase.name, "trigger_time_ms": phase.trigger_time_ms},
        headline=[*found.headline, "trigger_time_ms"],
        meanings={**found.meanings, "trigger_time_ms": MEANINGS["trigger_time_ms"]},
    )


def _stacked(tables: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {column: [cell for table in tables for cell in table[column]] for column in tables[0]}


def _mobility(phases: Sequence[Phase]) -> Findings:
    """Of two phases. Where their trigger times do not tell which is systole, it has the steeper sheets."""
    walls = [{number: one.wall for number, one in phase.slices.items() if one.wall} for phase in phases]
    if len(phases) != 2 or not (shared := sorted(walls[0].keys() & walls[1].keys())):
        return Findings()
    first, second = (
        regions.by_region(regions.pooled([own[number] for number in shared]))
        | {f"slice_{number}": own[number] for number in shared if shared[1:]}
        for own in walls
    )
    steeper_first = _e2a(first["global"])[0] >= _e2a(second["global"])[0]
    sign = {"systole": 1, "diastole": -1}.get(phases[0].name, 1 if steeper_first else -1)
    rows: list[regions.Row] = []
    for region in (region for region in first if region in second):
        (one, reach), (other, other_reach) = _e2a(first[region]), _e2a(second[region])
        value, reach = sign * (one - other), float(np.hypot(reach, other_reach))
        bounds = {f"interval_low_{_MOBILITY}": value - reach, f"interval_high_{_MOBILITY}": value + reach}
        rows.append({"region": region, _MOBILITY: value, **bounds})
    return Findings(
        measures={_MOBILITY: rows[0][_MOBILITY]},
        headline=[_MOBILITY],
        tables={"mobility": regions.as_columns(rows)},
        regional={_MOBILITY: {row["region"]: row[_MOBILITY] for row in rows if not row["region"].startswith("slice_")}},
        meanings={_MOBILITY: MEANINGS[_MOBILITY]},
        methods=_MOBILITY_METHODS,
    )


def _e2a(wall: WallMeasures) -> tuple[float, float]:
    """The median, and how far its interval reaches."""
    again: Array = np.median(wall.resampled_voxels["e2a_deg"], axis=1)
    return float(np.median(wall.voxels["e2a_deg"])), float(regions.interval_half_width(again))


def _overview(phases: Sequence[Phase], each: Sequence[Findings], mobility: Findings) -> Section:
    names = list(dict.fromkeys(name for found in each for name in found.headline))
    columns = {"measure": ["slices", *map(title_of, names)]}
    for phase, found in zip(phases, each, strict=True):
        columns[phase.name] = [readable(list(phase.slices)), *(readable(found.measures.get(n), n) for n in names)]
    items: list[Any] = [Table(columns, "Each phase, over its slices")]
    if table := mobility.tables.get("mobility"):
        items.append(mobility_viewer(*(list(table[n]) for n in (_MOBILITY, f"interval_high_{_MOBILITY}", "region"))))
    return Section("Phases", items)
