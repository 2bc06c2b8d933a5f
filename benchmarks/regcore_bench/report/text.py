"""The tables as Markdown and in the terminal, with what they were measured on."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from regcore_bench.report.sheet import LEGEND, Bold
from regcore_bench.report.tables import sheets
from regcore_bench.report.targets import target_sheets
from regcore_bench.results import Results


def provenance(results: Results) -> str:
    versions = sorted({item for trial in results.trials for item in trial.versions.items()})
    libraries = ", ".join(map(" ".join, versions))
    machines = " and on ".join(sorted({trial.hardware for trial in results.trials if trial.hardware}))
    threads = f"{results.threads} thread{'s' * (results.threads > 1)}" + (
        " and CUDA" if results.device == "cuda" else ""
    )
    sentences = [f"Measured with {threads} on {machines}; {libraries}."] if machines else []
    if results.empty_datasets:
        sentences.append(f"No cases were found for {', '.join(results.empty_datasets)}.")
    return " ".join(sentences)


def markdown(results: Results) -> str:
    """For pasting into a document, and so without the targets."""
    blocks = [f"## {_escaped(results.name)}", _escaped(results.suite.description), f"    {results.command}"]
    blocks.append(_escaped(provenance(results)))
    for sheet in sheets(results):
        table = [_row(sheet.header), "|---" * len(sheet.header) + "|", *map(_row, sheet.rows)]
        blocks += [f"### {_escaped(sheet.title)}", "\n".join(table), _escaped(" ".join(sheet.notes))]
    return "\n\n".join(filter(None, [*blocks, LEGEND])) + "\n"


def _row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(f"**{_escaped(c)}**" if isinstance(c, Bold) else _escaped(c) for c in cells) + " |"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_<|&\[]", r"\\\g<0>", " ".join(text.split()))


def print_tables(results: Results) -> None:
    console = Console(width=None if sys.stdout.isatty() else 160, highlight=False)
    for sheet in [*target_sheets(results), *sheets(results)]:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for heading in sheet.header:
            table.add_column(Text(heading), overflow="fold")
        for row in sheet.rows:
            table.add_row(*(Text(str(cell), style="bold" if isinstance(cell, Bold) else "") for cell in row))
        console.print(
            Text(f"\n{sheet.title}", style="bold"), table, *(Text(note, style="dim") for note in sheet.notes), sep="\n"
        )
    console.print(Text(f"\n{LEGEND}\n{provenance(results)}"))
