"""The result folder: writing it, and reading it back."""

from __future__ import annotations

import json
import math
import mimetypes
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regcore.data.grid import Array
from regcore.data.nifti import write_nifti
from regcore.data.series import Series
from regcore.data.tables import write_table
from regcore.errors import InputError, RegcoreError
from regcore.results.findings import CYCLE_PERCENT, Columns, Findings
from regcore.results.folder import FORMAT, FORMAT_VERSION, files_in, read_summary
from regcore.results.report import methods_paragraph, render_result
from regcore.results.storage import load_frames, load_series, load_transform, save_series
from regcore.results.trace import Trace
from regcore.transforms.points import move_points
from regcore.transforms.transform import Transform


class Result:
    """A result folder. Each part is read when it is first used."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        self.summary = read_summary(self.folder)

    def __repr__(self) -> str:
        return f"Result({str(self.folder)!r})"

    @property
    def measures(self) -> dict[str, Any]:
        return dict(self.summary["measures"])

    @property
    def frame_count(self) -> int:
        return int(self.summary["frames"])

    @cached_property
    def transform(self) -> Transform:
        return load_transform(self.folder / "transform.safetensors")

    @cached_property
    def series(self) -> Series:
        """The original frames, with their labels and facts."""
        return load_series(self.folder / "input")

    @cached_property
    def registered(self) -> Array:
        """(F, X, Y, Z): every frame on the reference frame's grid."""
        return np.stack(load_frames(self.folder / "registered.nii.gz", self.series.grid))

    def move_points(self, points: ArrayLike, frames: Sequence[int] | None = None) -> Array:
        """(F, N, 3): (N, 3) RAS points of the reference frame in the given frames, or in all."""
        frames = range(self.frame_count) if frames is None else frames
        for frame in frames:
            if not 0 <= frame < self.frame_count:
                raise InputError(f"frame {frame} is out of range: the frames are 0 to {self.frame_count - 1}")
        return move_points(self.transform, points, frames)


def write_findings(
    folder: Path, series: Series, findings: Mapping[str, Findings], trace: Trace, about: Mapping[str, Any]
) -> None:
    """Write all that depends on the labels and the analyses, and last the summary."""
    save_series(series, folder / "input")
    for name, columns in _tables(findings).items():
        write_table(folder / "tables" / f"{_file_name(name)}.csv", columns)
    for name, voxels in _pooled(findings, "maps").items():
        write_nifti(folder / "maps" / f"{_file_name(name)}.nii.gz", voxels, series.grid)
    summary = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "frames": len(series),
        "reference": series.reference,
        "measures": _plain(_pooled(findings, "measures")),
        "headline": [name for found in findings.values() for name in found.headline],
        "checks": [attrs.asdict(check) for found in findings.values() for check in found.checks],
        "meanings": _pooled(findings, "meanings"),
        "methods": methods_paragraph(about, [found.methods for found in findings.values()]),
        **about,
    }
    if thumbnail := next((found.thumbnail for found in findings.values() if found.thumbnail), None):
        (folder / f"thumbnail{mimetypes.guess_extension(thumbnail.media_type)}").write_bytes(thumbnail.data)
    sections = [section for found in findings.values() for section in found.sections]
    (folder / "report.html").write_text(render_result(summary, [*sections, *trace.sections()]), encoding="utf-8")
    summary["files"] = sorted([*files_in(folder), "summary.json"])
    (folder / "summary.json").write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")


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
