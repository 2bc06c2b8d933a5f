"""Writing what the analyses found into a result folder."""

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import tomli_w

from regcore.data.nifti import write_nifti
from regcore.data.paths import without_paths
from regcore.data.study import Study
from regcore.data.tables import Columns, write_table
from regcore.data.trace import Trace
from regcore.errors import RegcoreError
from regcore.results.findings import CYCLE_PERCENT, Findings
from regcore.results.folder import FORMAT, FORMAT_VERSION, SUMMARY, Replacement, series_folder, subject_of
from regcore.results.publishing import published
from regcore.results.report import THUMBNAILS, methods_paragraph
from regcore.results.storage import save_series
from regcore.specs.registry import registry
from regcore.specs.spec import ANALYSIS_KEYS, Spec
from regcore.specs.toml import read_toml


def write_spec(spec: Spec, folder: Path, registered_by: Path | None = None) -> None:
    """Write `spec.toml`. The keys about registering stay those of the result `registered_by`, if that is given."""
    table = published(spec, into=folder)
    if registered_by:
        stored = {k: v for k, v in read_toml(registered_by / "spec.toml").items() if k not in ANALYSIS_KEYS}
        table = stored | {k: v for k, v in table.items() if k in ANALYSIS_KEYS}
    (folder / "spec.toml").write_text(tomli_w.dumps(table), encoding="utf-8")


def write_findings(
    replacement: Replacement,
    study: Study,
    findings: Mapping[str, Findings],
    trace: Trace,
    about: Mapping[str, Any],
    paths: Mapping[Path, str],
) -> None:
    """Write all that depends on the labels and the analyses, and last the summary, whose notes name no path."""
    folder = replacement.new
    for name, columns in _tables(findings).items():
        write_table(folder / "tables" / f"{_file_name(name)}.csv", columns)
    for name, series in study.items():
        own = folder / series_folder(name, study.main)
        save_series(series, own / "input")
        maps = {
            analysis: Findings(maps={**(found.maps if name == study.main else {}), **found.series_maps.get(name, {})})
            for analysis, found in findings.items()
        }
        for title, voxels in _pooled(maps, "maps").items():
            write_nifti(own / "maps" / f"{_file_name(title)}.nii.gz", voxels, series.grid)
    summary = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "frames": len(study.main_series),
        "reference": study.main_series.reference,
        "series": {name: {"frames": len(series), "reference": series.reference} for name, series in study.items()},
        "main_series": study.main,
        "measures": _plain(_pooled(findings, "measures")),
        "headline": [name for found in findings.values() for name in found.headline],
        "checks": [attrs.asdict(check) for found in findings.values() for check in found.checks],
        "meanings": _pooled(findings, "meanings"),
        "methods": methods_paragraph(about, [found.methods for found in findings.values()]),
        **about,
    }
    if thumbnail := next((found.thumbnail for found in findings.values() if found.thumbnail), None):
        (folder / THUMBNAILS[thumbnail.media_type]).write_bytes(thumbnail.data)
    replacement.make_room("report.html", SUMMARY)
    summary["notes"] = [*study.all_notes, *about["notes"]]
    for key in ("notes", "registration_notes"):
        summary[key] = list(dict.fromkeys(without_paths(note, paths) for note in summary[key]))
    summary["notes"] += replacement.notes
    report = registry().load("python", "render_report")(
        subject_of(replacement.old), summary, [*findings.values()], trace
    )
    (folder / "report.html").write_text(report, encoding="utf-8")
    checksums = replacement.checksums()
    summary |= {"files": sorted([*checksums, SUMMARY]), "checksums": checksums}
    (folder / SUMMARY).write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def _tables(findings: Mapping[str, Findings]) -> dict[str, Columns]:
    """The analyses' own tables, and the two long ones that a cohort pools."""
    regional = [
        (region, measure, value)
        for measure, regions in _pooled(findings, "regional").items()
        for region, value in regions.items()
    ]
    curves = [
        (region, measure, percent, value)
        for measure, regions in _pooled(findings, "curves").items()
        for region, values in regions.items()
        for percent, value in zip(CYCLE_PERCENT, values, strict=True)
    ]
    tables = _pooled(findings, "tables")
    for name, header, rows in (
        ("regional", ("region", "measure", "value"), regional),
        ("curves", ("region", "measure", "cycle_percent", "value"), curves),
    ):
        if rows and name in tables:
            raise RegcoreError(f"an analysis named a table {name!r}, which is the name for `Findings.{name}`")
        if rows:
            tables[name] = dict(zip(header, zip(*rows, strict=True), strict=True))
    return tables


def _pooled(findings: Mapping[str, Findings], part: str) -> dict[str, Any]:
    """All analyses' tables, maps or measures. A name that is taken gets its analysis in front."""
    pooled: dict[str, Any] = {}
    for analysis, found in findings.items():
        for name, value in getattr(found, part).items():
            pooled[f"{analysis}_{name}" if name in pooled else name] = value
    return pooled


def _file_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise RegcoreError(f"an analysis named a table or map {name!r}, which is not a plain file name")
    return name


def _plain(value: Any) -> Any:
    """As strict JSON holds it: no numpy types, and null for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
