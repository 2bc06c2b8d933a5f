"""Writing a suite's results as Markdown, CSV, JSON and a page."""

from __future__ import annotations

import json
from pathlib import Path

from regcore import Section, Table, staged_file, write_table
from regcore_bench.report.figures import figure_sections
from regcore_bench.report.sheet import LEGEND, Bold, Sheet
from regcore_bench.report.tables import differences, sheets
from regcore_bench.report.targets import target_sheets
from regcore_bench.report.text import markdown, provenance
from regcore_bench.results import Results
from regcore_standard.viewer.page import render_page

FORMAT_VERSION = 1


def write_files(results: Results, folder: Path) -> None:
    rows = results.rows
    write_table(folder / f"{results.name}.csv", {name: [row[name] for row in rows] for name in rows[0]})
    for ending, render in {"md": markdown, "json": _json, "html": _page}.items():
        with staged_file(folder / f"{results.name}.{ending}") as partial:
            partial.write_text(render(results), encoding="utf-8")


def _json(results: Results) -> str:
    runs = [
        row | {"versions": trial.versions, "hardware": trial.hardware}
        for row, trial in zip(results.rows, results.trials, strict=True)
    ]
    about = {key: getattr(results, key) for key in ("name", "command", "threads", "device")}
    document = {"format": "regcore-bench", "format_version": FORMAT_VERSION, **about, "runs": runs}
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def _page(results: Results) -> str:
    sections = [
        Section("Tables", [*_items([*target_sheets(results), *sheets(results)]), LEGEND]),
        *figure_sections(results),
    ]
    if not results.with_differences and (paired := differences(results)):
        sections.append(Section("Paired differences", _items(paired)))
    sections.append(Section("Run", [results.command, provenance(results)]))
    return render_page(f"regcore bench {results.name}", sections, results.suite.description)


def _items(shown: list[Sheet]) -> list[str | Table]:
    items: list[str | Table] = []
    for sheet in shown:
        columns: dict[str, list[str]] = {}
        for heading, cells in zip(sheet.header, zip(*sheet.rows, strict=True), strict=True):
            while heading in columns:
                heading += " "
            columns[heading] = list(cells)
        bold = [(r, c) for r, row in enumerate(sheet.rows) for c, cell in enumerate(row) if isinstance(cell, Bold)]
        items += [Table(columns, sheet.title, bold=bold), *sheet.notes]
    return items
